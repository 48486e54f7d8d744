import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Agent, Config } from '../../infra/config/config.js';
import type { Person, Place, Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';
import { channelOf } from '../bindings/routing.js';
import { timestamp } from '../delivery/markup.js';

/** What the chat service lets somebody do in a place. */
export interface Rights {
  view: boolean;
  /** Manage Threads or Manage Messages. */
  manage: boolean;
  manageServer: boolean;
}

/** Somebody who is acting now, and where. */
export interface Caller {
  person: Person;
  place: Place;
  /** May ask the chat service, so never await it in a transaction. */
  rightsIn(place: Place): Promise<Rights>;
}

/** An `outsider` may still use moderators' commands. Somebody who is `barred` may not, even as a moderator. */
export type Standing = { kind: 'member' } | { kind: 'outsider' | 'barred'; reason: string };

export const isSandboxed = (agent: Agent): boolean => agent.sandbox.mode !== 'off' && !agent.runtime;

/** Whether everybody who can see `here` can also see `origin`. */
export function isOpenTo(origin: Place, here: Place): boolean {
  return origin.id === here.id || (!origin.private && channelOf(origin) === channelOf(here));
}

/** The one check behind messages, commands, buttons, autocomplete and each model call. */
export class Access {
  constructor(private readonly parts: { config: Config; clock: Clock }) {}

  isOperator(person: Person): boolean {
    return person.owner === true || this.parts.config.operators.includes(person.id);
  }

  /** The application's owners, as of the last login, and the config's operators. */
  async operatorIds(db: StoreReader): Promise<string[]> {
    const { config } = this.parts;
    const owners = (await db.settings.get('owners'))?.value.split(' ') ?? [];
    return [...new Set([...owners, ...config.operators])];
  }

  async standing(db: StoreReader, person: Person, place: Place): Promise<Standing> {
    const { config, clock } = this.parts;
    if (this.isOperator(person)) return { kind: 'member' };
    if (!place.guildId) {
      if (config.channels.discord.allowFrom.includes(person.id)) return { kind: 'member' };
      const reason = "I don't take your direct messages. An operator can add you to `channels.discord.allowFrom`.";
      return { kind: 'outsider', reason };
    }
    const stored = await db.access.bearingOn(place.guildId, person.id);
    const rules = stored.filter(({ until }) => !until || until > clock.now());
    const denial = rules.find(({ effect }) => effect === 'deny');
    if (denial) {
      const until = denial.until ? ` until ${timestamp(denial.until, 'f')}` : '';
      return { kind: 'barred', reason: `A moderator has blocked you from using me in this server${until}.` };
    }
    if (rules.some(({ effect }) => effect === 'pause')) {
      return { kind: 'outsider', reason: 'I am paused in this server. Its managers can run `/access resume`.' };
    }
    const granted = rules.some(({ subject }) => subject.kind !== 'role' || person.roles.includes(subject.id));
    if (granted || this.isListed(person, place.guildId, channelOf(place))) return { kind: 'member' };
    return { kind: 'outsider', reason: "You haven't been let in here. An operator can run `/access allow` for you." };
  }

  /** Why this person may not work with this agent here, if they may not. */
  async refusal(db: StoreReader, person: Person, place: Place, agent: Agent | undefined): Promise<string | undefined> {
    const standing = await this.standing(db, person, place);
    if (standing.kind !== 'member') return standing.reason;
    if (!agent || this.mayUse(person, agent)) return undefined;
    return `The agent ${agent.id} serves only operators and the people in its \`allowFrom\`.`;
  }

  async require(db: StoreReader, person: Person, place: Place, agent: Agent): Promise<void> {
    const reason = await this.refusal(db, person, place, agent);
    if (reason) throw new Refusal(reason);
  }

  mayUse(person: Person, agent: Agent): boolean {
    return this.isOperator(person) || (agent.allowFrom?.includes(person.id) ?? isSandboxed(agent));
  }

  async views(caller: Caller, place: Place): Promise<boolean> {
    return this.isOperator(caller.person) || isOpenTo(place, caller.place) || (await caller.rightsIn(place)).view;
  }

  /** Whether somebody may read what a session was told and what it said. Its name takes only `views`. */
  async reads(caller: Caller, { origin, privateTo }: Session): Promise<boolean> {
    return (await this.views(caller, origin)) && (!privateTo || this.views(caller, privateTo));
  }

  async moderates(caller: Caller, place: Place): Promise<boolean> {
    const { person } = caller;
    if (this.isOperator(person)) return true;
    if (!place.guildId || place.guildId !== caller.place.guildId) return false;
    const { view, manage } = await caller.rightsIn(place);
    const roles = this.parts.config.channels.discord.guilds[place.guildId]?.moderatorRoles ?? [];
    return view && (manage || roles.some((role) => person.roles.includes(role)));
  }

  private isListed(person: Person, guildId: string, channelId: string): boolean {
    const guild = this.parts.config.channels.discord.guilds[guildId];
    if (!guild || (guild.channels && !guild.channels[channelId])) return false;
    if (!guild.users && !guild.roles) return true;
    return Boolean(guild.users?.includes(person.id) || guild.roles?.some((role) => person.roles.includes(role)));
  }
}
