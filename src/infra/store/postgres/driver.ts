import { randomUUID } from 'node:crypto';
import { KeyvPostgres } from '@keyv/postgres';
import type { KeyvStorageAdapter } from 'keyv';
import pg from 'pg';
import type { Logger } from 'pino';
import { messageOf, Refusal } from '../../../base/errors.js';
import type { Driver, Query, Signal } from '../driver.js';
import { STORE_VERSION } from '../migrations.js';
import { DedicatedConnection, findConflictingPeer } from './dedicated-connection.js';
import { LOCKS, PostgresPool } from './pool.js';

const CHANNEL = 'heddle';
/** Postgres takes less than 8000. */
const MAX_PAYLOAD_BYTES = 7900;
const FIXES: Record<string, string> = {
  '28000': 'Check the user name in the address, and that pg_hba.conf lets it in from here.',
  '28P01': 'Check the user name and the password in the address. Special characters must be percent-encoded.',
  '3D000': 'Create it with `createdb`, or correct its name in the address.',
  '42501': 'Make this user the owner of the database.',
};

/** The address without its password or options, for people to read. */
export function nameOf(url: string): string {
  const { username, host, pathname, search, hash } = new URL(url);
  // A password with a bare `/`, `?` or `#` in it is taken for the host and what follows.
  if (`${pathname}${search}${hash}`.includes('@')) return 'postgres://…';
  return `postgres://${username && `${username}@`}${host}${pathname}`;
}

/** Turns a fault at start-up into its cause and fix. */
export function refusalOf(url: string, error: unknown): Refusal {
  const cause = error instanceof Refusal ? error.cause : error;
  if (error instanceof Refusal && !(cause instanceof pg.DatabaseError)) return error;
  const fix = FIXES[(cause as { code?: string }).code ?? ''];
  const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  return new Refusal(
    `Could not use the database ${nameOf(url)}: ${reason}. ` +
      (fix ?? 'Check the address, and that Postgres is running and can be reached from here.'),
  );
}

export class PostgresDriver implements Driver {
  readonly dialect = 'postgres';
  readonly pool: PostgresPool;
  readonly query: Query;
  /** Marks this process's signals, which it has heard already when Postgres brings them back. */
  private readonly origin = randomUUID();
  private readonly unsent = new WeakMap<Query, Set<string>>();
  private listener?: (signal: Signal) => void;
  private connection?: DedicatedConnection;

  private constructor(
    readonly url: string,
    private readonly log: Logger,
  ) {
    this.pool = new PostgresPool(url, log, () => this.listener?.({ kind: 'resync' }));
    this.query = this.pool.query;
  }

  /** `fail` is told if, after an outage, the database turns out to be in other hands. */
  static async open(url: string, log: Logger, fail: (reason: Refusal) => void): Promise<PostgresDriver> {
    const driver = new PostgresDriver(url, log);
    try {
      driver.connection = await DedicatedConnection.open(url, {
        prepare: (client) => driver.join(client),
        onRestored() {
          driver.pool.troubledAt = performance.now();
          driver.listener?.({ kind: 'resync' });
        },
        onRefused: fail,
      });
      return driver;
    } catch (error) {
      await driver.close();
      throw refusalOf(url, error);
    }
  }

  get isOut(): boolean {
    return !this.connection?.isUp || this.pool.isOut;
  }

  /** Every commit is durable, as far as the server's `synchronous_commit` says. */
  transaction<T>(work: (query: Query) => Promise<T>): Promise<T> {
    const payloads = new Set<string>();
    return this.pool.transaction(
      LOCKS.store,
      (query) => {
        this.unsent.set(query, payloads);
        return work(query);
      },
      () => [...payloads].map((payload) => `notify ${CHANNEL}, ${pg.escapeLiteral(payload)}; `).join(''),
    );
  }

  /** Keyv makes its table on connections of its own, and can't do so in two processes at once. */
  keyv(table: string, query: Query): Promise<KeyvStorageAdapter> {
    return this.pool.transaction(LOCKS.setUp, async (own) => {
      const schema = (await own('select current_schema() as name', []))[0]?.name as string;
      // It also alters a table that is there, which must not wait behind a backup, with everybody waiting behind it.
      const adapter = new KeyvPostgres({ uri: this.url, schema, table, lock_timeout: 1000 });
      // Its types hide the one function that all its statements go through.
      const seam = adapter as unknown as { query: Query };
      await seam.query(`select 1 from ${pg.escapeIdentifier(table)} limit 0`, []).finally(() => adapter.disconnect());
      seam.query = query;
      return adapter;
    });
  }

  broadcast(signal: Signal, within?: Query): void {
    const whole = JSON.stringify([this.origin, signal]);
    if (Buffer.byteLength(whole) > MAX_PAYLOAD_BYTES) return this.broadcast({ kind: 'resync' }, within);
    if (within) return void this.unsent.get(within)?.add(whole);
    // If it fails, the others have lost their connections too, and look at the store when they are back.
    this.pool
      .execute('select pg_notify($1, $2)', [CHANNEL, whole])
      .catch((err: unknown) => this.log.debug({ err }, 'a signal was not sent'));
  }

  listen(listener: (signal: Signal) => void): void {
    this.listener = listener;
  }

  async close(): Promise<void> {
    this.listener = undefined;
    await Promise.all([this.connection?.close(), this.pool.close()]);
  }

  private async join(client: pg.Client): Promise<void> {
    const other = await findConflictingPeer(client, LOCKS.format, STORE_VERSION);
    if (other !== undefined) {
      throw new Refusal(
        `A Heddle with store format ${other} is using ${nameOf(this.url)}, and this one has format ${STORE_VERSION}. ` +
          'Stop every gateway and worker of the older version, then start the newer one everywhere.',
      );
    }
    client.on('notification', ({ payload = '' }) => {
      const [origin, signal] = JSON.parse(payload) as [string, Signal];
      if (origin !== this.origin) this.listener?.(signal);
    });
    await client.query(`listen ${CHANNEL}`);
  }
}
