import { AsyncLocalStorage } from 'node:async_hooks';
import type { Driver, Query, Signal } from './driver.js';
import { GroupCommit } from './group-commit.js';
import type { TransactionScope } from './scope.js';
import { SqlRunner, sqlBuilderFor } from './sql.js';
import { BareTransaction } from './transaction.js';

export interface TransactionOptions {
  /** It is on disk when it returns. */
  durable?: boolean;
}

/** Transactions and signals, the same on either driver. */
export class Database extends SqlRunner {
  private readonly listeners = new Set<(signal: Signal) => void>();
  private readonly commits: GroupCommit;
  /** Set in strict mode alone: before Node 24, it slows every promise in the process. */
  private readonly strict?: AsyncLocalStorage<BareTransaction | undefined>;

  /**
   * `strict` is for tests. It runs each transaction twice, the first time rolled back, which exposes any effect outside
   * the store. It also refuses a use of the store from inside a transaction, which would wait for that transaction.
   */
  constructor(driver: Driver, strict = false) {
    super(driver, sqlBuilderFor(driver.dialect));
    this.commits = new GroupCommit(driver);
    if (strict) this.strict = new AsyncLocalStorage();
    driver.listen((signal) => this.tellListeners(signal));
  }

  /** Sees only what is committed. */
  readonly query: Query = (sql, parameters) => {
    this.requireOutside();
    return this.driver.query(sql, parameters);
  };

  /** Commits all of `work` or none of it. */
  async bareTransaction<T>(
    scope: TransactionScope,
    work: (tx: BareTransaction) => Promise<T>,
    { durable = false }: TransactionOptions = {},
  ): Promise<T> {
    this.requireOutside();
    const { tx, result } = await this.commits.run(async (query) => {
      if (this.strict) {
        await query('savepoint rehearsal', []);
        const failure = await this.attempt(query, scope, work).catch((error: unknown) => error);
        await query('rollback to savepoint rehearsal', []).catch(() => Promise.reject(failure));
      }
      const done = await this.attempt(query, scope, work);
      for (const signal of done.tx.signals) this.driver.broadcast(signal, query);
      return done;
    }, durable);
    for (const rows of tx.pending) rows.freeze();
    for (const callback of tx.callbacks) callback();
    return result;
  }

  /** Tells every process at once. */
  signal(signal: Signal): void {
    this.driver.broadcast(signal);
    this.tellListeners(signal);
  }

  /** Tells this process alone. */
  tellListeners(signal: Signal): void {
    // What a listener starts is no part of the transaction that it heard from.
    this.runAs(undefined, () => {
      for (const listener of this.listeners) listener(signal);
    });
  }

  /** Returns a function that stops listening. */
  listen(listener: (signal: Signal) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  async close(): Promise<void> {
    // Closing the driver rejects whatever waits for a database that is down.
    if (!this.driver.isOut) await this.commits.settled();
    await this.driver.close();
    this.strict?.disable();
  }

  private async attempt<T>(
    query: Query,
    scope: TransactionScope,
    work: (tx: BareTransaction) => Promise<T>,
  ): Promise<{ tx: BareTransaction; result: T }> {
    const tx = new BareTransaction(this, query, scope);
    try {
      return { tx, result: await this.runAs(tx, () => work(tx)) };
    } finally {
      tx.isOpen = false;
    }
  }

  private runAs<T>(tx: BareTransaction | undefined, work: () => T): T {
    return this.strict ? this.strict.run(tx, work) : work();
  }

  private requireOutside(): void {
    if (this.strict?.getStore()?.isOpen) throw new Error('The store was used inside a transaction. Use its `tx`.');
  }
}
