import type { Logger } from 'pino';
import type { Clock } from '../../base/clock.js';
import type { CardOrder, Outgoing, Post, ThreadOrder } from '../../infra/store/posts.js';
import type { ConversationId, Place } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { ChannelAdapter } from './adapter.js';
import type { Outbox } from './outbox.js';

/** What delivery asks of the parts above it. */
export interface DeliveryHooks {
  /** `changing` asks to be drawn again soon, though nothing in the store may change. */
  drawCard(tx: Transaction, order: CardOrder): Promise<{ message: Outgoing; changing: boolean } | undefined>;
  threadOpened(tx: Transaction, order: ThreadOrder, thread: Place): Promise<void>;
  threadRefused(tx: Transaction, order: ThreadOrder, reason: string): Promise<void>;
  placeGone(tx: Transaction, id: ConversationId, reason: string): Promise<void>;
  /** A message has been given up, and is kept for `heddle tasks retry`. */
  postFailed(tx: Transaction, post: Post): Promise<void>;
}

/** Makes one request outside any transaction, and returns how to record its outcome on the post as it is by then. */
export type DeliveryStep = () => Promise<(tx: Transaction, post: Post) => Promise<void> | void>;

export interface DeliveryParts {
  store: Store;
  outbox: Outbox;
  adapter: ChannelAdapter;
  hooks: DeliveryHooks;
  secrets: readonly string[];
  clock: Clock;
  log: Logger;
}
