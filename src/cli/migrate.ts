import { createHash } from 'node:crypto';
import { existsSync, renameSync } from 'node:fs';
import { pino } from 'pino';
import { MARKER_SETTING, requireSharedFolder } from '../app/cluster.js';
import { Refusal } from '../base/errors.js';
import type { Config } from '../infra/config/config.js';
import { BINDINGS_TABLE } from '../infra/store/binding-table.js';
import { nameOf, PostgresDriver, refusalOf } from '../infra/store/postgres/driver.js';
import type { Binding } from '../infra/store/records.js';
import type { SqlRunner } from '../infra/store/sql.js';
import { lockStateDir, SqliteDriver, storeFile } from '../infra/store/sqlite/driver.js';
import { openStore, type Store } from '../infra/store/store.js';

type Row = Record<string, unknown>;

const PAGE_ROWS = 100;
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
    const source = await openStore(await SqliteDriver.open(file));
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
  const target = await openStore(await PostgresDriver.open(url, pino({ level: 'silent' }), () => {}));
  try {
    const tables = await source.query(`select name from sqlite_master where type = 'table' order by name`, []);
    const names = tables.map(({ name }) => name as string).filter((name) => !/^(sqlite_|bindings$)/.test(name));
    const counts = new Map<string, number>();
    // Keyv lays its table out in its own way on each database, so its entries go through Keyv.
    const bindings: Binding[] = [];
    for await (const binding of source.bindings.all()) bindings.push(binding);
    // The source's transaction keeps out commands such as `heddle tasks cancel`.
    await source.transaction('shared', (from) =>
      target.transaction('everything', async (to) => {
        // Reading a large source takes longer than a transaction may otherwise stand still.
        await to.query('set local idle_in_transaction_session_timeout = 0', []);
        for (const name of names) {
          if ((await pagesOf(to, name).next()).done) continue;
          throw new Refusal(`${nameOf(url)} has data already, in ${name}. Give an empty database. Nothing was moved.`);
        }
        for (const name of names) {
          for await (const rows of pagesOf(from, name)) {
            const insert = to.sql.insertInto(name).values(rows).compile();
            await to.query(insert.sql, insert.parameters);
          }
          counts.set(name, await verify(name, pagesOf(from, name), pagesOf(to, name)));
        }
        for (const binding of bindings) await to.bindings.put(binding);
        counts.set(BINDINGS_TABLE, await verify(BINDINGS_TABLE, bindingRows(from), bindingRows(to)));
        await requireSharedFolder(to, stateDir);
        to.signal({ kind: 'resync' });
      }),
    );
    return counts;
  } catch (error) {
    throw refusalOf(url, error);
  } finally {
    await target.close();
  }
}

/** Past Keyv, whose iterator ends quietly at a fault. Thread ids sort alike in any collation. */
async function* bindingRows(db: SqlRunner): AsyncGenerator<Row[]> {
  yield await db.query(`select key, value as data from ${BINDINGS_TABLE} order by key`, []);
}

async function* pagesOf(db: SqlRunner, name: string): AsyncGenerator<Row[]> {
  const page = db.prepare((after: string) =>
    db.sql.selectFrom(name).selectAll().where('key', '>', after).orderBy('key').limit(PAGE_ROWS),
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
