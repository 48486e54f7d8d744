import { randomInt, randomUUID } from 'node:crypto';
import { KeyvPostgres } from '@keyv/postgres';
import type { KeyvStorageAdapter } from 'keyv';
import pLimit from 'p-limit';
import pg from 'pg';
import type { Logger } from 'pino';
import { messageOf, Refusal } from '../../../base/errors.js';
import { KeyedQueues } from '../../../base/keyed-queues.js';
import type { Driver, DriverTransaction, Query, Signal, TransactionPlan } from '../driver.js';
import { STORE_VERSION } from '../migrations.js';
import { DedicatedConnection, findConflictingPeer } from './dedicated-connection.js';
import { LOCKS, PostgresPool, STORE_TRANSACTIONS } from './pool.js';
import { lockNumber } from './transaction.js';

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

/** Every transaction shares the store's lock, so the one that takes it alone runs alone. One order rules out deadlock. */
function takeLocks(locks: TransactionPlan['locks']): string {
  if (locks === 'all') return `select pg_advisory_xact_lock(${LOCKS.store}, 0)`;
  const named = locks.map(lockNumber).sort((a, b) => a - b);
  const calls = named.map((number) => `, pg_advisory_xact_lock(${LOCKS.named}, ${number})`);
  return `select pg_advisory_xact_lock_shared(${LOCKS.store}, 0)${calls.join('')}`;
}

export class PostgresDriver implements Driver {
  readonly dialect = 'postgres';
  readonly isConcurrent = true;
  readonly pool: PostgresPool;
  readonly query: Query;
  /** Names this process to the others. It holds a lock of this number while it is connected. */
  readonly processId = randomInt(2 ** 31);
  /** Marks this process's signals, which it has heard already when Postgres brings them back. */
  private readonly origin = randomUUID();
  /** Transactions of one scope keep their order, and wait here, where they take up no connection. */
  private readonly byScope = new KeyedQueues<string>();
  private readonly slots = pLimit(STORE_TRANSACTIONS);
  private readonly keyvTables = new Map<string, Promise<KeyvStorageAdapter>>();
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
  transaction<T>(work: (transaction: DriverTransaction) => Promise<T>, { locks }: TransactionPlan): Promise<T> {
    const payloads = new Set<string>();
    const run = (): Promise<T> =>
      this.pool.transaction(
        takeLocks(locks),
        (transaction) => {
          payloads.clear();
          return work({
            query: transaction.query,
            send: (sql, parameters) => transaction.send(sql, parameters),
            lock: (name) => transaction.send('select pg_advisory_xact_lock($1, $2)', [LOCKS.named, lockNumber(name)]),
            broadcast: (signal) => payloads.add(this.payloadOf(signal)),
          });
        },
        () => [...payloads].map((payload) => `notify ${CHANNEL}, ${pg.escapeLiteral(payload)}; `).join(''),
      );
    const scope = locks === 'all' ? locks : locks[0];
    return scope ? this.byScope.run(scope, () => this.slots(run)) : this.slots(run);
  }

  async keyv(table: string, query: Query): Promise<KeyvStorageAdapter> {
    const made = this.keyvTables.get(table) ?? this.makeKeyvTable(table);
    this.keyvTables.set(table, made);
    // All the adapter's statements go through this one function, which its types hide.
    return Object.assign(Object.create(await made) as KeyvStorageAdapter, { query });
  }

  broadcast(signal: Signal): void {
    // If it fails, the others have lost their connections too, and look at the store when they are back.
    this.pool
      .execute('select pg_notify($1, $2)', [CHANNEL, this.payloadOf(signal)])
      .catch((err: unknown) => this.log.debug({ err }, 'a signal was not sent'));
  }

  listen(listener: (signal: Signal) => void): void {
    this.listener = listener;
  }

  async close(): Promise<void> {
    this.listener = undefined;
    await Promise.all([this.connection?.close(), this.pool.close()]);
  }

  private payloadOf(signal: Signal): string {
    const whole = JSON.stringify([this.origin, signal]);
    return Buffer.byteLength(whole) > MAX_PAYLOAD_BYTES ? this.payloadOf({ kind: 'resync' }) : whole;
  }

  /** Keyv makes its table on connections of its own, and can't do so in two processes at once. */
  private makeKeyvTable(table: string): Promise<KeyvStorageAdapter> {
    return this.pool.exclusively(LOCKS.setUp, async (query) => {
      const schema = (await query('select current_schema() as name', []))[0]?.name as string;
      // It also alters a table that is there, which must not wait behind a backup, with everybody waiting behind it.
      const adapter = new KeyvPostgres({ uri: this.url, schema, table, lock_timeout: 1000 });
      const own = (adapter as unknown as { query: Query }).query;
      await own(`select 1 from ${pg.escapeIdentifier(table)} limit 0`, []).finally(() => adapter.disconnect());
      return adapter;
    });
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
    await client.query(`listen ${CHANNEL}; select pg_advisory_lock_shared(${LOCKS.process}, ${this.processId})`);
  }
}
