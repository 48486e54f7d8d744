import { type Clock, sleep } from './clock.js';

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 15_000;

/** How long to wait after the last of so many failures in a row. */
export function backoffMs(failures: number, longestMs = LONGEST_WAIT_MS): number {
  return Math.min(FIRST_WAIT_MS * 2 ** (failures - 1), longestMs);
}

export interface RetryOptions {
  clock: Clock;
  signal: AbortSignal;
  longestWaitMs?: number;
}

/** Tries `work` until it succeeds or the signal aborts. `onFault` hears of each failure, and throws to give up. */
export async function retry<T>(
  { clock, signal, longestWaitMs }: RetryOptions,
  work: (failures: number) => Promise<T>,
  onFault: (error: unknown, failures: number) => Promise<void> | void,
): Promise<T> {
  for (let failures = 0; ; ) {
    signal.throwIfAborted();
    try {
      return await work(failures);
    } catch (error) {
      signal.throwIfAborted();
      await onFault(error, ++failures);
      await sleep(clock, backoffMs(failures, longestWaitMs), signal);
    }
  }
}
