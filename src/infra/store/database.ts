import { AsyncLocalStorage } from 'node:async_hooks';
import { Conflict, type Driver, type DriverTransaction, type Query, type Signal } from './driver.js';
import { locksFor, ScopeGrew, type TransactionScope } from './scope.js';
import { SqlRunner, sqlBuilderFor } from './sql.js';
import { BareTransaction } from './transaction.js';

export interface TransactionOptions {
  /** It is on disk when it returns. */
  durable?: boolean;
}

/** A transaction that has had to start again this often runs alone, which nothing can spoil. */
const MAX_RESTARTS = 8;

function freezeDeeply<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null) return value;
  for (const part of Object.values(value)) freezeDeeply(part);
  return Object.freeze(value);
}

/** Transactions and signals, the same on either driver. */
export class Database extends SqlRunner {
  private readonly listeners = new Set<(signal: Signal) => void>();
  private readonly underWay = new Set<Promise<unknown>>();
  /** Set in strict mode alone: before Node 24, it slows every promise in the process. */
  private readonly strict?: AsyncLocalStorage<BareTransaction | undefined>;

  /**
   * `strict` is for tests. It runs each transaction twice, the first time rolled back, which exposes any effect outside
   * the store. It refuses a use of the store from inside a transaction, which would wait for that transaction. And it
   * freezes each record whose edits could not be saved.
   */
  constructor(driver: Driver, strict = false) {
    super(driver, sqlBuilderFor(driver.dialect));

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
    const committing = this.commit([scope], work, durable);
    this.underWay.add(committing);
    const { tx, result } = await committing.finally(() => this.underWay.delete(committing));
    if (this.strict) for (const rows of tx.pending) rows.freeze();
    for (const callback of tx.callbacks) callback();
    return result;
  }

  /** For a record that is read outside a transaction. */
  readOnly<Value>(record: Value): Value {
    return this.strict ? freezeDeeply(record) : record;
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
    while (!this.driver.isOut && this.underWay.size > 0) await Promise.allSettled(this.underWay);
    await this.driver.close();
    this.strict?.disable();
  }

  private async commit<T>(
    scopes: TransactionScope[],
    work: (tx: BareTransaction) => Promise<T>,
    durable: boolean,
  ): Promise<{ tx: BareTransaction; result: T }> {
    const once = async (link: DriverTransaction): Promise<{ tx: BareTransaction; result: T }> => {
      if (this.strict) {
        await link.query('savepoint rehearsal', []);
        const [outcome] = await Promise.allSettled([this.attempt(link, scopes, work)]);
        await link.query('rollback to savepoint rehearsal', []).catch((error: unknown) => {
          throw outcome.status === 'rejected' ? outcome.reason : error;
        });
      }
      const done = await this.attempt(link, scopes, work);
      for (const signal of done.tx.signals) link.broadcast(signal);
      return done;
    };
    for (let restarts = 0; ; restarts++) {
      if (restarts === MAX_RESTARTS) scopes = ['everything'];
      try {
        return await this.driver.transaction(once, { locks: locksFor(scopes), durable });
      } catch (error) {
        if (error instanceof ScopeGrew) scopes = error.scopes;
        else if (!(error instanceof Conflict) || restarts >= MAX_RESTARTS) throw error;
      }
    }
  }

  private async attempt<T>(
    link: DriverTransaction,
    scopes: TransactionScope[],
    work: (tx: BareTransaction) => Promise<T>,
  ): Promise<{ tx: BareTransaction; result: T }> {
    const tx = new BareTransaction(this, link, scopes);
    try {
      const result = await this.runAs(tx, () => work(tx));
      if (tx.restart) throw tx.restart;
      return { tx, result };
    } catch (error) {
      // The work may have caught it, or wrapped it in an error of its own.
      throw tx.restart ?? error;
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
