import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import type { Binding, ConversationId, MessageId, Person, Session } from '../../infra/store/records.js';
import type { Store, StoreReader, Transaction } from '../../infra/store/store.js';
import type { Workspaces } from '../../infra/workspace/workspaces.js';
import type { Bindings } from '../bindings/bindings.js';
import { rulesFor } from '../bindings/routing.js';
import { OUT_OF_VIEW } from '../commands/command-context.js';
import type { Commands, Invocation } from '../commands/commands.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access, Caller } from '../policy/access.js';
import type { Asks } from '../policy/asks.js';
import type { Budgets } from '../policy/budgets.js';
import type { Reading } from '../reading/reading.js';
import { type Admission, discardAttachments } from '../sessions/admission.js';
import { topLevelSession } from '../sessions/create.js';
import type { Images } from '../sessions/images.js';
import type { Inbox } from '../sessions/inbox.js';

import type { Endings } from '../subagents/endings.js';
import type { Spawner } from '../subagents/spawner.js';
import type { Threads } from '../subagents/threads.js';
import type { Lifecycle } from '../turns/lifecycle.js';
import { Arrivals } from './arrivals.js';
import type { Arrival } from './compose.js';
import { handOver, requireCapacity } from './hand-over.js';
import type { Incoming } from './incoming.js';
import { HOUR_MS, hint, type Notice, Notices } from './notices.js';
import { OverheardLines } from './overheard-lines.js';
import { messageKey, Revisions } from './revisions.js';
import { TypedAnswers } from './typed-answers.js';
import { TypedCommands } from './typed-commands.js';
import type { VoiceNotes } from './voice-notes.js';
import type { Waiting } from './waiting.js';

interface Parts {
  store: Store;
  inbox: Inbox;
  outbox: Outbox;
  bindings: Bindings;
  access: Access;
  asks: Asks;
  admission: Admission;
  budgets: Budgets;
  images: Images;
  spawner: Spawner;
  threads: Threads;
  commands: Commands;
  workspaces: Workspaces;
  waiting: Waiting;
  voiceNotes: VoiceNotes;
  reading: Reading;
  lifecycle: Lifecycle;
  endings: Endings;
  config: Config;
  clock: Clock;
}

const CATCH_UP_MS = 24 * HOUR_MS;

/** Every message comes in here. It decides whether a message concerns the bot, checks its author, and stores it exactly once. */
export class Intake {
  readonly typedCommands: TypedCommands;
  readonly overheardLines: OverheardLines;
  private readonly typedAnswers: TypedAnswers;
  private readonly notices: Notices;
  private readonly arrivals: Arrivals;
  private readonly revisions: Revisions;

  constructor(private readonly parts: Parts) {
    this.notices = new Notices(parts);
    this.typedCommands = new TypedCommands({ ...parts, notices: this.notices });
    this.typedAnswers = new TypedAnswers(parts);
    this.overheardLines = new OverheardLines(parts);
    this.arrivals = new Arrivals(parts);
    this.revisions = new Revisions({ ...parts, arrivals: this.arrivals, notices: this.notices });
  }

  /** Resolves once the message is stored or turned down. If it rejects, hand the message in again. */
  async receive(message: Incoming): Promise<void> {
    const { store, bindings, commands, config } = this.parts;
    const { place, addressed, aside, missedAt } = message;
    const binding = place.kind === 'channel' ? undefined : await bindings.find(place.id, missedAt);
    if (!addressed && !binding && rulesFor(config, place).requireMention) return;
    const command = commands.typed(message.text);
    // A command may name a person, and is meant for the bot all the same.
    if ((!addressed && aside && !command) || (await store.receipts.get(message.id))) return;
    const caller = await message.caller();
    if (command && missedAt === undefined) return this.typedCommands.run(message, command, caller);

    const child = await this.subAgentFor(message, binding);
    const refusal = await this.shutOut(caller, child);
    // Where the bot reads everything, outsiders who talk among themselves want no hint.
    if (refusal && !addressed && !binding) return;
    const notice = refusal ? hint(caller.person, refusal) : this.objection(message, caller.person, command);
    if (notice) return this.notices.decline(message, notice);
    await this.accept(message, caller.person, binding, child).catch(async (error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      await this.notices.decline(message, { text: `⚠️ ${error.message}` });
    });
  }

  /** An edit replaces a message that still waits. Any other is answered if it now mentions the bot and has had no answer. */
  async revise(message: Incoming): Promise<void> {
    const isWaiting = await this.revisions.applyEdit(message);
    if (!isWaiting && message.addressed) await this.receive(message);
  }

  /** Keeps these deleted messages from every model that has not read them yet, whether sent to it or overheard. */
  async withdraw(placeId: ConversationId, ids: MessageId[]): Promise<void> {
    for (const id of ids) await this.revisions.drop(id);
    await this.overheardLines.drop(placeId, ids);
  }

  /** Stores a message where it belongs, provided that `claim` says yes in the same transaction. */
  async deliver(arrival: Arrival, claim: (tx: Transaction) => Promise<boolean>): Promise<void> {
    const { store, threads, waiting } = this.parts;
    const { message, content, tree, folders } = arrival;
    const { place } = message;
    const storing = store.transaction({ tree }, async (tx) => {
      if (!(await claim(tx))) return undefined;
      const problems = [
        ...content.problems.map((line) => `📎 ${line}.`),
        ...arrival.unreadLinks.map((line) => `🔗 ${line}`),
      ];
      if (problems.length > 0) await this.notices.post(tx, place, { text: problems.join('\n') });
      if (arrival.resumes) await threads.resume(tx, place);
      return this.route(tx, arrival);
    });
    const stored = await storing.catch(async (error: unknown) => {
      if (error instanceof Refusal) await discardAttachments(folders);
      throw error;
    });
    if (stored) await waiting.watch(stored.session, place, stored.wasBusy);
  }

  /** The one that is bound here. A mention also wakes one whose binding has lapsed. */
  private async subAgentFor(
    { place, addressed }: Incoming,
    binding: Binding | undefined,
  ): Promise<Session | undefined> {
    const { store, threads } = this.parts;
    if (binding) return store.sessions.get(binding.sessionKey);
    return addressed ? threads.lapsedIn(store, place, 'idle') : undefined;
  }

  private async shutOut(caller: Caller, child: Session | undefined): Promise<string | undefined> {
    const { store, access, config } = this.parts;
    const { person, place } = caller;
    const agent = config.agentsById.get(child?.agentId ?? rulesFor(config, place).agentId);
    const refusal = await access.refusal(store, person, place, agent);
    if (refusal || !child || (await access.reads(caller, child))) return refusal;
    return OUT_OF_VIEW;
  }

  /** Why a member's message is not taken, if it is not. */
  private objection({ place, missedAt }: Incoming, person: Person, command?: Invocation): Notice | undefined {
    if (missedAt === undefined) return this.notices.tooMany(person, 'messages');
    if (this.parts.clock.now() - missedAt > CATCH_UP_MS) {
      const text = 'Some messages here are over 24 hours old, from while I was down. Send again what still matters.';
      return { text, topic: `old:${place.id}`, everyMs: HOUR_MS };
    }
    return command && { text: `I was down when \`/${command.command.name}\` was sent, so I did not run it.` };
  }

  private async accept(
    message: Incoming,
    person: Person,
    binding: Binding | undefined,
    child: Session | undefined,
  ): Promise<void> {
    const { store, voiceNotes } = this.parts;
    const arrival = await this.arrivals.prepare(message, person, {
      child,
      resumes: Boolean(child && !binding),
      // This spares the download. The check that counts is in the commit.
      check: (session) => this.requireWelcome(store, message, person, session),
    });
    const isNew = (tx: Transaction): Promise<boolean> => this.notices.isNew(tx, message);
    if (!voiceNotes.mustHold(arrival)) return this.deliver(arrival, isNew);
    await store.transaction('shared', async (tx) => {
      if (await isNew(tx)) voiceNotes.hold(tx, arrival);
    });
  }

  /** Refuses a message that can't be answered, unless it is itself the answer to a question. */
  private async requireWelcome(
    db: StoreReader,
    message: Incoming,
    person: Person,
    session: Session | undefined,
  ): Promise<void> {
    if (session && (await this.typedAnswers.asksAnsweredBy(db, message, person, session)).length > 0) return;
    await requireCapacity(db, this.parts, session, { person, place: message.place });
  }

  /** Gives the message to whatever waits for it: a question, a bound session, a new thread, or the conversation. */
  private async route(tx: Transaction, arrival: Arrival): Promise<{ session: Session; wasBusy: boolean } | undefined> {
    const { clock } = this.parts;
    const { message, person, content, overheard, folders: attachmentFolders } = arrival;
    const { text, images, heard } = content;
    const { place } = message;
    const at = message.missedAt ?? clock.now();
    const session = await this.sessionFor(tx, message, at);
    if (!session) return undefined;
    tx.include({ tree: session.treeId });
    const answered = await this.typedAnswers.asksAnsweredBy(tx, message, person, session);
    if (answered.length > 0) {
      await this.arrivals.noteSources(tx, session, arrival);
      await this.typedAnswers.answer(tx, answered, arrival);
      return undefined;
    }
    const wasBusy = session.state !== 'idle';
    const label = message.shown ?? message.text;
    const request = {
      key: messageKey(message.id),
      text,
      heard,
      images,
      attachmentFolders,
      overheard,
      person,
      place,
      at,
      label,
    };
    const reader = await handOver(tx, this.parts, session, request);
    await this.arrivals.noteSources(tx, reader, arrival);
    return reader === session ? { session, wasBusy } : undefined;
  }

  private async sessionFor(
    tx: Transaction,
    { id, place, addressed, missedAt }: Arrival['message'],
    at: number,
  ): Promise<Session | undefined> {
    const { bindings, config } = this.parts;
    const binding = place.kind === 'channel' ? undefined : await tx.bindings.get(place.id);
    const bound = binding && (await tx.sessions.get(binding.sessionKey));
    if (bound) return bound;
    if (binding) {
      await bindings.unbind(tx, place.id);
      const text = '⚠️ The session of this thread no longer exists, so I have unbound it. Mention me to start afresh.';
      await this.notices.post(tx, place, { text });
      if (!addressed) return undefined;
    }
    const conversation = await tx.conversations.ensure(place, missedAt ?? at);
    if (!conversation.cursor && missedAt === undefined) conversation.cursor = id;
    return topLevelSession(tx, at, rulesFor(config, place).agentId, place);
  }
}
