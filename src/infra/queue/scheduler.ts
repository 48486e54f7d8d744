import type { ConversationId, PersonId, Session, SessionKey } from '../store/records.js';
import type { StoreReader, Transaction } from '../store/store.js';

/** A session that wants a slot. */
export interface Job {
  sessionKey: SessionKey;
  lane: 'main' | 'subagent';
  /** Lanes are fair between people. */
  personId: PersonId;
}

/** Runs a session's turn until it ends or parks. Knowing the session's tree saves a round trip or two. */
export type Runner = (sessionKey: SessionKey, treeId?: ConversationId) => Promise<void>;

/** Decides when turns run. It may run a session needlessly, but never in two places at once. */
export interface Scheduler {
  /** Takes effect when the caller's transaction commits. */
  enqueue(tx: Transaction, job: Job): Promise<void>;
  /** Starts running jobs, also those that an earlier process left. A job whose runner throws is tried again. */
  start(runner: Runner): Promise<void>;
  /** Starts no more jobs, and resolves when those under way have ended. */
  stop(): Promise<void>;
  /** Whether another person's job is waiting for a slot in this job's lane. */
  othersWait(tx: Transaction, job: Job): Promise<boolean> | boolean;
  /** Its place in the queue from 1, where that is known. */
  position(db: StoreReader, sessionKey: SessionKey): Promise<number | undefined> | number | undefined;
}

export function jobFor(session: Session, personId: PersonId): Job {
  return { sessionKey: session.key, lane: session.child ? 'subagent' : 'main', personId };
}
