import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DatabaseSync, DatabaseSyncInstance, StatementSyncInstance } from '@photostructure/sqlite';
import type { KeyvStorageAdapter } from 'keyv';
import pLimit from 'p-limit';
import { messageOf, Refusal } from '../../../base/errors.js';
import {
  type Driver,
  type DriverTransaction,
  type Query,
  type Signal,
  StoreFault,
  type TransactionPlan,
} from '../driver.js';
import { GroupCommit } from './group-commit.js';

const WATCH_EVERY_MS = 500;
const PATIENCE = 'pragma busy_timeout = 5000';
const LOCKED = 'database is locked';
const WRITABLE = 'Give this user write access to it and to its folder';
const RESTORE = 'Move it aside and restore a backup';
/** By SQLite's own words, because the binding for Node 20 leaves out the code. */
const FIXES = Object.entries({
  [LOCKED]: 'is held by another program. Try again when that has finished',
  'readonly database': `is read-only. ${WRITABLE}`,
  'disk I/O error': 'could not be read or written. Check the disk for space and for faults',
  malformed: `is damaged. ${RESTORE}`,
  'disk is full': 'is on a full disk. Free some space',
  'unable to open database': `could not be opened. ${WRITABLE}`,
  'file is not a database': `is not a SQLite database. ${RESTORE}`,
});

export const storeFile = (stateDir: string): string => join(stateDir, 'heddle.db');

function explain(file: string, error: unknown): unknown {
  const fix = FIXES.find(([words]) => messageOf(error).includes(words))?.[1];
  return fix ? new StoreFault(`The store ${file} ${fix}.`, { cause: error }) : error;
}

/** Node's own SQLite, if it has one, without the warning that some versions print. */
function builtIn(): unknown {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule('node:sqlite');
  } finally {
    process.emitWarning = emitWarning;
  }
}

async function connect(file: string): Promise<DatabaseSyncInstance> {
  const sqlite = (builtIn() ?? (await import('@photostructure/sqlite'))) as {
    DatabaseSync: typeof DatabaseSync;
  };
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    // SQLite gives its other files the mode of this one.
    if (!existsSync(file)) writeFileSync(file, '', { flag: 'a', mode: 0o600 });
    return new sqlite.DatabaseSync(file);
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
    lock.exec('pragma journal_mode = memory; begin exclusive');
  } catch (error) {
    lock.close();
    if (!messageOf(error).includes(LOCKED)) throw new Refusal(messageOf(explain(file, error)));
    throw new Refusal(`Another Heddle is running on ${stateDir}. Stop it first, or give this one its own stateDir.`);
  }
  return () => lock.close();
}

export class SqliteDriver implements Driver {
  readonly dialect = 'sqlite';
  readonly isConcurrent = false;
  private readonly commits = new GroupCommit((work, durable) => this.commit(work, durable));
  private readonly statements = new Map<string, StatementSyncInstance>();
  /** There is one connection, so its users take turns. */
  private readonly inTurn = pLimit(1);
  private watcher?: NodeJS.Timeout;

  private constructor(
    private readonly db: DatabaseSyncInstance,
    private readonly file: string,
  ) {}

  static async open(file: string): Promise<SqliteDriver> {
    const db = await connect(file);
    try {
      db.exec(`${PATIENCE}; pragma journal_mode = wal; pragma synchronous = normal`);
      // What is erased is overwritten, and a log that grew in a burst shrinks again.
      db.exec('pragma secure_delete = on; pragma journal_size_limit = 16000000');
      // Savepoints need no file, and each checkpoint waits for the disk twice.
      db.exec('pragma temp_store = memory; pragma wal_autocheckpoint = 3000');
    } catch (error) {
      db.close();
      throw new Refusal(messageOf(explain(file, error)));
    }
    return new SqliteDriver(db, file);
  }

  readonly query: Query = (sql, parameters) => {
    const read = async (): ReturnType<Query> => this.execute(sql, parameters);
    return this.inTurn.activeCount > 0 ? this.inTurn(read) : read();
  };

  transaction<T>(work: (transaction: DriverTransaction) => Promise<T>, { durable }: TransactionPlan): Promise<T> {
    return this.commits.run(work, durable);
  }

  private commit<T>(work: (transaction: DriverTransaction) => Promise<T>, durable: boolean): Promise<T> {
    return this.inTurn(async () => {
      // SQLite may roll back by itself at a fault. If a caller then went on, its statements would each be committed.
      let fault: StoreFault | undefined;
      const send = (sql: string, parameters: readonly unknown[] = []): Record<string, unknown>[] => {
        if (fault) throw fault;
        try {
          return this.execute(sql, parameters);
        } catch (error) {
          if (error instanceof StoreFault) fault = error;
          throw error;
        }
      };
      if (durable) this.db.exec('pragma synchronous = full');
      try {
        send('begin immediate');
        // The other processes notice the commit itself, so there is nothing to broadcast.
        const result = await work({
          query: async (sql, parameters) => send(sql, parameters),
          send,
          lock() {},
          broadcast() {},
        });
        send('commit');
        return result;
      } catch (error) {
        this.tryTo('rollback');
        throw fault ?? error;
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
    const version = (): unknown => this.tryTo('pragma data_version')?.data_version;
    let seen = version();
    this.watcher = setInterval(() => {
      const before = seen;
      seen = version();
      if (seen !== before) listener({ kind: 'resync' });
    }, WATCH_EVERY_MS).unref();
  }

  /** Empties the write-ahead log, which holds earlier states of the store. False if another process is in the way. */
  emptyLog(): Promise<boolean> {
    return this.inTurn(async () => this.checkpoint());
  }

  close(): Promise<void> {
    clearInterval(this.watcher);
    return this.inTurn(async () => {
      // The binding for Node 20 closes only once its statements are collected, which would leave commits in the log.
      this.checkpoint();
      this.statements.clear();
      this.db.close();
    });
  }

  /** It never waits, since every writer would wait with it. */
  private checkpoint(): boolean {
    this.db.exec('pragma busy_timeout = 0');
    const result = this.tryTo('pragma wal_checkpoint(truncate)');
    this.db.exec(PATIENCE);
    return result?.busy === 0;
  }

  /** For a statement whose failure leaves nothing to do. */
  private tryTo(sql: string): Record<string, unknown> | undefined {
    try {
      return this.execute(sql)[0];
    } catch {
      return undefined;
    }
  }

  private execute(sql: string, parameters: readonly unknown[] = []): Record<string, unknown>[] {
    try {
      let statement = this.statements.get(sql);
      if (!statement) this.statements.set(sql, (statement = this.db.prepare(sql)));
      return statement.all(...parameters) as Record<string, unknown>[];
    } catch (error) {
      throw explain(this.file, error);
    }
  }
}
