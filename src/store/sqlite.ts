import { chmodSync, mkdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DatabaseSync, DatabaseSyncInstance, StatementSyncInstance } from '@photostructure/sqlite';
import type { KeyvStorageAdapter } from 'keyv';
import { messageOf, Refusal } from '../config/errors.js';
import type { Driver, Query, Signal } from './driver.js';

const WATCH_EVERY_MS = 500;
const BUSY = 5;
const FIXES: Record<number, string> = {
  5: 'is held by another program. Try again when that has finished',
  8: 'is read-only. Give this user write access to it and to its folder',
  10: 'could not be read or written. Check the disk for space and for faults',
  11: 'is damaged. Move it aside and restore a backup',
  13: 'is on a full disk. Free some space',
  14: 'could not be opened. Give this user write access to it and to its folder',
  26: 'is not a SQLite database. Move it aside and restore a backup',
};

/** The store can't be used for now. It is no `Refusal`: work that meets one is tried again, and never ended. */
export class StoreFault extends Error {
  override name = 'StoreFault';
}

export const storeFile = (stateDir: string): string => join(stateDir, 'heddle.db');

function codeOf(error: unknown): number {
  return ((error as { errcode?: number }).errcode ?? 0) & 0xff;
}

function explain(file: string, error: unknown): unknown {
  const fix = FIXES[codeOf(error)];
  return fix ? new StoreFault(`The store ${file} ${fix}.`, { cause: error }) : error;
}

async function connect(file: string): Promise<DatabaseSyncInstance> {
  const sqlite = (process.getBuiltinModule('node:sqlite') ?? (await import('@photostructure/sqlite'))) as {
    DatabaseSync: typeof DatabaseSync;
  };
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    const db = new sqlite.DatabaseSync(file);
    // SQLite gives its other files the mode of this one.
    if (statSync(file).size === 0) chmodSync(file, 0o600);
    return db;
  } catch (error) {
    throw new Refusal(
      `Could not open ${file}: ${messageOf(error)}. Set stateDir to a folder that this user can write.`,
    );
  }
}

/** Keeps other bots out of `stateDir`. The system lets go of the lock when the process dies, so it is never stale. */
export async function lockStateDir(stateDir: string): Promise<() => void> {
  const file = join(stateDir, 'lock');
  const lock = await connect(file);
  try {
    lock.exec('pragma journal_mode = off; begin exclusive');
  } catch (error) {
    lock.close();
    if (codeOf(error) !== BUSY) throw new Refusal(messageOf(explain(file, error)));
    throw new Refusal(`Another Heddle is running on ${stateDir}. Stop it first, or give this one its own stateDir.`);
  }
  return () => lock.close();
}

export class SqliteDriver implements Driver {
  readonly dialect = 'sqlite';
  private readonly statements = new Map<string, StatementSyncInstance>();
  /** There is one connection, so its users take turns. */
  private queue: Promise<unknown> = Promise.resolve();
  private watcher?: NodeJS.Timeout;

  private constructor(
    private readonly db: DatabaseSyncInstance,
    private readonly file: string,
  ) {}

  static async open(file: string): Promise<SqliteDriver> {
    const db = await connect(file);
    try {
      db.exec('pragma busy_timeout = 5000; pragma journal_mode = wal; pragma synchronous = normal');
      // What is erased is overwritten, and a log that grew in a burst shrinks again.
      db.exec('pragma secure_delete = on; pragma journal_size_limit = 16000000');
    } catch (error) {
      db.close();
      throw new Refusal(messageOf(explain(file, error)));
    }
    return new SqliteDriver(db, file);
  }

  readonly query: Query = (sql, parameters) => this.inTurn(async () => this.execute(sql, parameters));

  transaction<T>(work: (query: Query) => Promise<T>, durable: boolean): Promise<T> {
    return this.inTurn(async () => {
      if (durable) this.db.exec('pragma synchronous = full');
      try {
        this.execute('begin immediate');
        const result = await work(async (sql, parameters) => this.execute(sql, parameters));
        this.execute('commit');
        return result;
      } catch (error) {
        if (this.db.isTransaction) this.execute('rollback');
        throw error;
      } finally {
        if (durable) this.db.exec('pragma synchronous = normal');
      }
    });
  }

  async keyv(table: string, query: Query): Promise<KeyvStorageAdapter> {
    const { KeyvSqlite } = await import('@keyv/sqlite');
    const connection = { query: (sql: string, ...values: unknown[]) => query(sql, values), close: async () => {} };
    const adapter = new KeyvSqlite({ table, driver: { name: 'custom', connect: async () => connection } });
    await adapter.ready;
    return adapter;
  }

  /** The others notice the commit itself. */
  broadcast(): void {}

  /** The only other writer is a command such as `heddle tasks cancel`. */
  listen(listener: (signal: Signal) => void): void {
    const version = (): unknown => this.execute('pragma data_version')[0]?.data_version;
    let seen = version();
    this.watcher = setInterval(() => {
      const before = seen;
      seen = version();
      if (seen !== before) listener({ kind: 'resync' });
    }, WATCH_EVERY_MS).unref();
  }

  close(): Promise<void> {
    clearInterval(this.watcher);
    return this.inTurn(async () => {
      this.statements.clear();
      this.db.close();
    });
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => {});
    return result;
  }

  private execute(sql: string, parameters: readonly unknown[] = []): Record<string, unknown>[] {
    try {
      const statement = this.statements.get(sql) ?? this.db.prepare(sql);
      this.statements.set(sql, statement);
      return statement.all(...parameters) as Record<string, unknown>[];
    } catch (error) {
      throw explain(this.file, error);
    }
  }
}
