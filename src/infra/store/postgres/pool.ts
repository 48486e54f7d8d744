import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import pg from 'pg';
import type { Logger } from 'pino';
import { systemClock } from '../../../base/clock.js';
import { messageOf } from '../../../base/errors.js';
import { retry } from '../../../base/retry.js';
import type { Query } from '../driver.js';
import { isOutage } from './outages.js';

/** The first key of each of Heddle's advisory locks. The base spells "Hdl". */
const BASE = 0x48646c00;
export const LOCKS = {
  store: BASE,
  queue: BASE + 1,
  setUp: BASE + 2,
  format: BASE + 3,
  shardCount: BASE + 4,
  shard: BASE + 5,
} as const;

/** Postgres ends the connection of a process that stands still for this long while it holds a lock. */
const STALL_MS = 5000;
/** The set-up lock is held while other connections do the work. */
const SET_UP_MS = 50_000;
const RETRY_MS = 250;
const CONNECTIONS = 5;

export function connectionTo(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    fallback_application_name: 'heddle',
    connectionTimeoutMillis: 5000,
    query_timeout: 60_000,
    keepAlive: true,
  };
}

/** Connections to Postgres, with prepared statements, that wait out a restart. */
export class PostgresPool {
  private readonly pool: pg.Pool;
  private readonly names = new Map<string, string>();
  private readonly queues = new Map<number, LimitFunction>();
  private readonly closing = new AbortController();
  readonly closed = this.closing.signal;
  /** When a connection last failed, by `performance.now()`. */
  troubledAt = performance.now();
  isOut = false;

  constructor(
    url: string,
    private readonly log: Logger,
    /** A commit may have taken effect without this process being told. */
    private readonly onDoubt: () => void,
  ) {
    setMaxListeners(0, this.closed);
    this.pool = new pg.Pool({ ...connectionTo(url), max: CONNECTIONS, idleTimeoutMillis: 60_000 });
    // A connection that breaks between statements fails its next one, or is dropped by the pool.
    this.pool.on('error', () => (this.troubledAt = performance.now()));
    this.pool.on('connect', (client) => client.on('error', () => {}));
  }

  /** Tries once. */
  readonly execute = (sql: string, parameters: readonly unknown[] = []): Promise<pg.QueryResult> =>
    this.pool.query(this.statement(sql, parameters));

  /** For statements that may be repeated. */
  readonly query: Query = async (sql, parameters) => (await this.retry(() => this.execute(sql, parameters))).rows;

  /** Repeats `attempt` for as long as the database is out of reach. */
  async retry<T>(attempt: () => Promise<T>): Promise<T> {
    const options = { clock: systemClock, signal: this.closed, longestWaitMs: RETRY_MS };
    const result = await retry(options, attempt, (error) => {
      if (!isOutage(error)) throw error;
      if (!this.isOut) this.log.warn({ reason: messageOf(error) }, 'the database is out of reach; waiting for it');
      this.isOut = true;
      this.troubledAt = performance.now();
    });
    if (this.isOut) this.log.info('the database is back');
    this.isOut = false;
    return result;
  }

  /**
   * Runs a transaction under a lock that every process shares. `last` gives statements to send with the commit.
   * A process asks for a lock once at a time, so one that is paused holds up the others once.
   */
  transaction<T>(lock: number, work: (query: Query) => Promise<T>, last: () => string = () => ''): Promise<T> {
    const inTurn = this.queues.get(lock) ?? pLimit(1);
    this.queues.set(lock, inTurn);
    return inTurn(() => this.run(lock, work, last));
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all([...this.queues.values()].map((inTurn) => inTurn(() => {})));
    await this.pool.end();
  }

  private async run<T>(lock: number, work: (query: Query) => Promise<T>, last: () => string): Promise<T> {
    const client = await this.retry(() => this.begin(lock));
    let failure: Error | undefined;
    // A client takes one statement at a time.
    const inTurn = pLimit(1);
    const query: Query = async (sql, parameters) => {
      const { rows } = await inTurn(() => client.query(this.statement(sql, parameters))).catch((error: Error) =>
        Promise.reject((failure ??= error)),
      );
      // Only a rollback to a savepoint succeeds after a failure.
      failure = undefined;
      return rows;
    };
    try {
      const result = await work(query);
      // After a failed statement that somebody caught, Postgres would answer `commit` with a silent rollback.
      if (failure) throw failure;
      await query(`${last()}commit`, []);
      client.release();
      return result;
    } catch (error) {
      const isLost = failure !== undefined && (isOutage(failure) || !(failure instanceof pg.DatabaseError));
      client.release(isLost || (await inTurn(() => client.query('rollback')).then(() => false, Boolean)));
      if (isLost) this.onDoubt();
      throw error;
    }
  }

  private async begin(lock: number): Promise<pg.PoolClient> {
    const client = await this.pool.connect();
    const idleMs = lock === LOCKS.setUp ? SET_UP_MS : STALL_MS;
    try {
      // Each statement must see what was committed while this one waited for the lock.
      await client.query(
        `begin isolation level read committed; set local idle_in_transaction_session_timeout = ${idleMs}; ` +
          `set local tcp_user_timeout = ${STALL_MS}; select pg_advisory_xact_lock(${lock}, 0)`,
      );
      return client;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  private statement(text: string, parameters: readonly unknown[]): pg.QueryConfig {
    if (parameters.length === 0) return { text };
    const name = this.names.get(text) ?? `heddle_${this.names.size}`;
    this.names.set(text, name);
    // Postgres takes no NUL in text. Records keep theirs, since JSON escapes it.
    const values = parameters.map((value) => (typeof value === 'string' ? value.replaceAll('\0', '\uFFFD') : value));
    return { name, text, values };
  }
}
