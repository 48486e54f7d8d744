import type { Before } from './row-writer.js';
import type { RowOwner } from './scope.js';
import type { BareTransaction, PendingWrites } from './transaction.js';

export type ColumnValue = string | number | null;
/** The parts of a record that it is looked up by. */
export type Columns = { key: string } & Record<string, ColumnValue>;
export type StoredColumns = Columns & { data: string };

/** How a table's rows are stored. */
export interface RowFormat<Row> {
  name: string;
  columnsOf(row: Row): Columns;
  ownerOf?(row: Row): RowOwner;
  write(tx: BareTransaction, columns: StoredColumns, before: Before): Promise<unknown>;
  /** Returns the JSON that the row had, if it was there and has an owner. */
  erase(tx: BareTransaction, key: string, before: Before): Promise<string | undefined>;
}

interface DraftRow<Row> {
  /** Absent once it is deleted. */
  row?: Row;
  /** What the database holds for it, as far as this transaction knows. */
  stored: Before;
}

function hasColumns(stored: StoredColumns, columns: Columns): boolean {
  for (const name in columns) if (columns[name] !== stored[name]) return false;
  return true;
}

/**
 * The rows of one table that a transaction has read or added. Each is one object however it was read, so two parts
 * that change it never undo each other. Changes are found by comparing it with what the database holds.
 */
export class Draft<Row> implements PendingWrites {
  readonly name: string;
  readonly rows = new Map<string, DraftRow<Row>>();
  private readonly owners: RowOwner[] = [];

  constructor(
    private readonly tx: BareTransaction,
    private readonly format: RowFormat<Row>,
  ) {
    this.name = format.name;
    tx.pending.push(this);
  }

  /** The transaction's own object for a row that the database has returned. */
  adopt(key: string, data: string): Row {
    const known = this.rows.get(key)?.row;
    if (known) return known;
    const row = JSON.parse(data) as Row;
    this.rows.set(key, { row, stored: Object.assign(this.format.columnsOf(row), { data }) });
    return row;
  }

  noteAbsent(key: string): void {
    if (!this.rows.has(key)) this.rows.set(key, { stored: 'absent' });
  }

  /** With no row, deletes it. */
  replace(key: string, row: Row | undefined): void {
    this.tx.requireOpen();
    this.rows.set(key, { row, stored: this.rows.get(key)?.stored });
  }

  /** Writes the rows whose columns have changed. The other edits can wait, since a search returns these objects. */
  async saveColumns(): Promise<void> {
    for (const [key, entry] of this.rows) {
      const { row, stored } = entry;
      const isCurrent = row
        ? typeof stored === 'object' && hasColumns(stored, this.format.columnsOf(row))
        : stored === 'absent';
      if (!isCurrent) await this.saveRow(key, entry);
    }
  }

  async save(): Promise<RowOwner[]> {
    for (const [key, entry] of this.rows) if (entry.row || entry.stored !== 'absent') await this.saveRow(key, entry);
    return this.owners;
  }

  freeze(): void {
    for (const { row } of this.rows.values()) Object.freeze(row);
  }

  private async saveRow(key: string, entry: DraftRow<Row>): Promise<void> {
    const { tx, format, owners } = this;
    const { row, stored } = entry;
    if (!row) {
      entry.stored = 'absent';
      const data = await format.erase(tx, key, stored);
      if (data && format.ownerOf) owners.push(format.ownerOf(JSON.parse(data) as Row));
      return;
    }
    const data = JSON.stringify(row);
    if (typeof stored === 'object' && data === stored.data) return;
    entry.stored = Object.assign(format.columnsOf(row), { data });
    if (format.ownerOf) owners.push(format.ownerOf(row));
    await format.write(tx, entry.stored, stored);
  }
}
