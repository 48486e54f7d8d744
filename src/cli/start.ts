import { startApp } from '../app.js';
import type { Config } from '../config/config.js';

/** Runs the bot until it is told to stop, or can't go on. */
export async function start(config: Config): Promise<void> {
  const app = await startApp({ config });
  const signalled = new Promise<undefined>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => resolve(undefined));
  });
  const failure = await Promise.race([signalled, app.failed]);
  await app.stop();
  if (failure) throw failure;
}
