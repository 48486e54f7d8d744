import { AsyncLocalStorage } from 'node:async_hooks';
import {
  type Compilable,
  type CompiledQuery,
  DummyDriver,
  Kysely,
  type LimitNode,
  PostgresQueryCompiler,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from 'kysely';
import type { Driver, Query, Signal } from './driver.js';
import { GroupCommit } from './group-commit.js';

interface Transaction {
  query: Query;
  open: boolean;
  /** Each table's rows as this transaction has them. */
  drafts: Map<object, { flush(): Promise<void> }>;
  afterCommit: (() => void)[];
  signals: Signal[];
}

/** Stands for an argument while a statement is compiled. */
class Slot {
  constructor(readonly index: number) {}
}
const MAX_ARGUMENTS = 12;

class SqliteCompiler extends SqliteQueryCompiler {
  /** SQLite plans a statement anew whenever a bare parameter is bound as its limit. */
  protected override visitLimit(node: LimitNode): void {
    super.visitLimit(node);
    this.append(' + 0');
  }
}

/** Transactions, compiled statements and signals, the same on either driver. */
export class Database {
  /** Builds SQL. The driver runs it. */
  readonly sql: Kysely<Record<string, Record<string, unknown>>>;
  private readonly context = new AsyncLocalStorage<Transaction | undefined>();
  private readonly listeners = new Set<(signal: Signal) => void>();
  private readonly commits: GroupCommit;

  constructor(readonly driver: Driver) {
    // Before Node 24, a context that is switched on slows every promise in the process.
    this.commits = new GroupCommit(driver, () => this.context.disable());
    this.sql = new Kysely({
      dialect: {
        createAdapter: () => new SqliteAdapter(),
        createDriver: () => new DummyDriver(),
        createIntrospector: (db) => new SqliteIntrospector(db),
        createQueryCompiler: () => (driver.dialect === 'sqlite' ? new SqliteCompiler() : new PostgresQueryCompiler()),
      },
    });
    driver.listen((signal) => this.tell(signal));
  }

  get current(): Transaction | undefined {
    const transaction = this.context.getStore();
    return transaction?.open ? transaction : undefined;
  }

  /** Runs in the caller's transaction, if there is one. */
  readonly query: Query = (sql, parameters) => (this.current ?? this.driver).query(sql, parameters);

  /** Commits all of `work` or none, and joins the caller's transaction if there is one. Await only the store in it. */
  async transaction<T>(work: () => Promise<T> | T, { durable = false } = {}): Promise<T> {
    if (this.current) return work();
    let afterCommit: (() => void)[] = [];
    const result = await this.commits.run(async (query) => {
      afterCommit = [];
      const transaction: Transaction = { query, open: true, drafts: new Map(), afterCommit, signals: [] };
      try {
        return await this.context.run(transaction, async () => {
          const value = await work();
          for (const draft of transaction.drafts.values()) await draft.flush();
          for (const signal of transaction.signals) this.driver.broadcast(signal, query);
          return value;
        });
      } finally {
        transaction.open = false;
      }
    }, durable);
    for (const callback of afterCommit) callback();
    return result;
  }

  afterCommit(callback: () => void): void {
    const transaction = this.current;
    if (transaction) transaction.afterCommit.push(callback);
    else callback();
  }

  /** Compiles a statement once, on first use. `build` may only pass its arguments on as values. */
  prepare<Args extends unknown[]>(build: (...args: Args) => Compilable): (...args: Args) => ReturnType<Query> {
    let compiled: CompiledQuery | undefined;
    return (...args) => {
      compiled ??= build(...(Array.from({ length: MAX_ARGUMENTS }, (_, i) => new Slot(i)) as Args)).compile();
      const values = compiled.parameters.map((value) => (value instanceof Slot ? args[value.index] : value));
      return this.query(compiled.sql, values);
    };
  }

  /** Tells every process, once the caller's transaction has committed. */
  signal(signal: Signal): void {
    const { current } = this;
    if (!current) return this.signalNow(signal);
    current.signals.push(signal);
    current.afterCommit.push(() => this.tell(signal));
  }

  signalNow(signal: Signal): void {
    this.driver.broadcast(signal);
    this.tell(signal);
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
  }

  private tell(signal: Signal): void {
    const tellAll = (): void => {
      for (const listener of this.listeners) listener(signal);
    };
    // What a listener starts is no part of the transaction that it heard from.
    if (this.current) this.context.run(undefined, tellAll);
    else tellAll();
  }
}
