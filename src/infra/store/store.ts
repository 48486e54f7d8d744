import type { Logger } from 'pino';
import { messageOf, Refusal } from '../../base/errors.js';
import { type BindingStore, openBindings } from './binding-table.js';
import { Database, type TransactionOptions } from './database.js';
import type { Driver } from './driver.js';
import { migrate } from './migrations.js';
import type { Sent } from './posts.js';
import type { Note, Receipt, Setting, TranscriptFile } from './records.js';
import { ScheduleTable } from './schedule-table.js';
import { covers, OutOfScope, type TransactionScope } from './scope.js';
import type { SqlRunner } from './sql.js';
import { Table } from './table.js';
import {
  AccessTable,
  AskTable,
  ConversationTable,
  DeadlineTable,
  InboxTable,
  OutboxTable,
  RunTable,
  SessionTable,
  TranscriptTable,
} from './tables.js';
import type { BareTransaction } from './transaction.js';
import { UsageTable } from './usage-table.js';

/** Everything that Heddle remembers. */
// oxlint-disable-next-line typescript/explicit-function-return-type -- the type is this list of tables
function tablesOf(db: Database, bindings: BindingStore) {
  return {
    conversations: new ConversationTable(db),
    sessions: new SessionTable(db),
    runs: new RunTable(db),
    inbox: new InboxTable(db),
    transcript: new TranscriptTable(db),
    transcriptFiles: new Table<TranscriptFile>(
      db,
      'transcript_files',
      ({ sessionId }) => ({ key: sessionId }),
      (file) => ({ tree: file.treeId }),
    ),
    asks: new AskTable(db),
    schedules: new ScheduleTable(db),
    notes: new Table<Note>(
      db,
      'notes',
      ({ key }) => ({ key }),
      ({ key }) => ({ tree: key.slice(0, key.indexOf(':')) }),
    ),
    outbox: new OutboxTable(db),
    sent: new Table<Sent>(
      db,
      'sent',
      ({ messageId }) => ({ key: messageId }),
      (sent) => ({ outbox: sent.conversationId }),
    ),
    bindings,
    deadlines: new DeadlineTable(db),
    access: new AccessTable(db),
    usage: new UsageTable(db),
    receipts: new Table<Receipt>(db, 'receipts', ({ key }) => ({ key })),
    settings: new Table<Setting>(db, 'settings', ({ key }) => ({ key })),
  };
}

type Tables = ReturnType<typeof tablesOf>;
type WritingMethod = 'put' | 'delete' | 'set' | 'clear' | 'ensure' | 'watch' | 'within';
type WritableTables = { [Name in keyof Tables]: ReturnType<Tables[Name]['within']> };

/**
 * The only way to write. A record that is read through it is saved when it changes, and its searches see its edits.
 * It may run more than once, so await only `tx` in it, and leave any other effect to `afterCommit`.
 */
export type Transaction = WritableTables &
  SqlRunner &
  Pick<BareTransaction, 'include' | 'lock' | 'send' | 'afterCommit' | 'signal' | 'signalNow'>;

/** The store or a transaction, for a function that only reads and is called with either. */
export type StoreReader = SqlRunner & { [Name in keyof Tables]: Omit<Tables[Name], WritingMethod | 'all'> };

export type TransactionWork<T> = (tx: Transaction) => Promise<T> | T;

/** Reads what is committed, as records that must not be edited, and starts transactions. Never use it inside one. */
export type Store = { [Name in keyof Tables]: Omit<Tables[Name], WritingMethod> } & SqlRunner &
  Pick<Database, 'signal' | 'listen' | 'close'> & {
    /** Commits all of `work` or none of it. */
    transaction<T>(scope: TransactionScope, work: TransactionWork<T>, options?: TransactionOptions): Promise<T>;
  };

export interface StoreOptions {
  /** Hears of transactions that named too narrow a scope. */
  log?: Logger;
  /** For tests: see `Database`. */
  strictTransactions?: boolean;
}

/** Saves a transaction's changes, and refuses any that lie outside its scope. */
async function saveWithinScope(tx: BareTransaction & WritableTables): Promise<void> {
  for (const rows of tx.pending) {
    for (const written of rows.save()) {
      const named = written instanceof Promise ? await written : written;
      if (!named || tx.scopes.includes('everything')) continue;
      const session = 'session' in named ? await tx.sessions.get(named.session) : undefined;
      const owner = 'session' in named ? session && { tree: session.treeId } : named;
      if (!owner || tx.scopes.some((scope) => covers(scope, owner))) continue;
      throw new OutOfScope(`${rows.name} of ${JSON.stringify(owner)} is outside ${JSON.stringify(tx.scopes)}`);
    }
  }
}

function storeOver(db: Database, tables: Tables, log: Logger | undefined): Store {
  const entries = Object.entries(tables);
  const transaction: Store['transaction'] = async (scope, work, options) => {
    const withTables = async (bare: BareTransaction): Promise<Awaited<ReturnType<typeof work>>> => {
      const tx = bare as BareTransaction & WritableTables & Record<string, unknown>;
      for (const [name, table] of entries) tx[name] = table.within(bare);
      const result = await work(tx);
      await saveWithinScope(tx);
      return result;
    };
    try {
      return await db.bareTransaction(scope, withTables, options);
    } catch (error) {
      if (!(error instanceof OutOfScope)) throw error;
      // The fault is ours, and must not cost anybody what they asked for.
      log?.error(
        { err: error, work: String(work) },
        'a transaction left its scope; running it again with the whole store',
      );
      return db.bareTransaction('everything', withTables, options);
    }
  };
  return Object.assign(db, tables, { transaction });
}

/** Brings the database up to this version's format. */
export async function openStore(driver: Driver, { log, strictTransactions }: StoreOptions = {}): Promise<Store> {
  try {
    const db = new Database(driver, strictTransactions);
    await migrate(db);
    return storeOver(db, tablesOf(db, await openBindings(db)), log);
  } catch (error) {
    await driver.close();
    throw error instanceof Refusal ? error : new Refusal(messageOf(error), { cause: error });
  }
}
