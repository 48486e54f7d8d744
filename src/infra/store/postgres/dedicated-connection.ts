import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';
import { Refusal } from '../../../base/errors.js';
import { connectionTo } from './pool.js';

const PING_EVERY_MS = 5000;
const RETRY_MS = 250;
/** Postgres notices within about ten seconds that a machine has gone, and lets go of its locks. */
const KEEP_ALIVE = 'set tcp_keepalives_idle = 4; set tcp_keepalives_interval = 2; set tcp_keepalives_count = 3';

interface Options {
  /** Runs on each new connection. A `Refusal` closes it for good. */
  prepare(client: pg.Client): Promise<void>;
  onRestored?(): void;
  onRefused(reason: Refusal): void;
}

/** A connection of its own, for what lasts as long as one: `listen`, and session locks. It comes back by itself. */
export class DedicatedConnection {
  private readonly closing = new AbortController();
  private client?: pg.Client;
  private keeping?: Promise<void>;

  private constructor(
    private readonly url: string,
    private readonly options: Options,
  ) {}

  static async open(url: string, options: Options): Promise<DedicatedConnection> {
    const connection = new DedicatedConnection(url, options);
    await connection.connect();
    connection.keeping = connection.keep();
    return connection;
  }

  get isUp(): boolean {
    return this.client !== undefined;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.keeping;
  }

  private async connect(): Promise<void> {
    const client = new pg.Client({ ...connectionTo(this.url), query_timeout: PING_EVERY_MS * 2 });
    client.on('error', () => {});
    try {
      await client.connect();
      await client.query(KEEP_ALIVE);
      await this.options.prepare(client);
      this.client = client;
    } catch (error) {
      await client.end();
      throw error;
    }
  }

  private async keep(): Promise<void> {
    const { signal } = this.closing;
    while (this.client || !signal.aborted) {
      try {
        if (this.client) await this.watch(this.client);
        await delay(RETRY_MS, undefined, { signal });
        await this.connect();
        if (!signal.aborted) this.options.onRestored?.();
      } catch (error) {
        if (error instanceof Refusal) return this.options.onRefused(error);
      }
    }
  }

  /** Ends when the connection is lost, or `close` is called. */
  private async watch(client: pg.Client): Promise<void> {
    const ended = new AbortController();
    client.once('end', () => ended.abort());
    const signal = AbortSignal.any([ended.signal, this.closing.signal]);
    try {
      for (;;) {
        await delay(PING_EVERY_MS, undefined, { signal });
        await client.query('select 1');
      }
    } finally {
      this.client = undefined;
      await client.end();
    }
  }
}

/** Announces a value for as long as the connection lasts, and returns a different one that somebody else announces. */
export async function findConflictingPeer(client: pg.Client, lock: number, value: number): Promise<number | undefined> {
  await client.query('select pg_advisory_lock_shared($1, $2)', [lock, value]);
  const { rows } = await client.query<{ objid: number }>(
    `select objid from pg_locks where locktype = 'advisory' and classid = $1 and objid <> $2
       and database = (select oid from pg_database where datname = current_database())`,
    [lock, value],
  );
  return rows[0]?.objid;
}
