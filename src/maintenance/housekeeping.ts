import type { Clock } from '../config/clock.js';
import type { DeadlineHandler } from '../scheduler/reconciler.js';
import type { Store } from '../store/store.js';

const DAY_MS = 86_400_000;
/** Longer than history is ever read back. */
const RECEIPT_MS = 31 * DAY_MS;

/** Once a day, drops what is no longer needed. */
export async function housekeeping({ store, clock }: { store: Store; clock: Clock }): Promise<DeadlineHandler> {
  const again = (): void => store.deadlines.set({ kind: 'housekeeping', subject: '', dueAt: clock.now() + DAY_MS });
  await store.transaction(async () => (await store.deadlines.get('housekeeping:')) ?? again());
  return {
    async prepare() {
      for await (const { key, at } of store.receipts.all()) {
        if (at < clock.now() - RECEIPT_MS) await store.transaction(() => store.receipts.delete(key));
      }
      return again;
    },
  };
}
