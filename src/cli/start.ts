import { existsSync } from 'node:fs';
import { type AppOptions, createLog, startApp } from '../app/app.js';
import type { Config } from '../infra/config/config.js';
import { loadConfig } from '../infra/config/load.js';
import { serveHttp } from './http.js';
import { serve } from './serve.js';

/** Runs the bot until it is told to stop, or can't go on. */
export function start(config: Config, options: Omit<AppOptions, 'config'> = {}): Promise<void> {
  const log = createLog(config);
  // Naming the file makes it an error if it has gone, where the defaults would shut everybody out.
  const file = existsSync(config.file) ? config.file : undefined;
  // Libraries set variables of their own later, which are no change of the operator's.
  const env = { ...process.env };
  const readConfig = (): Config => loadConfig({ file, env, cwd: process.cwd() });
  return serve(log, async () => {
    const app = await startApp({ config, readConfig, log, ...options });
    const stopHttp = await serveHttp(config, app).catch(async (error: unknown) => {
      await app.stop(0);
      throw error;
    });
    return { failed: app.failed, stop: () => stopHttp().finally(() => app.stop()) };
  });
}
