import { accessSync, constants } from 'node:fs';
import { type Logger, pino } from 'pino';
import { openCore } from '../app.js';
import { systemClock } from '../config/clock.js';
import type { Config } from '../config/config.js';
import { messageOf, Refusal } from '../config/errors.js';
import type { Core } from '../core.js';
import { StoreFault, storeFile } from '../store/sqlite.js';
import { codeOf } from '../workspace/paths.js';

const noStoreIn = (where: string): Refusal =>
  new Refusal(`There is no store in ${where}. Start the bot once, or name its config with --config.`);

export function requireStoreFile(stateDir: string): void {
  try {
    accessSync(storeFile(stateDir), constants.R_OK);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') throw noStoreIn(stateDir);
    throw new Refusal(`Could not read the store (${messageOf(error)}). Run this as the bot's user.`);
  }
}

async function requireTables(url: string, log: Logger): Promise<void> {
  const driver = await (await import('../store/postgres.js')).PostgresDriver.open(url, log, () => {});
  const [row] = await driver.query(`select to_regclass('settings') as found`, []).finally(() => driver.close());
  if (!row?.found) throw noStoreIn('that database');
}

/** Runs `work` on the store that is there, whether a bot is running on it or not. It never makes one. */
export async function withStore<T>(config: Config, work: (core: Core) => Promise<T>): Promise<T> {
  const log = pino({ level: 'silent' });
  if (config.database) await requireTables(config.database, log);
  else requireStoreFile(config.stateDir);
  let core: Core | undefined;
  try {
    core = await openCore(config, systemClock, log);
    return await work(core);
  } catch (error) {
    // The system's own errors name the file and what is wrong with it.
    const isPlain = error instanceof StoreFault || (error instanceof Error && 'syscall' in error);
    throw isPlain ? new Refusal(error.message, { cause: error }) : error;
  } finally {
    await core?.store.close();
  }
}
