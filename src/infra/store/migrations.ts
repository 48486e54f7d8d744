import { type Compilable, sql } from 'kysely';
import { Refusal } from '../../base/errors.js';
import type { Database } from './database.js';
import type { SqlRunner } from './sql.js';
import { upgradeSessions } from './upgrade-sessions.js';

interface TableShape {
  text?: string[];
  numbers?: string[];
  indexes?: string[][];
}

async function run(db: SqlRunner, statement: Compilable): Promise<void> {
  await db.query(statement.compile().sql, []);
}

/** Makes a table of JSON records. */
async function createTable(db: SqlRunner, name: string, shape: TableShape = {}): Promise<void> {
  // Searches by prefix need Postgres to sort by bytes, as SQLite does.
  const text = db.driver.dialect === 'postgres' ? sql`text collate "C"` : 'text';
  let table = db.sql.schema.createTable(name).ifNotExists();
  table = table.addColumn('key', text, (column) => column.primaryKey().notNull());
  for (const column of shape.text ?? []) table = table.addColumn(column, text);
  for (const column of shape.numbers ?? []) table = table.addColumn(column, 'double precision');
  await run(
    db,
    table.addColumn('data', 'text', (column) => column.notNull()),
  );
  for (const columns of shape.indexes ?? []) await createIndex(db, name, columns);
}

/** It leaves out the rows whose first column is null. */
function createIndex(db: SqlRunner, table: string, columns: string[]): Promise<void> {
  const index = db.sql.schema.createIndex([table, ...columns].join('_')).on(table);
  return run(db, index.columns(columns).where(sql.ref(columns[0] ?? ''), 'is not', null));
}

/** Quotation marks in a record's texts are escaped, so this finds field names alone. */
async function renameField(db: SqlRunner, table: string, from: string, to: string): Promise<void> {
  const data = sql`replace(data, ${sql.lit(`"${from}":`)}, ${sql.lit(`"${to}":`)})`;
  await run(
    db,
    db.sql
      .updateTable(table)
      .set({ data })
      .where('data', 'like', sql.lit(`%"${from}":%`)),
  );
}

/** Step n takes a store from version n to n + 1. A step that has been released never changes. */
const STEPS: ((db: SqlRunner) => Promise<void>)[] = [
  async (db) => {
    await createTable(db, 'sessions', {
      text: ['id', 'tree', 'label', 'listed', 'parent', 'awake', 'channel'],
      numbers: ['number'],
      indexes: [
        ['id'],
        ['tree', 'number'],
        ['tree', 'label', 'number'],
        ['listed', 'number'],
        ['parent', 'number'],
        ['awake'],
        ['channel'],
      ],
    });
    await createTable(db, 'runs', {
      text: ['root', 'parent', 'tree', 'guild', 'person'],
      numbers: ['created'],
      indexes: [['root', 'created'], ['parent'], ['tree'], ['guild', 'person']],
    });
    await createTable(db, 'inbox', { text: ['session'], numbers: ['seq'], indexes: [['session', 'seq']] });
    await createTable(db, 'outbox', {
      text: ['waiting', 'owed', 'failed'],
      numbers: ['rank', 'seq'],
      indexes: [['waiting', 'rank', 'seq'], ['owed'], ['failed']],
    });
    await createTable(db, 'asks', { text: ['session'], indexes: [['session']] });
    await createTable(db, 'deadlines', { numbers: ['due'], indexes: [['due']] });
    await createTable(db, 'access', { text: ['guild', 'person'], indexes: [['guild', 'person']] });
    await createTable(db, 'conversations', { numbers: ['direct'], indexes: [['direct']] });
    await createTable(db, 'schedules', { text: ['tree', 'guild', 'person'], indexes: [['tree'], ['guild', 'person']] });
    for (const name of ['notes', 'transcript', 'transcript_files', 'sent', 'usage', 'receipts']) {
      await createTable(db, name);
    }
  },
  async (db) => {
    await upgradeSessions(db);
    for (const table of ['sessions', 'runs', 'transcript_files', 'schedules'])
      await renameField(db, table, 'conversationId', 'treeId');
    await renameField(db, 'sessions', 'owed', 'unrelayed');
    await renameField(db, 'sessions', 'spoken', 'hasUserMessage');
    const usage = db.sql.schema.alterTable('usage');
    await run(db, usage.addColumn('board', 'text'));
    await run(db, usage.addColumn('tokens', 'double precision'));
    await createIndex(db, 'usage', ['board', 'tokens']);
    // SQLite finds the latest runs by their `rowid`.
    if (db.driver.dialect === 'postgres') await createIndex(db, 'runs', ['created']);
  },
];

export const STORE_VERSION = STEPS.length;

/** Brings the store up to this version in one transaction, and refuses one from a later version. */
export function migrate(database: Database): Promise<void> {
  return database.bareTransaction('everything', async (db) => {
    await createTable(db, 'settings');
    const [row] = await db.query(`select data from settings where key = 'version'`, []);
    const version = row ? Number((JSON.parse(row.data as string) as { value: string }).value) : 0;
    if (version > STORE_VERSION) {
      throw new Refusal(
        `This store has format ${version}, from a newer Heddle; this one reads up to ${STORE_VERSION}. ` +
          'Upgrade Heddle, or restore a backup made with this version. Nothing was changed.',
      );
    }
    if (version === STORE_VERSION) return;
    for (const step of STEPS.slice(version)) await step(db);
    const data = JSON.stringify({ key: 'version', value: String(STORE_VERSION) });
    await db.query(`delete from settings where key = 'version'`, []);
    await db.prepare(() => db.sql.insertInto('settings').values({ key: 'version', data }))();
  });
}
