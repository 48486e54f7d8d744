import { type Compilable, sql } from 'kysely';
import type { Database } from './database.js';
import type { ColumnValue, StoredRow } from './draft.js';
import { compile, type Statement } from './sql.js';
import type { BareTransaction } from './transaction.js';

/** What a transaction knows of a row before it writes it: what it held, that there was none, or nothing. */
export type Before = StoredRow | 'absent' | undefined;

/**
 * Writes the rows of one table. Where transactions run at once, a write to a row that was read first succeeds only if
 * the row is still as it was read. So no change is ever lost, even to rows that no lock guards.
 */
export class RowWriter {
  /** By their kind and the columns that they write. */
  private readonly statements = new Map<string, Statement<ColumnValue[]>>();

  constructor(
    private readonly db: Database,
    private readonly table: string,
  ) {}

  write(tx: BareTransaction, row: StoredRow, before: Before): void {
    if (typeof before === 'object') this.update(tx, row, before);
    else this.insert(tx, row, before === 'absent');
  }

  erase(tx: BareTransaction, key: string, before: Before): void {
    const { db, table } = this;
    if (typeof before !== 'object' || !db.driver.isConcurrent) {
      return this.statement('erase', (id) => db.sql.deleteFrom(table).where('key', '=', id))(tx.send, key);
    }
    const erase = this.statement('erase if unchanged', (id, data) =>
      orConflict(db.sql.deleteFrom(table).where('key', '=', id).where('data', '=', data).returning('key')),
    );
    erase(tx.send, key, before.data);
  }

  /** Erases a row, and returns the JSON that it had. */
  async take(tx: BareTransaction, key: string): Promise<string | undefined> {
    const take = this.statement('take', (id) =>
      this.db.sql.deleteFrom(this.table).where('key', '=', id).returning('data'),
    );
    return (await take(tx.query, key))[0]?.data as string | undefined;
  }

  /** Sets only the columns that differ, since each one that is set costs a page of its index. */
  private update(tx: BareTransaction, { columns, data }: StoredRow, old: StoredRow): void {
    const { db, table } = this;
    const names = Object.keys(columns).filter((name) => columns[name] !== old.columns[name]);
    const update = this.statement(names.join(), (key, oldData, newData, ...values) => {
      const query = db.sql
        .updateTable(table)
        .set(fieldsOf(names, values, newData))
        .where('key', '=', key);
      return db.driver.isConcurrent ? orConflict(query.where('data', '=', oldData).returning('key')) : query;
    });
    update(tx.send, columns.key, old.data, data, ...names.map((name) => columns[name] ?? null));
  }

  private insert(tx: BareTransaction, { columns, data }: StoredRow, mustBeNew: boolean): void {
    const { db, table } = this;
    const insert = this.statement(mustBeNew ? 'insert new' : 'insert or replace', (newData, ...values) => {
      const fields = fieldsOf(Object.keys(columns), values, newData);
      const query = db.sql.insertInto(table).values(fields);
      if (mustBeNew && db.driver.isConcurrent) return query;
      const others = Object.keys(fields).filter((name) => name !== 'key');
      const replaced = Object.fromEntries(others.map((name) => [name, sql.ref(`excluded.${name}`)]));
      return query.onConflict((conflict) => conflict.column('key').doUpdateSet(replaced));
    });
    insert(tx.send, data, ...Object.values(columns).map((value) => value ?? null));
  }

  private statement(kind: string, build: (...values: ColumnValue[]) => Compilable): Statement<ColumnValue[]> {
    let statement = this.statements.get(kind);
    if (!statement) this.statements.set(kind, (statement = compile(build)));
    return statement;
  }
}

function fieldsOf(names: string[], values: ColumnValue[], data: ColumnValue): Record<string, unknown> {
  return { ...Object.fromEntries(names.map((name, i) => [name, values[i]])), data };
}

/** Fails in the database if the statement touches no row, so that the commit can be sent without waiting for it. */
function orConflict(query: Compilable): Compilable {
  const compiled = query.compile();
  return {
    compile: () => ({ ...compiled, sql: `with touched as (${compiled.sql}) select 1 / count(*) from touched` }),
  };
}
