// Walks over whole tables. Each goes a page at a time and lets other work in between, so nobody's turn waits for it.

import { setTimeout as delay, setImmediate as nextTick } from 'node:timers/promises';
import { compile } from '../../infra/store/sql.js';
import type { Store } from '../../infra/store/store.js';
import { endOf } from '../../infra/store/tables.js';

interface Stored<Row> {
  key: string;
  row: Row;
}

/** A table, or just its name. */
interface Source<Row> {
  name: string;
  get?(key: string): Promise<Row | undefined>;
}

const PAGE_ROWS = 200;

/** Leaves the write lock free for a moment, for a bot in another process. */
export const giveWay = (): Promise<void> => delay(2);

export async function* pagesOf<Row>(store: Store, table: string, prefix = ''): AsyncGenerator<Stored<Row>[]> {
  const read = store.prepare((after: string) =>
    store.sql
      .selectFrom(table)
      .select(['key', 'data'])
      .where('key', '>', after)
      .where('key', '<', endOf(prefix))
      .orderBy('key')
      .limit(PAGE_ROWS),
  );
  for (let page = await read(prefix); page.length > 0; page = await read(page.at(-1)?.key as string)) {
    yield page.map(({ key, data }) => ({ key: key as string, row: JSON.parse(data as string) as Row }));
    await nextTick();
  }
}

export async function* rowsOf<Row>(store: Store, table: Source<Row>): AsyncGenerator<Row> {
  for await (const page of pagesOf<Row>(store, table.name)) for (const { row } of page) yield row;
}

/** Deletes the rows that `isDoomed` picks, once `before` has dealt with each. */
export async function dropWhere<Row>(
  store: Store,
  table: Source<Row>,
  isDoomed: (row: Row, key: string) => unknown,
  before?: (row: Row) => Promise<unknown>,
): Promise<void> {
  const drop = compile((key: string) => store.sql.deleteFrom(table.name).where('key', '=', key));
  for await (const page of pagesOf<Row>(store, table.name)) {
    const doomed: Stored<Row>[] = [];
    for (const stored of page) if (await isDoomed(stored.row, stored.key)) doomed.push(stored);
    if (doomed.length === 0) continue;
    for (const { row } of doomed) await before?.(row);
    await store.transaction('everything', async (tx) => {
      for (const { key } of doomed) await drop(tx.query, key);
    });
    await giveWay();
  }
}

export async function dropPrefix(store: Store, table: string, prefix: string): Promise<void> {
  const page = store.sql.selectFrom(table).select('key').where('key', '>=', prefix).where('key', '<', endOf(prefix));
  const drop = compile(() => store.sql.deleteFrom(table).where('key', 'in', page.limit(PAGE_ROWS)).returning('key'));
  while ((await store.transaction('everything', (tx) => drop(tx.query))).length === PAGE_ROWS) await giveWay();
}

/** The schedules that have this value in a column. */
export async function schedulesBy(
  store: Store,
  column: 'tree' | 'guild' | 'person',
  id: string,
): Promise<{ key: string; tree: string }[]> {
  const read = store.prepare(() => store.sql.selectFrom('schedules').select(['key', 'tree']).where(column, '=', id));
  return (await read()) as { key: string; tree: string }[];
}
