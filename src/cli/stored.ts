import { accessSync, constants } from 'node:fs';
import { type Logger, pino } from 'pino';
import { openCore } from '../app/app.js';
import type { Core } from '../app/wiring.js';
import { systemClock } from '../base/clock.js';
import { messageOf, Refusal } from '../base/errors.js';
import type { Config } from '../infra/config/config.js';
import { StoreFault } from '../infra/store/driver.js';
import { storeFile } from '../infra/store/sqlite/driver.js';
import { codeOf } from '../infra/workspace/paths.js';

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
  const driver = await (await import('../infra/store/postgres/driver.js')).PostgresDriver.open(url, log, () => {});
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
