import type { SelectQueryBuilder } from 'kysely';
import type { Database } from './database.js';

type Value = string | number | null;
/** The parts of a record that it is looked up by. */
type Columns = { key: string } & Record<string, Value>;
type Select<Indexed> = SelectQueryBuilder<{ table: Indexed }, 'table', object>;

/** A row as one transaction has it. */
interface Held<Row> {
  row: Row | undefined;
  /** What the database holds for it, where this transaction knows: its JSON and its columns. */
  stored?: Columns & { data: string };
}

/** The rows that one transaction has read or changed. */
interface Draft<Row> {
  held: Map<string, Held<Row>>;
  /** Changed since the table was last searched, and changed at all. */
  unsearched: Set<string>;
  changed: Set<string>;
  flush(): Promise<void>;
}

const PAGE_ROWS = 500;

/**
 * Records stored as JSON, beside the columns that find them. Within a transaction a record is one object however it
 * was read, so two parts that change it never undo each other, and it is written once.
 */
export class Table<Row, Indexed extends Columns = { key: string }> {
  private readonly read: (key: string) => Promise<Record<string, unknown>[]>;
  private readonly erase: (key: string) => Promise<unknown>;
  /** By the columns that they write. */
  private readonly writers = new Map<string, (...values: Value[]) => Promise<unknown>>();
  private readonly pageAfter: (key: string) => Promise<Row[]>;

  constructor(
    protected readonly db: Database,
    readonly name: string,
    private readonly columnsOf: (row: Row) => Indexed,
  ) {
    this.read = db.prepare((key) => db.sql.selectFrom(name).select('data').where('key', '=', key));
    this.erase = db.prepare((key) => db.sql.deleteFrom(name).where('key', '=', key));
    this.pageAfter = this.lookup((rows, key: string) =>
      (rows as unknown as Select<Columns>).where('key', '>', key).orderBy('key').limit(PAGE_ROWS),
    );
  }

  async get(key: string): Promise<Row | undefined> {
    const draft = this.draft();
    const held = draft?.held.get(key);
    if (held) return held.row;
    const [found] = await this.read(key);
    return found && this.hold(draft, key, found.data as string);
  }

  /** Needs a transaction. Later changes to the same object in that transaction are saved too. */
  put(row: Row): void {
    this.change(this.columnsOf(row).key, row);
  }

  delete(key: string): void {
    this.change(key, undefined);
  }

  /** Every record, a page at a time. For maintenance, never for serving people. */
  async *all(): AsyncGenerator<Row> {
    for (let page = await this.pageAfter(''); page.length > 0; ) {
      yield* page;
      page = await this.pageAfter(this.columnsOf(page.at(-1) as Row).key);
    }
  }

  /** Defines a search. It should be one that an index answers. */
  protected lookup<Args extends Value[]>(
    narrow: (rows: Select<Indexed>, ...args: Args) => Select<Indexed> | Select<Columns>,
  ): (...args: Args) => Promise<Row[]> {
    const search = this.db.prepare((...args: Args) =>
      narrow(this.db.sql.selectFrom(this.name).select(['key', 'data']) as unknown as Select<Indexed>, ...args),
    );
    return async (...args) => {
      const draft = this.draft();
      if (draft?.unsearched.size) await this.save(draft, draft.unsearched);
      return (await search(...args)).map(({ key, data }) => this.hold(draft, key as string, data as string));
    };
  }

  private hold(draft: Draft<Row> | undefined, key: string, data: string): Row {
    const known = draft?.held.get(key)?.row;
    if (known) return known;
    const row = JSON.parse(data) as Row;
    draft?.held.set(key, { row, stored: Object.assign(this.columnsOf(row), { data }) });
    return row;
  }

  private change(key: string, row: Row | undefined): void {
    const draft = this.draft();
    if (!draft) throw new Error(`${this.name} was changed outside a transaction`);
    draft.held.set(key, { row, stored: draft.held.get(key)?.stored });
    draft.unsearched.add(key);
    draft.changed.add(key);
  }

  private draft(): Draft<Row> | undefined {
    const drafts = this.db.current?.drafts;
    if (drafts && !drafts.has(this)) {
      const flush = (): Promise<void> => this.save(draft, draft.changed);
      const draft: Draft<Row> = { held: new Map(), unsearched: new Set(), changed: new Set(), flush };
      drafts.set(this, draft);
    }
    return drafts?.get(this) as Draft<Row> | undefined;
  }

  private async save(draft: Draft<Row>, keys: Set<string>): Promise<void> {
    for (const key of keys) {
      const held = draft.held.get(key) as Held<Row>;
      const { row, stored } = held;
      held.stored = row && Object.assign(this.columnsOf(row), { data: JSON.stringify(row) });
      if (!held.stored) {
        draft.changed.delete(key);
        await this.erase(key);
      } else if (held.stored.data !== stored?.data) await this.write(held.stored, stored);
    }
    draft.unsearched.clear();
  }

  /** Sets only the columns that differ, since each one that is set costs a page of its index. */
  private write(columns: Columns, old: Columns | undefined): Promise<unknown> {
    const names = Object.keys(columns).filter((name) => name !== 'key' && (!old || columns[name] !== old[name]));
    const shape = old ? names.join() : '';
    let writer = this.writers.get(shape);
    if (!writer) {
      const { db, name: table } = this;
      writer = db.prepare((key: Value, ...values: Value[]) => {
        const fields = Object.fromEntries(names.map((name, i) => [name, values[i]]));
        if (old) return db.sql.updateTable(table).set(fields).where('key', '=', key);
        const insert = db.sql.insertInto(table).values({ key, ...fields });
        return insert.onConflict((conflict) =>
          conflict
            .column('key')
            .doUpdateSet((row) => Object.fromEntries(names.map((name) => [name, row.ref(`excluded.${name}`)]))),
        );
      });
      this.writers.set(shape, writer);
    }
    return writer(columns.key, ...names.map((name) => columns[name] ?? null));
  }
}
