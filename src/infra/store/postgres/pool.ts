import { setMaxListeners } from 'node:events';

import pg from 'pg';
import type { Logger } from 'pino';
import { systemClock } from '../../../base/clock.js';
import { messageOf } from '../../../base/errors.js';
import { KeyedQueues } from '../../../base/keyed-queues.js';
import { retry } from '../../../base/retry.js';
import type { Query } from '../driver.js';
import { isOutage } from './outages.js';
import { PostgresTransaction } from './transaction.js';

/** The first key of each of Heddle's advisory locks. The base spells "Hdl". */
const BASE = 0x48646c00;
export const LOCKS = {
  store: BASE,
  queue: BASE + 1,
  setUp: BASE + 2,
  format: BASE + 3,
  shardCount: BASE + 4,
  shard: BASE + 5,
  named: BASE + 6,
  process: BASE + 7,
} as const;

/** Postgres ends the connection of a process that stands still for this long while it holds a lock. */
const STALL_MS = 5000;
/** The set-up lock is held while other connections do the work. */
const SET_UP_MS = 50_000;
const RETRY_MS = 250;
/** Those that the store's transactions can't take are for reads, heartbeats and fetching jobs. */
const CONNECTIONS = 12;
export const STORE_TRANSACTIONS = 8;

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
  private readonly queues = new KeyedQueues<number>();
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
    this.pool = new pg.Pool({ ...connectionTo(url), pipeline: true, max: CONNECTIONS, idleTimeoutMillis: 60_000 });
    // A connection that breaks between statements fails its next one, or is dropped by the pool.
    this.pool.on('error', () => (this.troubledAt = performance.now()));
    this.pool.on('connect', (client) => {
      client.on('error', () => {});
      // If this fails, so does the statement behind it.
      client
        .query(`set idle_in_transaction_session_timeout = ${STALL_MS}; set tcp_user_timeout = ${STALL_MS}`)
        .catch(() => {});
    });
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
   * Runs a transaction under one lock that every process shares. A process asks for it once at a time, so one that is
   * paused holds up the others once.
   */
  exclusively<T>(lock: number, work: (query: Query) => Promise<T>): Promise<T> {
    const patience = lock === LOCKS.setUp ? `set local idle_in_transaction_session_timeout = ${SET_UP_MS}; ` : '';
    return this.queues.run(lock, () =>
      this.transaction(`${patience}select pg_advisory_xact_lock(${lock}, 0)`, async (transaction) => {
        // The work may use other connections, which don't wait behind this one's lock.
        if (lock === LOCKS.setUp) await transaction.begun;
        return work(transaction.query);
      }),
    );
  }

  /** `takeLocks` are its first statements, and `last` gives those to send with the commit. */
  async transaction<T>(
    takeLocks: string,
    work: (transaction: PostgresTransaction) => Promise<T>,
    last: () => string = () => '',
  ): Promise<T> {
    const outcome = await this.retry(async () => {
      const client = await this.pool.connect();
      // Each statement must see what was committed while this transaction waited for its locks.
      const begin = `begin isolation level read committed; ${takeLocks}`;
      const transaction = new PostgresTransaction(client, (sql, values) => this.statement(sql, values), begin);

      try {
        const result = await work(transaction);

        await transaction.commit(last());
        client.release();
        return { result };
      } catch (error) {
        const isFit = await transaction.rollBack();
        client.release(!isFit);
        const { failure, hasBegun } = transaction;
        // Nothing can have come of it, so it waits for the database like any statement.
        if (!isFit && !hasBegun && isOutage(failure)) throw failure;
        if (!isFit) this.onDoubt();
        return { error: transaction.explain(error) };
      }
    });
    if ('error' in outcome) throw outcome.error;
    return outcome.result;
  }

  /** Waits for the transactions that have a connection. The others are refused. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.pool.end();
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
