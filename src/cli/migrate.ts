import { createHash } from 'node:crypto';
import { existsSync, renameSync } from 'node:fs';
import { Keyv } from 'keyv';
import { pino } from 'pino';
import { MARKER_SETTING, requireSharedFolder } from '../app/cluster.js';
import { Refusal } from '../base/errors.js';
import type { Config } from '../infra/config/config.js';
import { nameOf, PostgresDriver, refusalOf } from '../infra/store/postgres/driver.js';
import { lockStateDir, SqliteDriver, storeFile } from '../infra/store/sqlite/driver.js';
import { Store } from '../infra/store/store.js';

type Row = Record<string, unknown>;

const PAGE_ROWS = 100;
/** Keyv lays this table out in its own way on each database, so its entries go through Keyv. */
const BINDINGS = { table: 'bindings', namespace: 'threads' };
/** These describe a database, and are not its data. */
const OWN_SETTINGS = new Set(['version', MARKER_SETTING]);

/** Moves the SQLite store to an empty Postgres database in one commit, and returns what to tell the operator. */
export async function migrate({ stateDir }: Config, url: string): Promise<string> {
  if (!/^postgres(ql)?:\/\//.test(url) || !URL.canParse(url))
    throw new Refusal('--to takes an address such as postgres://user:password@host/database.');
  const file = storeFile(stateDir);
  if (!existsSync(file)) throw new Refusal(`There is no store at ${file}, so nothing to move. Check stateDir.`);
  const unlock = await lockStateDir(stateDir);
  try {
    const source = await Store.open(await SqliteDriver.open(file));
    const counts = await moveTo(url, source, stateDir).finally(() => source.close());
    // Left in place, it would do its live runs a second time for whoever forgot to set `database`.
    const kept = `${file}.migrated-${Date.now()}`;
    renameSync(file, kept);
    return [
      `Moved to ${nameOf(url)}, and read back the same:`,
      ...[...counts].map(([name, rows]) => `  ${name}: ${rows}`),
      `Set \`database\` to that address in the config, and start Heddle. The old store is kept as ${kept}.`,
    ].join('\n');
  } finally {
    unlock();
  }
}

async function moveTo(url: string, source: Store, stateDir: string): Promise<Map<string, number>> {
  const target = await Store.open(await PostgresDriver.open(url, pino({ level: 'silent' }), () => {}));
  try {
    const [from, to] = [await bindingsOf(source), await bindingsOf(target)];
    const tables = await source.query(`select name from sqlite_master where type = 'table' order by name`, []);
    const names = tables.map(({ name }) => name as string).filter((name) => !/^(sqlite_|bindings$)/.test(name));
    const counts = new Map<string, number>();
    // The source's transaction keeps out commands such as `heddle tasks cancel`.
    await source.transaction(() =>
      target.transaction(async () => {
        // Reading a large source takes longer than a transaction may otherwise stand still.
        await target.query('set local idle_in_transaction_session_timeout = 0', []);
        for (const name of names) {
          if ((await pagesOf(target, name).next()).done) continue;
          throw new Refusal(`${nameOf(url)} has data already, in ${name}. Give an empty database. Nothing was moved.`);
        }
        for (const name of names) {
          for await (const rows of pagesOf(source, name)) {
            const insert = target.sql.insertInto(name).values(rows).compile();
            await target.query(insert.sql, insert.parameters);
          }
          counts.set(name, await verify(name, pagesOf(source, name), pagesOf(target, name)));
        }
        for await (const [key, value] of from.iterator()) await to.set(key, value);
        counts.set(BINDINGS.table, await verify(BINDINGS.table, bindingRows(source), bindingRows(target)));
        await requireSharedFolder(target, stateDir);
        target.signal({ kind: 'resync' });
      }),
    );
    return counts;
  } catch (error) {
    throw refusalOf(url, error);
  } finally {
    await target.close();
  }
}

async function bindingsOf(store: Store): Promise<Keyv> {
  return new Keyv({ store: await store.driver.keyv(BINDINGS.table, store.query), namespace: BINDINGS.namespace });
}

/** Past Keyv, whose iterator ends quietly at a fault. Thread ids sort alike in any collation. */
async function* bindingRows(store: Store): AsyncGenerator<Row[]> {
  yield await store.query(`select key, value as data from ${BINDINGS.table} order by key`, []);
}

async function* pagesOf(store: Store, name: string): AsyncGenerator<Row[]> {
  const page = store.prepare((after: string) =>
    store.sql.selectFrom(name).selectAll().where('key', '>', after).orderBy('key').limit(PAGE_ROWS),
  );
  for (let rows = await page(''); rows.length > 0; rows = await page(rows.at(-1)?.key as string)) {
    const data = rows.filter(({ key }) => name !== 'settings' || !OWN_SETTINGS.has(key as string));
    if (data.length > 0) yield data;
  }
}

/** Returns how many records both sides have, if they are the same. */
async function verify(name: string, source: AsyncGenerator<Row[]>, target: AsyncGenerator<Row[]>): Promise<number> {
  const digest = async (pages: AsyncGenerator<Row[]>): Promise<{ rows: number; sum: string }> => {
    const hash = createHash('sha256');
    let rows = 0;
    for await (const page of pages) {
      for (const { key, data } of page) hash.update(JSON.stringify([key, data]));
      rows += page.length;
    }
    return { rows, sum: hash.digest('hex') };
  };
  const [sent, stored] = [await digest(source), await digest(target)];
  if (sent.sum === stored.sum) return sent.rows;
  throw new Refusal(
    `The copy of ${name} differs from the original (${stored.rows} records of ${sent.rows}). Nothing was moved. ` +
      'Check that the database has the encoding UTF8.',
  );
}
