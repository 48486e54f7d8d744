import { type AppOptions, createLog, startApp } from '../app.js';
import type { Config } from '../config/config.js';
import { serve } from './serve.js';

/** Runs the bot until it is told to stop, or can't go on. */
export function start(config: Config, options: Omit<AppOptions, 'config'> = {}): Promise<void> {
  const log = createLog(config);
  return serve(log, () => startApp({ config, log, ...options }));
}
