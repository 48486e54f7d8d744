import type { Database } from './database.js';
import type { DriverTransaction, Query, Send, Signal } from './driver.js';
import { covers, type RowOwner, ScopeGrew, type TransactionScope } from './scope.js';
import { SqlRunner } from './sql.js';

/** The owner of a row that was deleted unread is known only when the database answers. */
export type WrittenOwner = RowOwner | Promise<RowOwner | undefined>;

/** One table's rows, as a transaction has them. */
export interface PendingWrites {
  readonly name: string;
  /** Writes what has changed, and returns whom all the written rows belong to. */
  save(): WrittenOwner[];
  /** Makes later edits fail, since they could not be saved. */
  freeze(): void;
}

/** A transaction without its tables, which `store.ts` adds. */
export class BareTransaction extends SqlRunner {
  readonly query: Query;
  /** It costs no round trip of its own. */
  readonly send: Send;
  readonly scopes: TransactionScope[];
  /** Set once the transaction is bound to start again. */
  restart?: ScopeGrew;
  private readonly locked = new Set<string>();
  readonly pending: PendingWrites[] = [];
  readonly signals: Signal[] = [];
  readonly callbacks: (() => void)[] = [];
  isOpen = true;

  constructor(
    private readonly db: Database,
    private readonly link: DriverTransaction,
    scopes: TransactionScope[],
  ) {
    super(db.driver, db.sql);
    this.scopes = [...scopes];
    this.query = (sql, parameters) => {
      this.requireOpen();
      return link.query(sql, parameters);
    };
    this.send = (sql, parameters) => {
      this.requireOpen();
      link.send(sql, parameters);
    };
  }

  /**
   * Adds to the transaction's scope, for a tree that it learns of only by reading: a bound thread's, say. On Postgres
   * the transaction then starts again with both locks, so name the scope at the start where that is known.
   */
  include(...scopes: TransactionScope[]): void {
    const before = this.scopes.length;
    for (const scope of scopes) {
      if (scope === 'shared' || this.scopes.includes('everything')) continue;
      if (scope === 'everything' || !this.scopes.some((held) => covers(held, scope))) this.scopes.push(scope);
    }
    if (this.scopes.length > before && this.driver.isConcurrent) throw (this.restart = new ScopeGrew(this.scopes));
  }

  /** Keeps out, until the commit, any transaction that takes the same lock. Take it before reading what it guards. */
  lock(name: string): void {
    this.requireOpen();
    // One that runs alone has nobody to keep out, and might take more locks than Postgres has room for.
    if (this.locked.has(name) || this.scopes.includes('everything')) return;
    this.link.lock(name);
    this.locked.add(name);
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
