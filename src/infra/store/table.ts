import type { SelectQueryBuilder } from 'kysely';
import type { Database } from './database.js';
import { type Columns, type ColumnValue, Draft, type RowFormat, type StoredRow } from './draft.js';
import type { Query } from './driver.js';
import { type Before, RowWriter } from './row-writer.js';
import type { RowOwner } from './scope.js';
import { compile, type Statement } from './sql.js';
import type { BareTransaction } from './transaction.js';

type Select<Indexed> = SelectQueryBuilder<{ table: Indexed }, 'table', object>;

const PAGE_ROWS = 500;

/**
 * Records stored as JSON, beside the columns that find them. The store's own table only reads. A transaction has a
 * view of it, made by `within`, whose records are saved when they change.
 */
export class Table<Row, Indexed extends Columns = { key: string }> {
  private readonly format: RowFormat<Row>;
  private readonly read: Statement<[key: string]>;
  private readonly writer: RowWriter;
  private readonly pageAfter: (key: string) => Promise<Row[]>;
  /** Both are set in a transaction's view alone. */
  private transaction?: BareTransaction;
  private draft?: Draft<Row>;

  /** Without `ownerOf`, the rows are shared: a transaction of any scope may write them. */
  constructor(
    private readonly db: Database,
    readonly name: string,
    columnsOf: (row: Row) => Indexed,
    ownerOf?: (row: Row) => RowOwner,
  ) {
    this.writer = new RowWriter(db, name);
    this.format = {
      name,
      columnsOf,
      ownerOf,
      write: (tx, row, before) => this.write(tx, row, before),
      erase: (tx, key, before) => this.writer.erase(tx, key, before),
      take: (tx, key) => this.writer.take(tx, key),
    };
    this.read = compile((key) => db.sql.selectFrom(name).select('data').where('key', '=', key));
    this.pageAfter = this.lookup((rows, key: string) =>
      (rows as unknown as Select<Columns>).where('key', '>', key).orderBy('key').limit(PAGE_ROWS),
    );
  }

  /** This table as a transaction sees it. The view shares the compiled statements. */
  within(tx: BareTransaction): this {
    const view = Object.create(this) as this;
    view.transaction = tx;
    return view;
  }

  async get(key: string): Promise<Row | undefined> {
    const known = this.draft?.rows.get(key);
    if (known) return known.row;
    const [found] = await this.read(this.query, key);
    if (!found && this.transaction) this.ownDraft().noteAbsent(key);
    return found && this.recordOf(key, found.data as string);
  }

  /** Adds a record, or replaces the one with its key. One that was read through the transaction needs no `put`. */
  put(row: Row): void {
    this.ownDraft().replace(this.format.columnsOf(row).key, row);
  }

  delete(key: string): void {
    this.ownDraft().replace(key, undefined);
  }

  /** Every record, a page at a time. For maintenance, never for serving people. */
  async *all(): AsyncGenerator<Row> {
    for (let page = await this.pageAfter(''); page.length > 0; ) {
      yield* page;
      page = await this.pageAfter(this.format.columnsOf(page.at(-1) as Row).key);
    }
  }

  protected get tx(): BareTransaction {
    if (!this.transaction) throw new Error(`${this.name} can be changed only through a transaction.`);
    return this.transaction;
  }

  protected write(tx: BareTransaction, row: StoredRow, before: Before): void {
    this.writer.write(tx, row, before);
  }

  /**
   * Defines a search, as a method. It should be one that an index answers. Mark one `exclusive` if it counts towards a
   * cap that spans trees: transactions that make the same search then take turns.
   */
  protected lookup<Args extends ColumnValue[]>(
    narrow: (rows: Select<Indexed>, ...args: Args) => Select<Indexed> | Select<Columns>,
    { exclusive = false } = {},
  ): (...args: Args) => Promise<Row[]> {
    const search = this.search((rows) => rows.select(['key', 'data']), narrow, exclusive);
    return async function (this: Table<Row, Indexed>, ...args) {
      const found = await search.call(this, ...args);
      return found.map(({ key, data }) => this.recordOf(key as string, data as string));
    };
  }

  /** Defines a count, as `lookup` defines a search. It reads no record. */
  protected counter<Args extends ColumnValue[]>(
    narrow: (rows: Select<Indexed>, ...args: Args) => Select<Indexed>,
    { exclusive = false } = {},
  ): (...args: Args) => Promise<number> {
    const search = this.search((rows) => rows.select(({ fn }) => fn.countAll().as('count')), narrow, exclusive);
    return async function (this: Table<Row, Indexed>, ...args) {
      return Number((await search.call(this, ...args))[0]?.count);
    };
  }

  private search<Args extends ColumnValue[]>(
    select: (rows: Select<Columns & { data: string }>) => unknown,
    narrow: (rows: Select<Indexed>, ...args: Args) => Select<Indexed> | Select<Columns>,
    exclusive: boolean,
  ): (this: Table<Row, Indexed>, ...args: Args) => ReturnType<Query> {
    const statement = compile((...args: Args) =>
      narrow(select(this.db.sql.selectFrom(this.name) as never) as Select<Indexed>, ...args),
    );
    return function (...args) {
      if (exclusive) this.transaction?.lock([this.name, ...args].join(' '));
      this.draft?.saveColumns();
      return statement(this.query, ...args);
    };
  }

  private get query(): Query {
    return (this.transaction ?? this.db).query;
  }

  private ownDraft(): Draft<Row> {
    return (this.draft ??= new Draft(this.tx, this.format));
  }

  private recordOf(key: string, data: string): Row {
    return this.transaction ? this.ownDraft().adopt(key, data) : this.db.readOnly(JSON.parse(data) as Row);
  }
}
