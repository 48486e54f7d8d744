// Walks over whole tables. Each goes a page at a time and lets other work in between, so nobody's turn waits for it.

import { setTimeout as delay, setImmediate as nextTick } from 'node:timers/promises';
import { compile } from '../../infra/store/sql.js';
import type { Store } from '../../infra/store/store.js';
import { endOf } from '../../infra/store/tables.js';
import type { Condition } from './conditions.js';

interface Stored<Row> {
  key: string;
  row: Row;
}

/** One of the store's tables. */
interface Source<Row> {
  name: string;
  get(key: string): Promise<Row | undefined>;
}

/** Which rows of a table a walk takes. The database passes over the others, at a small part of the cost. */
interface Selection {
  /** What their keys have before a part of their own, such as `${tree}:`. */
  prefix?: string;
  where?: Condition;
}

interface Dropping<Row> {
  isDoomed?: (row: Row, key: string) => unknown;
  before?: (row: Row) => Promise<unknown>;
}

const PAGE_ROWS = 200;
/** How many rows one statement tests against a condition. */
const TESTED_ROWS = 1000;

/** Leaves the write lock free for a moment, for a bot in another process. */
export const giveWay = (): Promise<void> => delay(2);

export async function* pagesOf<Row>(
  store: Store,
  table: Source<Row>,
  { prefix, where }: Selection = {},
): AsyncGenerator<Stored<Row>[]> {
  // SQLite keeps rows in the order of their `rowid`, so the order of their keys would jump all over the file.
  const order = store.driver.dialect === 'sqlite' && !prefix ? 'rowid' : 'key';
  const rows = store.sql
    .selectFrom(table.name)
    .$if(Boolean(prefix), (all) => all.where('key', '<', endOf(prefix ?? '')));
  const endOfPage = store.prepare((after: unknown) => {
    const page = rows.select(`${order} as place`).where(order, '>', after).orderBy(order);
    const limited = page.limit(where ? TESTED_ROWS : PAGE_ROWS).as('page');
    return store.sql.selectFrom(limited).select(({ fn }) => fn.max('place').as('last'));
  });
  const read = store.prepare((after: unknown, last: unknown) => {
    const page = rows.select(['key', 'data']).where(order, '>', after).where(order, '<=', last);
    return where ? page.where(where) : page;
  });
  let after: unknown = order === 'rowid' ? 0 : (prefix ?? '');
  for (let last; (last = (await endOfPage(after))[0]?.last); after = last) {
    const found = await read(after, last);
    yield found.map(({ key, data }) => ({ key: key as string, row: JSON.parse(data as string) as Row }));
    await nextTick();
  }
}

export async function* rowsOf<Row>(store: Store, table: Source<Row>, selection?: Selection): AsyncGenerator<Row> {
  for await (const page of pagesOf(store, table, selection)) for (const { row } of page) yield row;
}

/** Deletes those of the selected rows that `isDoomed` picks, once `before` has dealt with each. */
export async function dropRows<Row>(
  store: Store,
  table: Source<Row>,
  { isDoomed = () => true, before, ...selection }: Selection & Dropping<Row>,
): Promise<void> {
  const drop = compile((key: string) => store.sql.deleteFrom(table.name).where('key', '=', key));
  for await (const page of pagesOf(store, table, selection)) {
    const doomed = page.filter(({ row, key }) => isDoomed(row, key));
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
