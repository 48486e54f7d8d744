import type { SelectQueryBuilder } from 'kysely';
import type { Database } from './database.js';

type Value = string | number | null;
/** The parts of a record that it is looked up by. */
export type Columns = { key: string } & Record<string, Value>;
type Select<Indexed> = SelectQueryBuilder<{ table: Indexed }, 'table', object>;

/** The rows that one transaction has read or changed. */
interface Draft<Row> {
  rows: Map<string, Row | undefined>;
  changed: Set<string>;
  /** The JSON of rows that were written early, so that a search would find them. */
  written: Map<string, string>;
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
  private write?: (...values: Value[]) => Promise<unknown>;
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
    if (draft?.rows.has(key)) return draft.rows.get(key);
    const [found] = await this.read(key);
    const row = found && (JSON.parse(found.data as string) as Row);
    draft?.rows.set(key, row);
    return row;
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
      if (draft?.changed.size) await this.save(draft, draft.changed);
      return (await search(...args)).map(({ key, data }) => {
        const row = draft?.rows.get(key as string) ?? (JSON.parse(data as string) as Row);
        draft?.rows.set(key as string, row);
        return row;
      });
    };
  }

  private change(key: string, row: Row | undefined): void {
    const draft = this.draft();
    if (!draft) throw new Error(`${this.name} was changed outside a transaction`);
    draft.rows.set(key, row);
    draft.changed.add(key);
  }

  private draft(): Draft<Row> | undefined {
    const drafts = this.db.current?.drafts;
    if (drafts && !drafts.has(this)) {
      const flush = (): Promise<void> => this.save(draft, new Set([...draft.changed, ...draft.written.keys()]));
      const draft: Draft<Row> = { rows: new Map(), changed: new Set(), written: new Map(), flush };
      drafts.set(this, draft);
    }
    return drafts?.get(this) as Draft<Row> | undefined;
  }

  private async save({ rows, changed, written }: Draft<Row>, keys: Set<string>): Promise<void> {
    for (const key of keys) {
      const row = rows.get(key);
      const data = row === undefined ? '' : JSON.stringify(row);
      if (written.get(key) === data) continue;
      written.set(key, data);
      await (row === undefined ? this.erase(key) : this.upsert({ ...this.columnsOf(row), data }));
    }
    changed.clear();
  }

  private upsert(columns: Record<string, Value>): Promise<unknown> {
    this.write ??= this.db.prepare((...values: Value[]) => {
      const names = Object.keys(columns);
      return this.db.sql
        .insertInto(this.name)
        .values(Object.fromEntries(names.map((name, i) => [name, values[i]])))
        .onConflict((conflict) =>
          conflict
            .column('key')
            .doUpdateSet((row) =>
              Object.fromEntries(names.slice(1).map((name) => [name, row.ref(`excluded.${name}`)])),
            ),
        );
    });
    return this.write(...Object.values(columns));
  }
}
