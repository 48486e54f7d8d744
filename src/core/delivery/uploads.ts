import { LRUCache } from 'lru-cache';
import type { Clock } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { formatDuration } from '../../base/text/duration.js';
import { DeliveryFault, type Part } from './adapter.js';

/**
 * Limits how long a file may hold up the files behind it. Words are tried for ever, but a file only for as long
 * as one slow upload of it may take, however many tries that is. A restart gives it that time again.
 */
export class UploadLimit {
  /** By post: when the first of its failed tries began, and why the last one failed. */
  private readonly failing = new LRUCache<string, { since: number; reason: string }>({ max: 1000 });

  constructor(private readonly clock: Clock) {}

  /** Makes the request that sends or replaces a part, or rejects with a final fault if its files' time is up. */
  async attempt<T>(postKey: string, { upload }: Part, request: () => Promise<T>): Promise<T> {
    if (!upload) return request();
    const failing = this.failing.get(postKey);
    const since = Math.min(failing?.since ?? Infinity, this.clock.now());
    this.reset(postKey);
    if (failing && this.clock.now() - since >= upload.allowedMs) {
      const what = `${upload.names.join(', ')} could not be uploaded in ${formatDuration(upload.allowedMs)}`;
      throw new DeliveryFault('refused', `${what} (${failing.reason}). Ask for a smaller file.`);
    }
    return request().catch((error: unknown) => {
      const mayPass = error instanceof DeliveryFault && error.kind === 'passing';
      if (mayPass) this.failing.set(postKey, { since, reason: messageOf(error) });
      throw error;
    });
  }

  /** Gives a post's files their whole time again. */
  reset(postKey: string): void {
    this.failing.delete(postKey);
  }
}
