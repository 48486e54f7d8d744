import { type Compilable, sql } from 'kysely';
import type { Database } from './database.js';
import type { ColumnValue, StoredColumns } from './draft.js';
import { compile, type Statement } from './sql.js';
import type { BareTransaction } from './transaction.js';

/** What a transaction knows of a row before it writes it: what it held, that there was none, or nothing. */
export type Before = StoredColumns | 'absent' | undefined;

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

  write(tx: BareTransaction, columns: StoredColumns, before: Before): Promise<unknown> {
    return typeof before === 'object'
      ? this.update(tx, columns, before)
      : this.insert(tx, columns, before === 'absent');
  }

  /** With `wantsData`, returns the JSON that the row had. */
  async erase(tx: BareTransaction, key: string, before: Before, wantsData: boolean): Promise<string | undefined> {
    const { db, table } = this;

    if (before === 'absent') return undefined;
    if (before) {
      const erase = this.statement('erase', (id, data) => {
        const query = db.sql.deleteFrom(table).where('key', '=', id);
        return db.driver.isConcurrent ? this.orConflict(query.where('data', '=', data).returning('key')) : query;
      });
      await erase(tx.send, key, before.data);
      return before.data;
    }
    const erase = this.statement('erase unread', (id) =>
      db.sql.deleteFrom(table).where('key', '=', id).returning('data'),
    );
    return (await erase(wantsData ? tx.query : tx.send, key))[0]?.data as string | undefined;
  }

  /** Sets only the columns that differ, since each one that is set costs a page of its index. */
  private update(tx: BareTransaction, columns: StoredColumns, old: StoredColumns): Promise<unknown> {
    const { db, table } = this;
    const names = Object.keys(columns).filter((name) => name !== 'key' && columns[name] !== old[name]);
    const update = this.statement(names.join(), (key, data, ...values) => {
      const query = db.sql.updateTable(table).set(fieldsOf(names, values)).where('key', '=', key);
      return db.driver.isConcurrent ? this.orConflict(query.where('data', '=', data).returning('key')) : query;
    });
    return update(tx.send, columns.key, old.data, ...names.map((name) => columns[name] ?? null));
  }

  private insert(tx: BareTransaction, columns: StoredColumns, mustBeNew: boolean): Promise<unknown> {
    const { db, table } = this;
    const names = Object.keys(columns);
    const insert = this.statement(mustBeNew ? 'insert new' : 'insert or replace', (...values) => {
      const query = db.sql.insertInto(table).values(fieldsOf(names, values));
      if (mustBeNew && db.driver.isConcurrent) return query;
      const others = names.filter((name) => name !== 'key');
      const replaced = Object.fromEntries(others.map((name) => [name, sql.ref(`excluded.${name}`)]));
      return query.onConflict((conflict) => conflict.column('key').doUpdateSet(replaced));
    });
    return insert(tx.send, ...names.map((name) => columns[name] ?? null));
  }

  /** Fails in the database if the statement touches no row, so that the commit can be sent without waiting for it. */
  private orConflict(query: Compilable): Compilable {
    const compiled = query.compile();
    return {
      compile: () => ({ ...compiled, sql: `with touched as (${compiled.sql}) select 1 / count(*) from touched` }),
    };
  }

  private statement(kind: string, build: (...values: ColumnValue[]) => Compilable): Statement<ColumnValue[]> {
    const statement = this.statements.get(kind) ?? compile(build);
    this.statements.set(kind, statement);
    return statement;
  }
}

const fieldsOf = (names: string[], values: ColumnValue[]): Record<string, unknown> =>
  Object.fromEntries(names.map((name, i) => [name, values[i]]));
