import {
  PermissionFlagsBits as Can,
  ChannelType,
  type Client,
  RESTJSONErrorCodes as Code,
  type GuildBasedChannel,
  Routes,
} from 'discord.js';
import { DeliveryFault } from '../../core/delivery/adapter.js';
import type { Caller, Rights } from '../../core/policy/access.js';
import type { Person, Place } from '../../infra/store/records.js';
import { codeOf } from './faults.js';
import type { Pacer } from './pacer.js';

const NO_RIGHTS: Rights = { view: false, manage: false, manageServer: false };

/** Makes a final refusal, such as "not found", a missing value. */
export function unlessRefused(error: unknown): undefined {
  if (error instanceof DeliveryFault && error.kind !== 'passing') return undefined;
  throw error;
}

const ABSENT: unknown[] = [
  Code.UnknownMember,
  Code.UnknownUser,
  Code.UnknownGuild,
  Code.UnknownChannel,
  Code.MissingAccess,
];

/**
 * Makes Discord's word that a person or a place is not there a missing value. Any other refusal, such as a firewall's
 * 403, says nothing about the person, and must not cost them their access.
 */
function unlessAbsent(error: unknown): undefined {
  if (ABSENT.includes(codeOf(error))) return undefined;
  throw error instanceof DeliveryFault ? new DeliveryFault('passing', error.message) : error;
}

/** Discord's channels and permissions, in the core's terms. Answers from discord.js's cache where it can. */
export class Places {
  constructor(
    private readonly client: Client,
    private readonly pacer: Pacer,
  ) {}

  async channel(id: string): Promise<GuildBasedChannel> {
    const channel =
      this.client.channels.cache.get(id) ??
      (await this.pacer.run<GuildBasedChannel | null>(() => this.client.channels.fetch(id)));
    if (!channel) throw new DeliveryFault('passing', 'its server is not available yet');
    if (channel.isDMBased()) throw new DeliveryFault('refused', 'it is in no server');
    return channel;
  }

  async placeOf(id: string): Promise<Place> {
    const channel = await this.channel(id);
    if (!channel.isThread()) return this.withTitle({ id, kind: 'channel', guildId: channel.guildId });
    const isPrivate = channel.type === ChannelType.PrivateThread || undefined;
    return this.withTitle({
      id,
      kind: 'thread',
      guildId: channel.guildId,
      parentId: channel.parentId ?? undefined,
      private: isPrivate,
    });
  }

  /** With its names as they are now. A thread's own is left out, since any member can choose it. */
  withTitle(place: Place): Place {
    const channel = this.client.channels.cache.get(place.parentId ?? place.id);
    if (!channel || channel.isDMBased()) return place;
    return { ...place, title: `#${channel.name} of the server ${JSON.stringify(channel.guild.name)}` };
  }

  /** The roles that somebody has in a server now, @everyone too. None if they have left it. */
  async rolesOf(guildId: string, personId: string): Promise<string[]> {
    const member = await this.pacer
      .run<{ roles: string[] }>(() => this.client.rest.get(Routes.guildMember(guildId, personId)))
      .catch(unlessAbsent);
    return member ? [...member.roles, guildId] : [];
  }

  /** Asks as if from outside the server, so that no cached membership is trusted. */
  async isViewedBy(place: Place, person: Person): Promise<boolean> {
    const rights = await this.rights(person, place, { id: '', kind: 'direct' }).catch(unlessAbsent);
    return rights?.view ?? false;
  }

  caller(person: Person, place: Place): Caller {
    const known = new Map<string, Promise<Rights>>();
    const rightsIn = (other: Place): Promise<Rights> => {
      const rights =
        known.get(other.id) ??
        this.rights(person, other, place).catch((error: unknown) => unlessRefused(error) ?? NO_RIGHTS);
      known.set(other.id, rights);
      return rights;
    };
    return { person, place, rightsIn };
  }

  private async rights(person: Person, place: Place, here: Place): Promise<Rights> {
    if (!place.guildId) return { ...NO_RIGHTS, view: place.personId === person.id };
    const channel = await this.channel(place.parentId ?? place.id);
    const { members } = channel.guild;
    // discord.js renews a cached member with each message and interaction in that server, and at no other time.
    const cached = place.guildId === here.guildId ? members.cache.get(person.id) : undefined;
    const member =
      cached ??
      (await this.pacer.run<NonNullable<typeof cached>>(() => members.fetch({ user: person.id, force: true })));
    const permissions = channel.permissionsFor(member);
    const mustBeInIt = place.private && place.id !== here.id && !permissions.has(Can.ManageThreads);
    if (!permissions.has(Can.ViewChannel)) return NO_RIGHTS;
    if (mustBeInIt) await this.pacer.run(() => this.client.rest.get(Routes.threadMembers(place.id, person.id)));
    return {
      view: true,
      manage: permissions.any([Can.ManageThreads, Can.ManageMessages]),
      manageServer: permissions.has(Can.ManageGuild),
    };
  }
}
