import { type Clock, unlessAborted } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import type { Config } from '../../infra/config/config.js';
import type { Outgoing, ThreadOrder } from '../../infra/store/posts.js';
import type {
  ConversationId,
  Limits,
  Person,
  PersonId,
  Place,
  Session,
  SessionKey,
  SubAgentSession,
} from '../../infra/store/records.js';
import type { Store, StoreReader, Transaction, TransactionWork } from '../../infra/store/store.js';
import type { Bindings } from '../bindings/bindings.js';
import { bindingSettings } from '../bindings/settings.js';
import { link, mention, titleOf } from '../delivery/markup.js';
import { cardKey, type Outbox } from '../delivery/outbox.js';
import { runOf } from '../sessions/create.js';
import type { Inbox } from '../sessions/inbox.js';
import type { TurnOutput } from '../turns/turn-output.js';
import type { Announcer } from './announcer.js';
import { type Endings, threadKey } from './endings.js';

interface Parts {
  store: Store;
  inbox: Inbox;
  outbox: Outbox;
  turnOutput: TurnOutput;
  bindings: Bindings;
  endings: Endings;
  announcer: Announcer;
  config: Config;
  clock: Clock;
}

const PATIENCE_MS = 10_000;

const openingMessage = (task: string, { id }: Person): Outgoing => ({
  text: `📋 **Task** for ${mention(id)}\n${literal(task).replace(/^/gm, '> ')}`,
  footer: 'Write here to talk to it.',
});

/** Gives sessions their threads, and deals with threads that are lost. */
export class Threads {
  private readonly startedAt: number;

  constructor(private readonly parts: Parts) {
    this.startedAt = parts.clock.now();
  }

  async order(
    tx: Transaction,
    session: Session,
    place: Place,
    person: Person,
    spawn?: Pick<ThreadOrder, 'runId' | 'caller' | 'reportsFailure' | 'task'>,
  ): Promise<void> {
    const { outbox, clock } = this.parts;
    tx.include({ tree: session.treeId });
    const sessionKey = session.key;
    const key = threadKey(sessionKey, place);
    const name = `#${session.child?.number} ${session.child?.label}`;
    await outbox.put(tx, { key, place, sessionKey, body: { kind: 'thread', sessionKey, name, person, ...spawn } });
    tx.deadlines.set({ kind: 'thread', subject: key, dueAt: clock.now() + PATIENCE_MS });
  }

  /** Commits `work`, which orders a thread for the session that it returns, and waits for that thread. */
  async whenOpened(tree: ConversationId, work: TransactionWork<Session>): Promise<Session> {
    const { store } = this.parts;
    let key: SessionKey | undefined;
    const refusal = await unlessAborted<string | undefined>(AbortSignal.timeout(PATIENCE_MS * 2), (resolve, reject) => {
      store.transaction({ tree }, async (tx) => (key = (await work(tx)).key)).catch(reject);
      return store.listen((signal) => signal.kind === 'thread' && signal.sessionKey === key && resolve(signal.refusal));
    });
    const session = await store.sessions.get(key ?? '');
    if (refusal || !session) throw new Refusal(refusal);
    return session;
  }

  async opened(
    tx: Transaction,
    { sessionKey, person, runId, caller, task }: ThreadOrder,
    thread: Place,
  ): Promise<void> {
    const { inbox, outbox, clock } = this.parts;
    const session = await tx.sessions.get(sessionKey);
    tx.signal({ kind: 'thread', sessionKey });
    if (!session?.child) return;
    await this.focus(tx, session, thread, person.id);
    const conversation = await tx.conversations.ensure(thread, clock.now());
    // A thread's id is older than any message in it.
    conversation.cursor = thread.id as string;
    if (!runId)
      return outbox.say(tx, thread, { text: `🧵 Messages here go to ${titleOf(session.child)}.` }, { sessionKey });
    if (task) await outbox.say(tx, thread, openingMessage(task, person), { sessionKey, personId: person.id });
    if (session.state === 'held') await inbox.release(tx, session);
    const text = JSON.stringify({ ...caller?.receipt, thread: link(thread.id) });
    if (caller) await inbox.answer(tx, caller.key, caller.callRef, { text, isError: false });
  }

  /** A spawn that was waiting for the thread leaves nothing behind. */
  async refused(
    tx: Transaction,
    { sessionKey, runId, caller, reportsFailure }: ThreadOrder,
    reason: string,
  ): Promise<void> {
    const { inbox, outbox, announcer } = this.parts;
    const refusal = `No thread could be made: ${reason}${runId ? ' Nothing was started. You can try it without a thread.' : ''}`;
    tx.signal({ kind: 'thread', sessionKey, refusal });
    const session = await tx.sessions.get(sessionKey);
    if (session) tx.include({ tree: session.treeId });
    const run = runId && session?.state === 'held' && (await tx.runs.get(runId));
    if (run) {
      for (const item of await tx.inbox.of(sessionKey)) tx.inbox.delete(item.key);
      tx.runs.delete(run.id);
      tx.sessions.delete(sessionKey);
      tx.transcriptFiles.delete(session.id);
      await outbox.withdraw(tx, cardKey(run.id));
      if (reportsFailure) await outbox.say(tx, run.place, { text: `⚠️ ${refusal}` });
      await announcer.undone(tx, run, refusal);
    }
    if (caller) await inbox.answer(tx, caller.key, caller.callRef, { text: refusal, isError: true });
  }

  /** Gives up on a thread that has not appeared, unless the time went by while the bot was down. */
  async expire(tx: Transaction, key: string): Promise<void> {
    const { outbox, clock } = this.parts;
    const post = await tx.outbox.get(key);
    if (post?.body.kind !== 'thread' || post.withdrawn) return;
    tx.include({ outbox: post.place.id });
    const dueAt = this.startedAt + PATIENCE_MS;
    if (dueAt > clock.now()) return tx.deadlines.set({ kind: 'thread', subject: key, dueAt });
    await outbox.withdraw(tx, key);
    await this.refused(tx, post.body, 'Discord did not make it within 10 seconds.');
  }

  /** Binds a place to a session, in place of what either was bound to. */
  async focus(tx: Transaction, session: SubAgentSession, place: Place, by: PersonId, limits?: Limits): Promise<void> {
    const { outbox, turnOutput, bindings } = this.parts;
    const old = session.thread;
    if (old && old.id !== place.id) {
      await bindings.unbind(tx, old.id);
      const where = place.kind === 'thread' ? link(place.id) : 'a direct conversation';
      await outbox.say(tx, old, { text: `➡️ ${titleOf(session.child)} has moved to ${where}.` });
    }
    await bindings.unbind(tx, place.id);
    await bindings.bind(tx, session, place, by, limits);
    const { turn } = session;
    const run = await runOf(tx, session);
    // An answer to somebody's message stays where they asked.
    if (turn && !turn.hasUserMessage && run?.deliver !== 'send' && turn.audience?.id !== place.id) {
      await turnOutput.moveTo(tx, session, turn, place);
    }
    await outbox.refreshCard(tx, session);
    if (run) await outbox.showStatus(tx, session, run);
  }

  /** Gives a sub-agent back the thread that it left at the end of its run, if that is free. */
  async rebind(tx: Transaction, session: SubAgentSession): Promise<void> {
    const { child, thread, formerThread } = session;
    if (child.mode !== 'run' || thread || !formerThread || (await tx.bindings.get(formerThread.id))) return;
    await this.focus(tx, session, formerThread, child.owner.id);
  }

  /** The session whose binding expired here, if it is still free to come back. */
  async lapsedIn(db: StoreReader, place: Place, why?: 'idle'): Promise<Session | undefined> {
    const { config } = this.parts;
    if (place.kind === 'channel' || bindingSettings(config).off) return undefined;
    const lapsed = (await db.conversations.get(place.id))?.lapsed;
    const session = lapsed && (!why || lapsed.why === why) ? await db.sessions.get(lapsed.sessionKey) : undefined;
    return session?.thread ? undefined : session;
  }

  /** Binds that session here again, with the limits that it had. It stays its owner's, whoever resumes it. */
  async resume(tx: Transaction, place: Place): Promise<void> {
    const session = await this.lapsedIn(tx, place);
    const limits = (await tx.conversations.get(place.id))?.lapsed;
    if (session?.child) await this.focus(tx, session, place, session.child.owner.id, limits);
  }

  /** A thread, or a channel with all its threads, has been deleted or locked. */
  async gone(tx: Transaction, id: ConversationId, reason: string): Promise<void> {
    const { outbox, bindings, endings } = this.parts;
    const below = (await tx.sessions.boundUnder(id)).flatMap(({ thread }) => thread?.id ?? []);
    for (const threadId of [id, ...below]) {
      const session = await bindings.unbind(tx, threadId);
      if (!session) continue;
      session.formerThread = undefined;
      for (const item of await tx.inbox.of(session.key)) if (item.place.id === threadId) item.wakes = false;
      const run = await runOf(tx, session);
      if (run) await endings.finish(tx, run, { status: 'killed', reason: 'Its thread is gone.' });
      if (session.origin.id === id || session.origin.parentId === id) continue;
      const then = run ? 'so its run was stopped' : 'so it is unbound';
      const text = `🧵 The thread of ${titleOf(session.child)} is gone (${literal(reason)}), ${then}.`;
      await outbox.say(tx, session.origin, { text }, { sessionKey: session.key });
    }
  }
}
