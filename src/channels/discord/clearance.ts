import { type APIChannel, PermissionFlagsBits as Can, ChannelType, Routes } from 'discord.js';
import { Refusal } from '../../base/errors.js';
import type { Readership } from '../../core/reading/source.js';
import { audienceCan, channelOf, memberHas, memberReads } from './audience.js';
import { idsIn } from './links.js';
import { type Member, type Room, roomOf, type Server, type Servers } from './servers.js';

/** A server, and the requester as its member. */
export interface Visit {
  server: Server;
  member: Member;
}

/** In a direct conversation, a name is looked for in this many of the bot's servers. */
const MAX_SERVERS = 10;
const MAX_LISTED = 100;

/** The same words for what is hidden and for what is not there, so that nobody learns which it is. */
const NO_SUCH_PLACE = 'There is no such channel or thread, or the requester or I may not read its history.';
const TOO_WIDE = 'Not everybody who can see this answer can read that place. Ask there, or in a direct message to me.';
const SEEN_ELSEWHERE = "This sub-agent's work can be seen where it was started. Use /unfocus, and ask me again.";
const AGE_GATED = 'That place is age-restricted, and this one is not. Ask there.';

/** Finds the place that a request names, and lets it be read only if that widens no audience. */
export class Clearance {
  constructor(
    private readonly servers: Servers,
    private readonly readership: Readership,
  ) {}

  async visit(guildId: string): Promise<Visit | undefined> {
    const server = await this.servers.server(guildId);
    const member = server && (await this.servers.member(server, this.readership.personId));
    return server && member && { server, member };
  }

  /** Rejects with a `Refusal` unless it may be read. */
  async open(reference: string): Promise<Visit & { room: Room }> {
    const channelId = idsIn(reference)?.channelId;
    const found = channelId ? await this.byId(channelId) : await this.byName(reference);
    if (!found || !(await this.requesterReads(found, found.room))) throw new Refusal(NO_SUCH_PLACE);
    const { server, room } = found;
    if (this.audienceReads(server, room)) return found;
    const { here } = this.readership;
    const isOpenToAllAges = !server.room(here.parentId ?? here.id)?.nsfw;
    const isGated = channelOf(server, room)?.nsfw === true || (server.nsfw && !here.guildId);
    if (isGated && isOpenToAllAges) throw new Refusal(AGE_GATED);
    throw new Refusal(here.kind === 'direct' ? SEEN_ELSEWHERE : TOO_WIDE);
  }

  async allows(visit: Visit, room: Room): Promise<boolean> {
    return this.audienceReads(visit.server, room) && this.requesterReads(visit, room);
  }

  private audienceReads(server: Server, room: Room): boolean {
    return audienceCan('read', server, room, this.readership.audience, this.readership.personId);
  }

  private async requesterReads({ server, member }: Visit, room: Room): Promise<boolean> {
    if (room.type === ChannelType.GuildCategory || !memberReads(server, room, member)) return false;
    if (room.type !== ChannelType.PrivateThread || memberHas(server, room, member, Can.ManageThreads)) return true;
    return Boolean(await this.servers.get(Routes.threadMembers(room.id, member.id)));
  }

  private async byId(id: string): Promise<(Visit & { room: Room }) | undefined> {
    const channel = await this.servers.get<APIChannel>(Routes.channel(id));
    if (!channel || !('guild_id' in channel) || !channel.guild_id) return undefined;
    const visit = await this.visit(channel.guild_id);
    return visit && { ...visit, room: roomOf(channel) };
  }

  /** Only what may be read is found by its name, so that no name can be guessed. */
  private async byName(reference: string): Promise<Visit & { room: Room }> {
    const wanted = reference.replace(/^#/, '').toLowerCase();
    const matches: (Visit & { room: Room })[] = [];
    const channels: Room[] = [];
    for (const guildId of await this.serverIds()) {
      const visit = await this.visit(guildId);
      if (!visit) continue;
      const readable: Room[] = [];
      for (const room of visit.server.channels()) if (await this.allows(visit, room)) readable.push(room);
      channels.push(...readable);
      const isNamed = ({ name }: Room): boolean => name.toLowerCase() === wanted;
      const named = readable.some(isNamed) ? readable : (await this.servers.activeThreads(visit.server)).map(roomOf);
      for (const room of named.filter(isNamed)) if (await this.allows(visit, room)) matches.push({ ...visit, room });
    }
    const [match, ...others] = matches;
    if (match && others.length === 0) return match;
    if (match) {
      const ids = matches.map(({ room, server }) => `${room.id} in ${JSON.stringify(server.name)}`);
      throw new Refusal(`Several places have that name. Give an id: ${ids.join(', ')}.`);
    }
    const names = channels.slice(0, MAX_LISTED).map(({ name }) => `#${name}`);
    throw new Refusal(
      'No place of that name can be read from here. If it is one that not everybody here can read, ask there, or in ' +
        `a direct message to me. These can be read: ${names.join(', ') || 'none'}.`,
    );
  }

  private async serverIds(): Promise<string[]> {
    const { guildId } = this.readership.here;
    if (guildId) return [guildId];
    const query = new URLSearchParams({ limit: String(MAX_SERVERS) });
    return ((await this.servers.get<{ id: string }[]>(Routes.userGuilds(), query)) ?? []).map(({ id }) => id);
  }
}
