import type { Logger } from 'pino';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import type { Models } from '../../infra/models/models.js';
import type { Binding, ConversationId, Person, Place, Run, Session } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Bindings } from '../bindings/bindings.js';
import { rulesFor } from '../bindings/routing.js';
import type { Copies } from '../copies/copies.js';
import type { Undo } from '../copies/undo.js';
import { link, mention } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { VoiceNotes } from '../intake/voice-notes.js';
import type { Memory } from '../memory/memory.js';
import { type Access, type Caller, isOpenTo } from '../policy/access.js';
import type { Asks } from '../policy/asks.js';
import type { Audit } from '../policy/audit.js';
import type { Budgets } from '../policy/budgets.js';
import type { ModeSubject } from '../policy/modes.js';
import { keptFrom } from '../policy/privacy.js';
import type { Schedules } from '../schedules/schedules.js';
import type { Admission } from '../sessions/admission.js';
import { topLevelKey, topLevelSession } from '../sessions/create.js';
import type { Inbox } from '../sessions/inbox.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Skills } from '../skills/skills.js';
import { type Control, type InTurn, topLevelTurns } from '../subagents/control.js';
import type { Resumer } from '../subagents/resumer.js';
import type { Spawner } from '../subagents/spawner.js';
import { asCandidate, candidatesIn, pick } from '../subagents/targets.js';
import type { Threads } from '../subagents/threads.js';
import type { Toolbox } from '../turns/toolbox.js';
import type { Reloading } from './reloading.js';

/** The operations that commands call. */
export interface CommandServices {
  store: Store;
  bindings: Bindings;
  access: Access;
  asks: Asks;
  audit: Audit;
  budgets: Budgets;
  toolbox: Toolbox;
  spawner: Spawner;
  control: Control;
  resumer: Resumer;
  threads: Threads;
  schedules: Schedules;
  inbox: Inbox;
  admission: Admission;
  memory: Memory;
  skills: Skills;
  voiceNotes: VoiceNotes;
  outbox: Outbox;
  copies: Copies;
  undo: Undo;
  files: TranscriptFiles;
  models: Models;
  reloader: Reloading;
  config: Config;
  clock: Clock;
  log: Logger;
}

export const OUT_OF_VIEW = "This thread's run comes from a conversation that you can't view.";

export async function filterAsync<Item>(items: Item[], keep: (item: Item) => Promise<boolean>): Promise<Item[]> {
  const kept = await Promise.all(items.map(keep));
  return items.filter((_, i) => kept[i]);
}

/** Who runs a command and where, and so what they can see and do. Inside a transaction, call only `topLevel`. */
export class CommandContext {
  readonly person: Person;
  readonly place: Place;
  readonly isOperator: boolean;

  private constructor(
    readonly core: CommandServices,
    readonly caller: Caller,
    /** Whether the answer is for the caller's eyes alone. */
    readonly isPrivate: boolean,
    readonly binding?: Binding,
    /** The session of the binding, unless its record is lost. */
    readonly bound?: Session,
    /** The sub-agent that was last bound here, while nothing is. */
    readonly remembered?: Session,
    /** The conversation whose runs commands see: in a bound thread, the one that its session came from. */
    readonly tree = bound?.treeId ?? caller.place.id,
  ) {
    this.person = caller.person;
    this.place = caller.place;
    this.isOperator = core.access.isOperator(caller.person);
  }

  static async of(core: CommandServices, caller: Caller, isPrivate: boolean): Promise<CommandContext> {
    const binding = await core.bindings.find(caller.place.id);
    const { sessions, conversations } = core.store;
    if (binding) return new CommandContext(core, caller, isPrivate, binding, await sessions.get(binding.sessionKey));
    const conversation = await conversations.get(caller.place.id);
    const key = conversation?.lastBound ?? conversation?.lapsed?.sessionKey;
    return new CommandContext(core, caller, isPrivate, undefined, undefined, key ? await sessions.get(key) : undefined);
  }

  /** Where runs are looked for: here, and then where the sub-agent that was last bound here came from. */
  get trees(): ConversationId[] {
    return [...new Set([this.tree, this.remembered?.treeId ?? this.tree])];
  }

  async liveRuns(): Promise<Run[]> {
    return (await Promise.all(this.trees.map((tree) => this.core.store.runs.liveIn(tree)))).flat();
  }

  /** The same, but seeing the runs of a thread's channel if none of its own fits this target. */
  async orChannel(target: string): Promise<CommandContext> {
    const { core, caller, isPrivate, binding, bound, place } = this;
    if (!place.parentId || (await candidatesIn(core.store, this.tree, target)).length > 0) return this;
    return new CommandContext(core, caller, isPrivate, binding, bound, this.remembered, place.parentId);
  }

  get agentId(): string {
    return rulesFor(this.core.config, this.place).agentId;
  }

  /** The session that a message here would go to, if it exists yet. */
  async session(): Promise<Session | undefined> {
    return this.bound ?? this.core.store.sessions.get(topLevelKey(this.agentId, this.place));
  }

  /** That session, or as much of it as is known before it exists. */
  async subject(): Promise<ModeSubject> {
    const { agentId, place } = this;
    return (await this.session()) ?? { agentId, key: topLevelKey(agentId, place) };
  }

  /** Refuses somebody who may not talk in this thread either. */
  async requireView(): Promise<void> {
    if (this.bound && !(await this.core.access.reads(this.caller, this.bound))) throw new Refusal(OUT_OF_VIEW);
  }

  /** A new run gets its tree's transcript, files and memory, and whoever can read this place can then talk to it. */
  async requireSpawnable(): Promise<void> {
    const { bound, place } = this;
    await this.requireView();
    if (!bound || this.isOperator) return;
    const home = (await this.core.store.conversations.get(this.tree))?.place ?? bound.origin;
    const isPrivateSibling = place.private && place.parentId === home.parentId;
    if (!isOpenTo(home, place) && !isPrivateSibling) {
      throw new Refusal(`A run started here would know what is said in ${link(home.id)}, so start it there.`);
    }
  }

  /** The top-level session that runs started here belong to. */
  async topLevel(tx: Transaction): Promise<Session> {
    const { config, clock } = this.core;
    const origin = (await tx.conversations.get(this.tree))?.place ?? this.place;
    return topLevelSession(tx, clock.now(), rulesFor(config, origin).agentId, origin);
  }

  moderates(place = this.place): Promise<boolean> {
    return this.core.access.moderates(this.caller, place);
  }

  views({ origin }: Session): Promise<boolean> {
    return this.core.access.views(this.caller, origin);
  }

  /** Whether the answer may name this session: a public one is read by everybody here. */
  async mayName(session: Session): Promise<boolean> {
    return this.isPrivate
      ? this.views(session)
      : isOpenTo(session.origin, this.place) || session.key === this.bound?.key;
  }

  /** Refuses unless the answer may tell what a session has heard and said. */
  async requireReadable(session: Session): Promise<void> {
    const mayRead = this.isPrivate
      ? await this.core.access.reads(this.caller, session)
      : !keptFrom(session, this.place);
    if (!mayRead) throw new Refusal('That run was spoken to in a private place. Ask about it there.');
  }

  owns({ id }: Person): boolean {
    return this.isOperator || id === this.person.id;
  }

  /** A thread's binding is for whoever made it, its sub-agent's owner and moderators to change. */
  async requireBindingRights({ boundBy }: Binding, action: string): Promise<void> {
    const owner = this.bound?.child?.owner;
    if (boundBy === this.person.id || (owner && this.owns(owner)) || (await this.moderates())) return;
    throw new Refusal(`Only ${mention(boundBy)} or a moderator can ${action}.`);
  }

  async mayKill(run: Run): Promise<boolean> {
    return (await this.controls(run)) || this.moderates(run.place);
  }

  /** A run is its requester's, and its sub-agent's owner's. */
  async controls({ requester, sessionKey }: Run): Promise<boolean> {
    return this.owns(requester) || (await this.core.store.sessions.get(sessionKey))?.child?.owner.id === this.person.id;
  }

  /** The newest children of this conversation that are not archived. */
  async listed(limit: number): Promise<Session[]> {
    const lists = await Promise.all(this.trees.map((tree) => this.core.store.sessions.listed(tree, limit)));
    const all = [...(this.remembered ? [this.remembered] : []), ...lists.flat()];
    return filterAsync([...new Map(all.map((one) => [one.key, one])).values()], (session) => this.mayName(session));
  }

  /** The runs under way on this server, in the channels that the caller moderates. */
  async serverRuns(): Promise<Run[]> {
    const runs = await this.core.store.runs.liveOnServer(await this.moderatedServer());
    return filterAsync(runs, (run) => this.moderates(run.place));
  }

  /** The top-level turns there. */
  async serverTurns(): Promise<InTurn[]> {
    const turns = await topLevelTurns(this.core.store, await this.moderatedServer());
    return filterAsync(turns, ({ session }) => this.moderates(session.origin));
  }

  /** This server's id. Refuses anybody but its moderators. */
  async moderatedServer(): Promise<string> {
    const { guildId } = this.place;
    if (!guildId || !(await this.moderates())) throw new Refusal('`scope: server` is for moderators, in a server.');
    return guildId;
  }

  async sessionsOf(runs: Run[]): Promise<Session[]> {
    const sessions = await Promise.all(runs.map(({ sessionKey }) => this.core.store.sessions.get(sessionKey)));
    return sessions.filter((session) => session !== undefined);
  }

  /** The one child that a target means, among those that the caller can view. */
  async target(text: string, scope?: 'here' | 'server'): Promise<Session> {
    const isWide = scope === 'server';
    const onServer = isWide ? await this.sessionsOf(await this.serverRuns()) : [];
    // This conversation's runs count even if they have ended, so that its #1 is never taken for another's.
    const byTree = await Promise.all(this.trees.map((tree) => candidatesIn(this.core.store, tree, text)));
    const found = [...(byTree.find(({ length }) => length > 0) ?? []), ...onServer.map(asCandidate)];
    const candidates = await filterAsync(found, ({ session }) => this.views(session));
    const sessions = candidates.map(({ session }) => session);
    const nameable = await filterAsync(sessions, (session) => this.mayName(session));
    return pick(candidates, text, isWide ? nameable : await this.listed(10), (session) => nameable.includes(session));
  }

  /** The same, for a command that reads or talks to the run, and whose answer names it. */
  async namedTarget(text: string): Promise<Session> {
    const session = await this.target(text);
    if (!(await this.mayName(session))) {
      throw new Refusal('That run is from elsewhere, so only you should see the answer. Use the slash menu.');
    }
    await this.requireReadable(session);
    return session;
  }
}
