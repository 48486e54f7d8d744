import { randomUUID } from 'node:crypto';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { jobFor, type Scheduler } from '../../infra/queue/scheduler.js';
import type { CallRef, InboxItem, Run, Session, SessionKey, StoredImage, Turn } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Archive } from './archive.js';
import { createRun, outputFolder, runOf } from './create.js';
import type { Transcript } from './transcript.js';

export type NewItem = Omit<InboxItem, 'key' | 'sessionKey' | 'seq'> & { key?: string };

export interface CallResult {
  text: string;
  isError: boolean;
  images?: StoredImage[];
}

interface Parts {
  store: Store;
  transcript: Transcript;
  archive: Archive;
  scheduler: Scheduler;
  config: Config;
  clock: Clock;
}

/** Whether an item belongs to the turn under way, and not to one of its own. */
export function joins(session: Session, turn: Turn, item: InboxItem): boolean {
  if (!item.wakes || item.kind === 'steer' || item.kind === 'task') return true;
  // A run goes on with its own requester's rights, and not with those of somebody who has spoken to it meanwhile.
  if (item.kind === 'announce' && session.child) return !turn.spoken || item.person.id === turn.requester.id;
  return item.kind !== 'send' && item.person.id === turn.requester.id && item.place.id === turn.audience?.id;
}

/** Whose turn it is, and where: a message's author's, or else the run's requester's. */
function addressOfTurn(
  session: Session,
  run: Run | undefined,
  first: InboxItem,
): Pick<Turn, 'requester' | 'place' | 'audience'> {
  if (!run || first.kind === 'message') return { requester: first.person, place: first.place, audience: first.place };
  const { requester, place, deliver } = run;
  if (deliver === 'send') return { requester, place };
  return { requester, place, audience: deliver === 'reply' ? place : session.thread };
}

/** Everything that a session is told goes through here, and nothing else starts a turn. Needs a transaction. */
export class Inbox {
  constructor(private readonly parts: Parts) {}

  async add(session: Session, item: NewItem): Promise<void> {
    const { store, archive, clock } = this.parts;
    store.inbox.put({ key: randomUUID(), ...item, sessionKey: session.key, seq: session.nextSeq++ });
    session.activeAt = clock.now();
    if (item.wakes) await archive.restore(session);
    if (item.kind === 'steer') store.signal({ kind: 'steer', sessionKey: session.key });
    await this.settle(session);
  }

  /** Refuses when too many messages wait already. */
  async requireRoom({ key, turn, state }: Session): Promise<void> {
    const { store, config } = this.parts;
    if ((!turn && state === 'idle') || (await store.inbox.of(key)).length < config.limits.inboxDepth) return;
    throw new Refusal(
      `${config.limits.inboxDepth} messages are waiting here already (limits.inboxDepth). Send it again later, or use /stop.`,
    );
  }

  /** Wakes a session if it has something to do. Call it after any change that may have given it some. */
  async settle(session: Session): Promise<void> {
    const { store } = this.parts;
    store.sessions.put(session);
    if (session.state === 'held' || (session.turn && session.state !== 'parked')) return;
    const items = await store.inbox.of(session.key);
    if (session.turn) {
      const states = Object.values(session.turn.calls);
      const canGoOn = states.length === 0 || states.includes('approved') || items.some(({ kind }) => kind === 'steer');
      if (canGoOn) await this.ready(session, session.turn);
      return;
    }
    const first = items.find((item) => item.wakes && !(item.kind === 'send' && session.runId));
    if (first) return this.beginTurn(session, first, items);
    session.state = 'idle';
    for (const item of items) if (!item.wakes) this.consume(session, item);
  }

  /** Moves what belongs to the turn into the transcript. */
  async take(session: Session, turn: Turn): Promise<void> {
    this.takeFrom(session, turn, await this.parts.store.inbox.of(session.key));
  }

  /** Gives a parked call its result or its approval. Does nothing if the call no longer waits. */
  async answer(key: SessionKey, callRef: CallRef, outcome: CallResult | 'approved'): Promise<void> {
    const { store } = this.parts;
    const session = await store.sessions.get(key);
    if (session?.turn?.calls[callRef] !== 'parked') return;
    if (outcome === 'approved') session.turn.calls[callRef] = 'approved';
    else this.recordResult(session, callRef, outcome);
    store.signal({ kind: 'answered', sessionKey: key });
    await this.settle(session);
  }

  /** Closes an open call of the session's turn. */
  recordResult(session: Session, callRef: CallRef, result: CallResult): void {
    delete session.turn?.calls[callRef];
    this.parts.transcript.append(session, { type: 'result', callRef, ...result });
  }

  async ready(session: Session, turn: Turn): Promise<void> {
    session.state = 'ready';
    this.parts.store.sessions.put(session);
    await this.parts.scheduler.enqueue(jobFor(session, turn.requester.id));
  }

  private async beginTurn(session: Session, first: InboxItem, items: InboxItem[]): Promise<void> {
    const { store, clock } = this.parts;
    const run = session.child && ((await runOf(store, session)) ?? this.followUp(session, first));
    session.turn = {
      id: randomUUID(),
      ...addressOfTurn(session, run, first),
      steps: 0,
      round: first.round,
      calls: {},
      changes: [],
      resumes: 0,
      aliveAt: clock.now(),
    };
    if (run?.status === 'queued' && run.startedAt === undefined && session.child?.role !== 'explore') {
      first.text += `\n\n(Files that you put in ${outputFolder(session)}/ are delivered with your answer.)`;
    }
    this.takeFrom(session, session.turn, items, first);
    await this.ready(session, session.turn);
  }

  /** A message to a child that has finished starts a new run, owned by its author. */
  private followUp(session: Session, { kind, person, place, caller }: InboxItem): Run {
    return createRun(this.parts.store, this.parts.clock.now(), session, {
      requester: person,
      place,
      deliver: caller ? 'call' : kind === 'send' ? 'send' : 'reply',
      ...(caller && { parent: { key: caller.key, id: caller.id }, callRef: caller.callRef, lineage: caller.lineage }),
    });
  }

  private takeFrom(session: Session, turn: Turn, items: InboxItem[], first?: InboxItem): void {
    let messageWaits = false;
    for (const item of items) {
      const overtakes = item.wakes && item.kind === 'message' && messageWaits;
      if (item !== first && (overtakes || !joins(session, turn, item))) {
        messageWaits ||= item.kind === 'message';
        continue;
      }
      this.consume(session, item);
      if (item.kind === 'message' && item.wakes) turn.spoken = true;
      if (item.kind === 'announce') turn.shown = false;
      if (item.ping && item.person.id === turn.requester.id) turn.ping = true;
    }
  }

  private consume(session: Session, { key, kind, text, images, person }: InboxItem): void {
    this.parts.store.inbox.delete(key);
    this.parts.transcript.append(session, { type: 'input', from: kind, text, images }, person.id);
  }
}
