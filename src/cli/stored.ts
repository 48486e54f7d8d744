import { existsSync } from 'node:fs';
import { pino } from 'pino';
import { openCore } from '../app.js';
import { systemClock } from '../config/clock.js';
import type { Config } from '../config/config.js';
import { Refusal } from '../config/errors.js';
import type { Core } from '../core.js';
import { StoreFault, storeFile } from '../store/sqlite.js';

export function requireStoreFile(stateDir: string): void {
  if (existsSync(storeFile(stateDir))) return;
  throw new Refusal(`There is no store in ${stateDir}. Start the bot once, or name its config with --config.`);
}

/** Runs `work` on the store that is there, whether a bot is running on it or not. It never makes one. */
export async function withStore<T>(config: Config, work: (core: Core) => Promise<T>): Promise<T> {
  if (!config.database) requireStoreFile(config.stateDir);
  let core: Core | undefined;
  try {
    core = await openCore(config, systemClock, pino({ level: 'silent' }));
    return await work(core);
  } catch (error) {
    // The system's own errors name the file and what is wrong with it.
    const isPlain = error instanceof StoreFault || (error instanceof Error && 'syscall' in error);
    throw isPlain ? new Refusal(error.message, { cause: error }) : error;
  } finally {
    await core?.store.close();
  }
}
