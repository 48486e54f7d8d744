import type { Post, ThreadOrder } from '../../infra/store/posts.js';
import type { Place } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import type { DeliveryParts, DeliveryStep } from './delivery-step.js';
import { cardKey } from './outbox.js';

/** Opens a thread exactly once: after a try of unknown outcome, it first looks for one that nothing is bound to. */
export async function planThread(
  { store, adapter, hooks }: DeliveryParts,
  tx: Transaction,
  post: Post,
  order: ThreadOrder,
): Promise<DeliveryStep> {
  const { place, withdrawn, attempt: earlier } = post;
  const from = order.runId && (await tx.outbox.get(cardKey(order.runId)))?.messageIds[0];
  post.attempt ??= { afterId: from ?? adapter.mark(place), revision: post.revision };
  return async () => {
    let thread: Place | undefined;
    for (const found of earlier ? await adapter.threadsSince(place, order, earlier.afterId) : []) {
      if (!(await store.conversations.get(found.id))) thread ??= found;
    }
    if (withdrawn) {
      if (thread) await adapter.removeThread(thread);
      return (tx, fresh) => tx.outbox.delete(fresh.key);
    }
    const opened = thread ?? (await adapter.openThread(place, order, from));
    await adapter.invite(opened, order.person.id);
    return async (tx, fresh) => {
      // The next step finds the thread again, and removes it.
      if (fresh.withdrawn) return;
      tx.outbox.delete(fresh.key);
      await hooks.threadOpened(tx, order, opened);
      // People may have written in it while the bot was down.
      if (thread) tx.afterCommit(() => void adapter.catchUp(opened).catch(() => {}));
    };
  };
}
