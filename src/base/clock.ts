import { Refusal } from './errors.js';

/** The only source of time for stored deadlines and long waits. */
export interface Clock {
  now(): number;
  /** Calls `callback` once after `delayMs`. Returns a function that cancels it. */
  after(delayMs: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
};

/**
 * The ms left of a wait that ends at `endsAt` and is never longer than `longestMs`. An end that is further off than
 * that was noted before the clock was set back, so the wait counts as over.
 */
export function msLeft(clock: Clock, endsAt: number, longestMs: number): number {
  const leftMs = endsAt - clock.now();
  return leftMs > 0 && leftMs <= longestMs ? leftMs : 0;
}

/** Waits, or rejects with the signal's reason. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return unlessAborted(signal, (resolve) => clock.after(delayMs, () => resolve(undefined)));
}

/** Waits for work that the signal does not stop, or rejects with the signal's reason and lets the work go on. */
export function abortable<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  return unlessAborted(signal, (resolve, reject) => void work().then(resolve, reject));
}

/** Waits for whatever `begin` starts, or rejects with the signal's reason. What `begin` returns undoes it. */
export async function unlessAborted<T>(
  signal: AbortSignal | undefined,
  begin: (resolve: (value: T) => void, reject: (error: unknown) => void) => (() => void) | void,
): Promise<T> {
  signal?.throwIfAborted();
  let release = (): void => {};
  try {
    return await new Promise<T>((resolve, reject) => {
      const abort = (): void => reject(signal?.reason);
      signal?.addEventListener('abort', abort);
      const undo = begin(resolve, reject);
      release = () => {
        undo?.();
        signal?.removeEventListener('abort', abort);
      };
    });
  } finally {
    release();
  }
}

/** Runs `work` with a signal that aborts with `signal`, or after `limitMs` with a `Refusal` that says `late`. */
export async function withinTime<T>(
  limit: { clock: Clock; limitMs: number; late: string; signal: AbortSignal },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  limit.signal.throwIfAborted();
  const controller = new AbortController();
  const stop = (): void => controller.abort(limit.signal.reason);
  limit.signal.addEventListener('abort', stop);
  const cancel = limit.clock.after(limit.limitMs, () => controller.abort(new Refusal(limit.late)));
  try {
    return await work(controller.signal);
  } catch (error) {
    // Libraries wrap an abort in errors of their own, which hide the reason.
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    cancel();
    limit.signal.removeEventListener('abort', stop);
  }
}
