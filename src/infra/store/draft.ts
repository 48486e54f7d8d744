import type { Before } from './row-writer.js';
import type { RowOwner } from './scope.js';
import type { BareTransaction, PendingWrites, WrittenOwner } from './transaction.js';

export type ColumnValue = string | number | null;
/** The parts of a record that it is looked up by. */
export type Columns = { key: string } & Record<string, ColumnValue>;

/** A row as the database holds it: a record as JSON, beside its columns. */
export interface StoredRow {
  columns: Columns;
  data: string;
}

/** How a table's rows are stored. */
export interface RowFormat<Row> {
  name: string;
  columnsOf(row: Row): Columns;
  ownerOf?(row: Row): RowOwner;
  write(tx: BareTransaction, row: StoredRow, before: Before): void;
  erase(tx: BareTransaction, key: string, before: Before): void;
  /** Erases a row that has not been read, and returns its JSON if it was there. */
  take(tx: BareTransaction, key: string): Promise<string | undefined>;
}

interface DraftRow<Row> {
  key: string;
  /** Absent once it is deleted. */
  row: Row | undefined;
  /** What the database holds for it, as far as this transaction knows. */
  stored: Before;
}

function hasColumns(stored: StoredRow, columns: Columns): boolean {
  for (const name in columns) if (columns[name] !== stored.columns[name]) return false;
  return true;
}

/**
 * The rows of one table that a transaction has read or added. Each is one object however it was read, so two parts
 * that change it never undo each other. Changes are found by comparing it with what the database holds.
 */
export class Draft<Row> implements PendingWrites {
  readonly name: string;
  readonly rows = new Map<string, DraftRow<Row>>();
  private readonly owners: WrittenOwner[] = [];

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
    this.rows.set(key, { key, row, stored: { columns: this.format.columnsOf(row), data } });
    return row;
  }

  noteAbsent(key: string): void {
    if (!this.rows.has(key)) this.rows.set(key, { key, row: undefined, stored: 'absent' });
  }

  /** With no row, deletes it. */
  replace(key: string, row: Row | undefined): void {
    this.tx.requireOpen();
    this.rows.set(key, { key, row, stored: this.rows.get(key)?.stored });
  }

  /** Writes the rows whose columns have changed. The other edits can wait, since a search returns these objects. */
  saveColumns(): void {
    for (const entry of this.rows.values()) {
      const { row, stored } = entry;
      if (!row || typeof stored !== 'object' || !hasColumns(stored, this.format.columnsOf(row))) this.saveRow(entry);
    }
  }

  save(): WrittenOwner[] {
    for (const entry of this.rows.values()) this.saveRow(entry);
    return this.owners;
  }

  freeze(): void {
    for (const { row } of this.rows.values()) Object.freeze(row);
  }

  private saveRow(entry: DraftRow<Row>): void {
    const { tx, format } = this;
    const { row, stored } = entry;
    if (!row) return this.eraseRow(entry);
    const data = JSON.stringify(row);
    if (typeof stored === 'object' && data === stored.data) return;
    entry.stored = { columns: format.columnsOf(row), data };
    if (format.ownerOf) this.owners.push(format.ownerOf(row));
    format.write(tx, entry.stored, stored);
  }

  private eraseRow(entry: DraftRow<Row>): void {
    const { tx, format } = this;
    const { key, stored } = entry;
    if (stored === 'absent') return;
    entry.stored = 'absent';
    if (stored || !format.ownerOf) {
      const owner = this.ownerIn(stored?.data);
      if (owner) this.owners.push(owner);
      return format.erase(tx, key, stored);
    }
    const owner = format.take(tx, key).then((data) => this.ownerIn(data));
    // The commit awaits it, unless the transaction fails first.
    owner.catch(() => {});
    this.owners.push(owner);
  }

  private ownerIn(data: string | undefined): RowOwner | undefined {
    return data === undefined ? undefined : this.format.ownerOf?.(JSON.parse(data) as Row);
  }
}
