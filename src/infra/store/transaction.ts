import type { Database } from './database.js';
import type { Query, Signal } from './driver.js';
import type { RowOwner, TransactionScope } from './scope.js';
import { SqlRunner } from './sql.js';

/** One table's rows, as a transaction has them. */
export interface PendingWrites {
  readonly name: string;
  /** Writes what has changed, and returns whom all the written rows belong to. */
  save(): Promise<RowOwner[]>;
  /** Makes later edits fail, since they could not be saved. */
  freeze(): void;
}

/** A transaction without its tables, which `store.ts` adds. */
export class BareTransaction extends SqlRunner {
  readonly query: Query;
  readonly scopes: TransactionScope[];
  readonly pending: PendingWrites[] = [];
  readonly signals: Signal[] = [];
  readonly callbacks: (() => void)[] = [];
  isOpen = true;

  constructor(
    private readonly db: Database,
    query: Query,
    scope: TransactionScope,
  ) {
    super(db.driver, db.sql);
    this.scopes = [scope];
    this.query = (sql, parameters) => {
      this.requireOpen();
      return query(sql, parameters);
    };
  }

  /** Adds to the transaction's scope, for a tree that it learns of only by reading: a bound thread's, say. */
  include(scope: TransactionScope): void {
    this.scopes.push(scope);
  }

  /** The place for any effect outside the store, since a transaction may be rolled back and run again. */
  afterCommit(callback: () => void): void {
    this.requireOpen();
    this.callbacks.push(callback);
  }

  /** Tells every process, once the transaction has committed. */
  signal(signal: Signal): void {
    this.afterCommit(() => this.db.tellListeners(signal));
    this.signals.push(signal);
  }

  /** Tells every process at once, so the signal must be harmless if it is repeated or the commit fails. */
  signalNow(signal: Signal): void {
    this.db.signal(signal);
  }

  requireOpen(): void {
    if (!this.isOpen) throw new Error('A transaction was used after it had ended. Await all the work in it.');
  }
}
