import type { KeyvStorageAdapter } from 'keyv';
import type { FinalStatus, Place, RunId, SessionKey } from './records.js';

export type Query = (sql: string, parameters: readonly unknown[]) => Promise<Record<string, unknown>[]>;

/**
 * Runs a statement whose rows nobody needs. It may return before that is done, and a failure then fails the next
 * statement or the commit. A division by zero or a duplicate key in it is a `Conflict`.
 */
export type Send = (sql: string, parameters: readonly unknown[]) => void;

/** What one process makes of its config files as they are now: what is wrong, or the names of what differs. */
export interface ConfigVerdict {
  problem?: string;
  changed?: string[];
  needRestart?: string[];
  overridden?: string[];
}

/**
 * A hint that something changed.
 * Only `typing`, `hand-over` and the checks of a reload carry news that the store does not also hold.
 */
export type Signal =
  | { kind: 'abort'; sessionKey: SessionKey; epoch: number }
  | { kind: 'steer' | 'answered'; sessionKey: SessionKey }
  | { kind: 'outbox'; queue: string; guildId?: string }
  | { kind: 'job'; lane: 'main' | 'subagent' }
  | { kind: 'typing'; place: Place }
  | { kind: 'deadline'; dueAt: number }
  | { kind: 'thread'; sessionKey: SessionKey; refusal?: string }
  | { kind: 'release'; sessionKey: SessionKey; scope: string }
  /** Another worker runs this scope's turn now, and can't reach the processes that it has here. */
  | { kind: 'moved'; scope: string }
  /** A job that one worker has fetched is for another, which has its session's processes. */
  | { kind: 'hand-over'; worker: number; lane: 'main' | 'subagent'; job: object }
  | { kind: 'run-ended'; runId: RunId; status: FinalStatus }
  /** The steps of `/reload`. A process answers a check twice: at once, and then with its verdict. */
  | { kind: 'config-check'; id: string; from: string }
  | { kind: 'config-verdict'; id: string; from: string; verdict?: ConfigVerdict }
  | { kind: 'config-adopt'; id: string }
  /** Signals may have been missed: look at the store again. */
  | { kind: 'resync' };

/** An open transaction, as a driver provides it. */
export interface DriverTransaction {
  query: Query;
  send: Send;
  /** Waits, before any later statement, until no other transaction holds the lock of this name. */
  lock(name: string): void;
  /** Tells the other processes, as part of the commit. */
  broadcast(signal: Signal): void;
}

export interface TransactionPlan {
  /** The names of the locks that it starts with. With `'all'`, it runs alone. */
  locks: readonly string[] | 'all';
  /** It is on disk when it returns. */
  durable: boolean;
}

/** Another transaction changed a row that this one had read. This one is rolled back, and can be run again. */
export class Conflict extends Error {
  override name = 'Conflict';
}

/** The store can't be used for now. It is no `Refusal`: work that meets one is tried again, and never ended. */
export class StoreFault extends Error {
  override name = 'StoreFault';
}

/** What differs between the databases. */
export interface Driver {
  dialect: 'sqlite' | 'postgres';
  /** Transactions with different locks run at once. Otherwise they run one at a time, and locks mean nothing. */
  isConcurrent: boolean;
  /** The database can't be reached just now. Queries and transactions wait for it. */
  readonly isOut?: boolean;
  /** Sees only what is committed. */
  query: Query;
  transaction<T>(work: (transaction: DriverTransaction) => Promise<T>, plan: TransactionPlan): Promise<T>;
  /** A Keyv store over `table` that sends its statements through `query`. */
  keyv(table: string, query: Query): Promise<KeyvStorageAdapter>;
  /** Tells the other processes at once. */
  broadcast(signal: Signal): void;
  /** Hears the other processes. */
  listen(listener: (signal: Signal) => void): void;
  close(): Promise<void>;
}
