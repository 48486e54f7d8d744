import type { Logger } from 'pino';

const SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;

interface Service {
  /** Resolves if it can't go on. */
  failed?: Promise<Error>;
  stop(): Promise<void>;
}

/** Resolves with the first signal that asks the process to end. Under npm, one Ctrl-C can arrive twice. */
export function signalled(): Promise<(typeof SIGNALS)[number]> {
  return new Promise((resolve) => {
    for (const signal of SIGNALS) process.on(signal, () => resolve(signal));
  });
}

/** Node would print what nobody caught as it is, with any key that it holds. Resolves when it is unsafe to go on. */
export function crashed(log: Logger): Promise<void> {
  process.on('unhandledRejection', (err) => log.error({ err }, 'unhandled rejection'));
  return new Promise((resolve) => {
    process.on('uncaughtException', (err) => {
      log.fatal({ err }, 'uncaught exception');
      process.exitCode = 1;
      resolve();
    });
  });
}

/** Runs a service until the process is told to end, or it can't go on. */
export async function serve(log: Logger, open: () => Promise<Service>): Promise<void> {
  const ended = Promise.race([signalled(), crashed(log)]).then(() => undefined);
  // No turn runs during start-up, and the store is safe at any instant, so a slow login need not be waited for.
  const service = await Promise.race([ended, open()]);
  if (!service) return;
  const failure = await Promise.race([ended, service.failed ?? ended]);
  await service.stop();
  if (failure) throw failure;
}
