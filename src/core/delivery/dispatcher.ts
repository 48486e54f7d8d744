import type { Logger } from 'pino';
import { Background } from '../../base/background.js';
import { type Clock, unlessAborted } from '../../base/clock.js';
import { queueOf } from '../../infra/store/posts.js';
import type { Place } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { ChannelAdapter } from './adapter.js';
import type { Courier } from './courier.js';

interface Parts {
  store: Store;
  courier: Courier;
  adapter: ChannelAdapter;
  /** Whether a place is this process's to deliver to. Without it, all are. */
  serves?: (place: Pick<Place, 'guildId'>) => boolean;
  clock: Clock;
  log: Logger;
}

const STORE_RETRY_MS = 2000;

/** Keeps one courier loop going for each queue with something to deliver, so that none waits for another. */
export class Dispatcher {
  private readonly loops = new Map<string, { news: boolean; wake?: () => void }>();
  private readonly background: Background;

  constructor(private readonly parts: Parts) {
    this.background = new Background(parts.log);
  }

  async start(): Promise<void> {
    const { store, adapter, serves = () => true } = this.parts;
    store.listen((signal) => {
      if (signal.kind === 'outbox' && serves(signal)) this.wake(signal.queue);
      if (signal.kind === 'typing' && serves(signal.place)) this.background.run(() => adapter.typing(signal.place));
      if (signal.kind === 'resync') this.background.run(() => this.wakeStored());
    });
    await this.wakeStored();
  }

  /** Resolves when nothing is left to deliver. */
  drained(): Promise<void> {
    return this.background.settled();
  }

  stop(): Promise<void> {
    return this.background.stop();
  }

  private async wakeStored(): Promise<void> {
    const { store, serves = () => true } = this.parts;
    for (const post of await store.outbox.pending()) if (serves(post.place)) this.wake(queueOf(post));
  }

  private wake(queue: string): void {
    const loop = this.loops.get(queue);
    if (!loop) return this.background.run(() => this.deliver(queue));
    loop.news = true;
    loop.wake?.();
  }

  private async deliver(queue: string): Promise<void> {
    const { courier, clock, log } = this.parts;
    const { signal } = this.background;
    const loop: { news: boolean; wake?: () => void } = { news: false };
    this.loops.set(queue, loop);
    try {
      while (!signal.aborted) {
        loop.news = false;
        const waitMs = await courier.step(queue).catch((error: unknown) => {
          signal.throwIfAborted();
          log.error({ err: error, queue }, 'delivery could not be stored; trying again');
          return STORE_RETRY_MS;
        });
        if (loop.news || waitMs === 0) continue;
        if (waitMs === undefined) return;
        await unlessAborted<void>(signal, (resolve) => {
          loop.wake = resolve;
          return clock.after(waitMs, resolve);
        });
      }
    } finally {
      this.loops.delete(queue);
    }
  }
}
