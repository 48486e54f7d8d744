import type { Database } from './database.js';
import type { StoredRow } from './draft.js';
import type { DailyUsage } from './records.js';
import type { Before } from './row-writer.js';
import { Table } from './table.js';
import type { BareTransaction } from './transaction.js';

type Fields = Record<string, unknown>;
type Mark = { key: string; field: string; value: number };

/** Adds the numbers in $3 to the row's, and fails if a total has then reached its limit in $4. */
const ADD = `with total as (
    insert into usage (key, data, board, tokens) values ($1, $2, $5, $6) on conflict (key) do update
    set tokens = usage.tokens + coalesce(($3::jsonb ->> 'tokens')::float8, 0), data = (
      select usage.data::jsonb || jsonb_object_agg(part.key, coalesce((usage.data::jsonb ->> part.key)::float8, 0) + part.value::float8)
      from jsonb_each_text($3::jsonb) part
    ) returning data::jsonb
  )
  select 1 / count(*) from total where not exists (
    select from jsonb_each_text($4::jsonb) mark where (total.data ->> mark.key)::float8 >= mark.value::float8
  )`;

const keyOf = ({ day, subject }: DailyUsage): string => `${day}:${subject}`;

type UsageColumns = { key: string; board: string | null; tokens: number | null };

/** A server's members are ranked on one board for each day, and its sessions on another. */
function columnsOf(usage: DailyUsage): UsageColumns {
  const [board] = /^(?:member|session):[^:]+/.exec(usage.subject) ?? [];
  return { key: keyOf(usage), board: board ? `${usage.day}:${board}` : null, tokens: board ? usage.tokens : null };
}

/**
 * Every turn on a server adds to that server's row. So where transactions run at once, a change is saved as the
 * difference from what was read, which the database adds to whatever the row holds by then.
 */
export class UsageTable extends Table<DailyUsage, UsageColumns> {
  private readonly marks = new WeakMap<BareTransaction, Mark[]>();

  constructor(db: Database) {
    super(db, 'usage', columnsOf);
  }

  readonly topOf = this.lookup((rows, board: string, limit: number) =>
    rows.where('board', '=', board).orderBy('tokens', 'desc').limit(limit),
  );

  /** Makes sure that exactly one transaction sees a total go from below this value to it or above. */
  watch(usage: DailyUsage, field: keyof DailyUsage, value: number): void {
    this.marks.set(this.tx, [...(this.marks.get(this.tx) ?? []), { key: keyOf(usage), field, value }]);
  }

  protected override write(tx: BareTransaction, row: StoredRow, before: Before): void {
    if (!tx.driver.isConcurrent || !before) return super.write(tx, row, before);
    const { columns, data } = row;
    const now = JSON.parse(data) as Fields;
    const old = before === 'absent' ? undefined : (JSON.parse(before.data) as Fields);
    const was = (field: string): number => Number(old?.[field] ?? 0);

    const added: Fields = {};
    for (const [field, value] of Object.entries(now)) {
      if (typeof value !== 'number') {
        if (old && JSON.stringify(value) !== JSON.stringify(old[field])) return super.write(tx, row, before);
        if (!old && typeof value !== 'string') return super.write(tx, row, before);
      } else if (value !== was(field)) added[field] = value - was(field);
    }
    if (Object.keys(added).length === 0) return;

    const limits: Record<string, number> = {};
    for (const { key, field, value } of this.marks.get(tx) ?? []) {
      if (key !== columns.key || value <= was(field)) continue;
      // This transaction has acted on passing the mark, which holds only if the row is still as it read it.
      if (value <= Number(now[field])) return super.write(tx, row, before);
      limits[field] = Math.min(limits[field] ?? Infinity, value);
    }
    tx.send(ADD, [columns.key, data, JSON.stringify(added), JSON.stringify(limits), columns.board, columns.tokens]);
  }
}
