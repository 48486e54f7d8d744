import pLimit, { type LimitFunction } from 'p-limit';

/** Runs the work of each key in order, and that of different keys at once. A key with no work takes no memory. */
export class KeyedQueues<Key> {
  private readonly queues = new Map<Key, LimitFunction>();

  run<T>(key: Key, work: () => Promise<T>): Promise<T> {
    const inTurn = this.queues.get(key) ?? pLimit(1);
    this.queues.set(key, inTurn);
    return inTurn(() =>
      work().finally(() => {
        if (inTurn.pendingCount === 0) this.queues.delete(key);
      }),
    );
  }
}
