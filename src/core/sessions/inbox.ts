import { randomUUID } from 'node:crypto';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { shorten } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import { jobFor, type Scheduler } from '../../infra/queue/scheduler.js';
import type {
  CallRef,
  CallResult,
  InboxItem,
  Run,
  Session,
  SessionKey,
  SubAgentSession,
  Turn,
} from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { mention } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from '../policy/access.js';
import { noteWordsFrom } from '../policy/privacy.js';
import { appendOverheard } from '../reading/overheard.js';
import { type Admission, discardAttachments, isFromPerson } from './admission.js';
import type { Archive } from './archive.js';
import { runOf } from './create.js';
import { deliveryOf, newTurn, remindersFor } from './new-turn.js';
import { hasCallToRun, turnParkedOn } from './open-calls.js';
import { startRun } from './runs.js';
import { bringBack, canComeBack, mayWaitLong, setAside } from './set-aside.js';
import { setState } from './states.js';
import type { Transcript } from './transcript.js';

export type NewItem = Omit<InboxItem, 'key' | 'sessionKey' | 'seq'> & { key?: string };

interface Parts {
  transcript: Transcript;
  archive: Archive;
  admission: Admission;
  access: Access;
  outbox: Outbox;
  scheduler: Scheduler;
  config: Config;
  clock: Clock;
}

/** Whether an item belongs to the turn under way, and not to one of its own. */
export function joins(session: Session, turn: Turn, item: InboxItem): boolean {
  if (item.key === turn.opener || !item.wakes || item.kind === 'steer' || item.kind === 'task') return true;
  // A run goes on with its own requester's rights, and not with those of somebody who has spoken to it meanwhile.
  if (item.kind === 'announce' && session.child) return !turn.hasUserMessage || item.person.id === turn.requester.id;
  return item.kind !== 'send' && item.person.id === turn.requester.id && item.place.id === turn.audience?.id;
}

export const FOLLOW_UP_CHARS = 300;

const startsTurn = (session: Session, { wakes, kind }: InboxItem): boolean =>
  wakes && !(kind === 'send' && session.runId);

/** Everything that a session is told goes through here, and nothing else starts a turn. */
export class Inbox {
  constructor(private readonly parts: Parts) {}

  /** Whatever people or models wrote in its text must have been through `marked` or `withoutMarkers`. */
  async add(tx: Transaction, session: Session, item: NewItem): Promise<void> {
    const { archive, clock } = this.parts;
    tx.inbox.put({ key: randomUUID(), ...item, sessionKey: session.key, seq: session.nextSeq++ });
    session.activeAt = clock.now();
    if (item.kind === 'message' || item.kind === 'send') noteWordsFrom(session, item.place);
    if (item.wakes) await archive.restore(tx, session);
    if (item.kind === 'steer') tx.signal({ kind: 'steer', sessionKey: session.key });
    await this.settle(tx, session);
  }

  /** Leaves words of Heddle's own for the session's next step, and wakes nothing. */
  note(
    tx: Transaction,
    session: Session,
    note: Pick<NewItem, 'text' | 'person' | 'place'>,
    kind: 'note' | 'announce' = 'note',
  ): void {
    const address = { key: randomUUID(), sessionKey: session.key, seq: session.nextSeq++ };
    tx.inbox.put({ ...note, ...address, kind, wakes: false });
  }

  /** Wakes a session if it has something to do. Call it after any change that may have given it some. */
  async settle(tx: Transaction, session: Session): Promise<void> {
    const { transcript } = this.parts;
    if (session.state === 'held' || (session.turn && session.state !== 'parked')) return;
    const items = await tx.inbox.of(session.key);
    const { turn } = session;
    if (turn) {
      const isSteered = items.some(({ kind }) => kind === 'steer');
      if (isSteered || Object.keys(turn.calls).length === 0 || hasCallToRun(turn)) return this.ready(tx, session, turn);
      const othersWait =
        session.setAside?.some(canComeBack) ||
        items.some((item) => startsTurn(session, item) && !joins(session, turn, item));
      if (!othersWait || !(await mayWaitLong(tx, session, turn))) return;
      setAside(tx, transcript, session, turn);
    }
    // Guidance for a run whose turn is set aside is for that turn.
    const steeredBy = items.find(({ kind, wakes }) => kind === 'steer' && wakes)?.person.id;
    const back = session.setAside?.find((other) => canComeBack(other) || other.requester.id === steeredBy);
    if (back) {
      await bringBack(tx, transcript, session, back);
      return this.ready(tx, session, back);
    }
    for (const item of items) if (startsTurn(session, item) && (await this.beginTurn(tx, session, item))) return;
    for (const item of items) if (!item.wakes && !item.updates) await this.consume(tx, session, item);
  }

  /** Lets a session start that was held for its thread or for a place in its pool. */
  release(tx: Transaction, session: Session): Promise<void> {
    setState(session, 'idle');
    return this.settle(tx, session);
  }

  /** Moves what belongs to the turn into the transcript. Returns why, if the message that began it is refused. */
  async take(tx: Transaction, session: Session, turn: Turn): Promise<string | undefined> {
    let messageWaits = false;
    let openerRefused: string | undefined;
    for (const item of await tx.inbox.of(session.key)) {
      const isOpener = item.key === turn.opener;
      const overtakes = item.wakes && item.kind === 'message' && messageWaits && !isOpener;
      if (overtakes || !joins(session, turn, item)) {
        messageWaits ||= item.kind === 'message';
        continue;
      }
      const refusal = await this.consume(tx, session, item);
      if (isOpener) openerRefused = refusal;
      if (item.kind === 'message' && item.wakes) turn.hasUserMessage = true;
      if (item.kind === 'announce') turn.shown = false;
      if (item.requestId && item.requestId !== turn.requestId)
        turn.alsoServes = [...(turn.alsoServes ?? []), item.requestId];
      if (item.wantsAnswer) turn.owesAnswer = true;
      if (item.ping && item.person.id === turn.requester.id) turn.ping = true;
      if (item.wakes && turn.interim) turn.interim.closed = true;
    }
    turn.opener = undefined;
    return openerRefused;
  }

  /** Gives a parked call its result or its approval. Does nothing if the call no longer waits. */
  async answer(tx: Transaction, key: SessionKey, callRef: CallRef, outcome: CallResult | 'approved'): Promise<void> {
    const session = await tx.sessions.get(key);
    const turn = session && turnParkedOn(session, callRef);
    if (!turn) return;
    if (outcome === 'approved') turn.calls[callRef] = 'approved';
    else if (turn === session.turn) this.recordResult(tx, session, callRef, outcome);
    else turn.answers = { ...turn.answers, [callRef]: outcome };
    tx.signal({ kind: 'answered', sessionKey: key });
    await this.settle(tx, session);
  }

  /** Closes an open call of the session's turn. */
  recordResult(tx: Transaction, session: Session, callRef: CallRef, result: CallResult): void {
    delete session.turn?.calls[callRef];
    this.parts.transcript.append(tx, session, { type: 'result', callRef, ...result });
  }

  async ready(tx: Transaction, session: Session, turn: Turn): Promise<void> {
    setState(session, 'ready');
    await this.parts.scheduler.enqueue(tx, jobFor(session, turn.requester.id));
  }

  /** Has a running turn give up its slot until a time. */
  sleep(tx: Transaction, session: Session, until: number): void {
    setState(session, 'parked');
    tx.deadlines.set({ kind: 'wake', subject: session.key, dueAt: until });
  }

  async wake(tx: Transaction, key: SessionKey): Promise<void> {
    const session = await tx.sessions.get(key);
    if (!session) return;
    tx.include({ tree: session.treeId });
    await this.settle(tx, session);
  }

  /** False if the item would start a run too many. It is then turned down. */
  private async beginTurn(tx: Transaction, session: Session, first: InboxItem): Promise<boolean> {
    const { clock } = this.parts;
    const run = session.child && ((await runOf(tx, session)) ?? (await this.followUp(tx, session, first)));
    if (session.child && !run) return false;
    session.turn = newTurn(session, run, first, clock.now());
    if (run) first.text += remindersFor(this.parts.access, session, run);
    // A person's message stays in the inbox until the turn has a slot, since it may yet be refused, edited or deleted.
    if (!isFromPerson(first) && !first.written) await this.take(tx, session, session.turn);
    await this.ready(tx, session, session.turn);
    return true;
  }

  /** A message to a sub-agent that has finished starts a new run, with its author's rights. */
  private async followUp(tx: Transaction, session: SubAgentSession, item: InboxItem): Promise<Run | undefined> {
    const { kind, person, place, caller } = item;
    try {
      return await startRun(tx, this.parts, session, {
        requester: person,
        place,
        deliver: deliveryOf(item),
        isQuick: kind === 'message' || undefined,
        followUp: caller ? undefined : shorten(item.text, FOLLOW_UP_CHARS),
        ...(caller && { parent: { key: caller.key, id: caller.id }, callRef: caller.callRef, lineage: caller.lineage }),
      });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.discard(tx, item);
      if (caller) await this.answer(tx, caller.key, caller.callRef, { text: error.message, isError: true });
      else await this.parts.outbox.say(tx, place, { text: `⚠️ ${mention(person.id)} ${error.message}` });
      return undefined;
    }
  }

  /** Moves an item into the transcript, or drops it and returns why. */
  private async consume(tx: Transaction, session: Session, item: InboxItem): Promise<string | undefined> {
    const { transcript, admission } = this.parts;
    const { key, kind, text, images, person } = item;
    const refusal = isFromPerson(item) ? await admission.refusal(tx, session, item) : undefined;
    if (refusal) this.discard(tx, item);
    else {
      tx.inbox.delete(key);
      if (item.overheard) appendOverheard(tx, transcript, session, item.overheard);
      transcript.append(tx, session, { type: 'input', from: kind, text, images }, person.id);
    }
    return refusal;
  }

  private discard(tx: Transaction, { key, attachmentFolders }: InboxItem): void {
    tx.inbox.delete(key);
    tx.afterCommit(() => void discardAttachments(attachmentFolders));
  }
}
