import { setTimeout as delay } from 'node:timers/promises';
import { type Client, type REST, RESTEvents } from 'discord.js';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { SpareNeed } from '../../core/delivery/adapter.js';
import { LONGEST_WAIT_MS } from './client.js';
import { faultOf } from './faults.js';

/** A little over a second, because requests reach Discord less evenly than they leave. */
const WINDOW_MS = 1050;
/** Shares of the limit: for all requests, and for those that can wait. */
const USED_SHARE = 0.96;
const SPARE_SHARE = 0.4;
/** Requests of a channel's own limit that are kept for answers. */
const KEPT_FOR_ANSWERS = { preview: 2, card: 1, urgent: 0 };
/** A timer may fire this late without costing catch-up a request. */
const LATE_MS = 50;
const METHODS = { send: 'POST', edit: 'PATCH', remove: 'DELETE' };

/** A request that counts towards a channel's own limit. */
export interface Write {
  request: SpareNeed['request'];
  channelId: string;
}

/** Times of requests, some perhaps still to come. */
class Window {
  private readonly times: number[] = [];

  /** The time between requests that go evenly at the limit. */
  readonly gapMs: number;

  constructor(private readonly limit: number) {
    this.gapMs = WINDOW_MS / limit;
  }

  /** The ms until there is room. */
  waitMs(limit = this.limit): number {
    const now = performance.now();
    while ((this.times[0] ?? now) < now - WINDOW_MS) this.times.shift();
    return Math.max(0, (this.times.at(-limit) ?? -WINDOW_MS) + WINDOW_MS - now);
  }

  /**
   * Books the next free moment, and returns the ms until then. Requests that have to wait are spread out: Discord
   * would count a second burst together with the first, if that was a little slow on its way.
   */
  book(): number {
    const now = performance.now();
    const last = this.times.at(-1) ?? 0;
    let waitMs = this.waitMs();
    if (waitMs > 0 || last > now) waitMs = Math.max(waitMs, last + this.gapMs - now);
    this.times.push(now + waitMs);
    return waitMs;
  }
}

/**
 * Keeps all requests under Discord's global limit. Answers go first (`run`), catch-up takes what they leave
 * (`whenIdle`), and previews, cards and typing go only well under the limit (`takeSpare`).
 */
export class Pacer {
  private readonly all: Window;
  private readonly spare: Window;
  private readonly busyAt: number;
  /** When the requests made so far would be over, had they gone evenly at the limit. */
  private idleAt = 0;
  private readonly waitingForIdle = pLimit(1);
  /** Each method has a limit of its own in each channel. These are the ones that are nearly used. */
  private readonly tight = new LRUCache<string, { remaining: number; resetAt: number }>({ max: 10_000 });

  constructor(client: Client, requestsPerSecond: number) {
    this.all = new Window(Math.floor(requestsPerSecond * USED_SHARE));
    this.spare = new Window(Math.ceil(requestsPerSecond * SPARE_SHARE));
    this.busyAt = Math.ceil(requestsPerSecond * (1 - SPARE_SHARE));
    this.watch(client.rest);
  }

  /** Learns what is left of channels' own limits from the answers that a client gets. */
  watch(rest: REST): void {
    rest.on(RESTEvents.Response, ({ path, method }, { headers }) => {
      const channelId = method.toUpperCase() !== 'GET' && /^\/channels\/(\d+)\/messages/.exec(path)?.[1];
      const [remaining, limit] = [headers.get('x-ratelimit-remaining'), Number(headers.get('x-ratelimit-limit'))];
      if (!channelId || remaining === null || Number(remaining) > Math.min(KEPT_FOR_ANSWERS.preview, limit - 2)) return;
      const resetAt = performance.now() + Number(headers.get('x-ratelimit-reset-after')) * 1000;
      this.tight.set(`${method.toUpperCase()} ${channelId}`, { remaining: Number(remaining), resetAt });
    });
  }

  /** Makes a request in its turn. Rejects with a `DeliveryFault`. */
  async run<T>(request: () => Promise<unknown>, write?: Write): Promise<T> {
    // discord.js would wait for the channel too, but only after the booked moment had passed unused.
    const channelMs = write ? this.channelWaitMs(write, 0) : 0;
    if (channelMs > 0 && channelMs <= LONGEST_WAIT_MS) await delay(channelMs);
    this.idleAt = Math.max(this.idleAt, performance.now() - LATE_MS) + this.all.gapMs;
    const waitMs = this.all.book();
    if (waitMs > 0) await delay(waitMs);
    try {
      return (await request()) as T;
    } catch (error) {
      throw faultOf(error);
    }
  }

  /** Resolves when one more request would delay no other. Callers take turns, so that they don't all go at once. */
  whenIdle(signal: AbortSignal): Promise<void> {
    return this.waitingForIdle(async () => {
      do await delay(Math.max(this.idleAt - performance.now(), this.all.gapMs / 2), undefined, { signal });
      while (this.idleAt > performance.now());
    });
  }

  /** Whether most of the limit is in use. */
  isBusy(): boolean {
    return this.all.waitMs(this.busyAt) > 0;
  }

  /** Reserves room for a request that can wait and returns 0, or returns the ms to wait before asking again. */
  takeSpare(need?: SpareNeed & Write): number {
    const channelMs = need ? this.channelWaitMs(need, KEPT_FOR_ANSWERS[need.purpose]) : 0;
    const globalMs = Math.max(this.spare.waitMs(), this.all.waitMs(this.busyAt));
    // Those who wait are spread out, so that they don't all ask again at one moment.
    if (globalMs > 0) return Math.max(channelMs, globalMs + Math.random() * WINDOW_MS);
    return channelMs > 0 ? channelMs : this.spare.book();
  }

  /** The ms until a channel's own limit has room for a request, and for `kept` more. */
  private channelWaitMs({ request, channelId }: Write, kept: number): number {
    const tight = this.tight.get(`${METHODS[request]} ${channelId}`);
    return tight && tight.remaining <= kept ? tight.resetAt - performance.now() : 0;
  }
}
