import { LRUCache } from 'lru-cache';
import { type Clock, msLeft } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type { Person, Place } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { mention } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Incoming } from './incoming.js';

/** With a topic, it is said once in `everyMs` at most. */
export interface Notice {
  text: string;
  topic?: string;
  everyMs?: number;
}

const MINUTE_MS = 60_000;
export const HOUR_MS = 3_600_000;

/** Tells somebody why they are not served. */
export const hint = ({ id }: Person, reason: string): Notice => ({
  text: `${mention(id)} ${reason}`,
  topic: `hint:${id}`,
  everyMs: HOUR_MS,
});

/** Turns messages down, each once, and without letting anybody make the bot flood a channel. */
export class Notices {
  private readonly recent = new LRUCache<string, number[]>({ max: 10_000 });

  constructor(private readonly parts: { store: Store; outbox: Outbox; config: Config; clock: Clock }) {}

  /** Needs a transaction. False if the message has been handled before. */
  async isNew({ id }: Incoming): Promise<boolean> {
    const { store, clock } = this.parts;
    if (await store.receipts.get(id)) return false;
    store.receipts.put({ key: id, at: clock.now() });
    return true;
  }

  decline(message: Incoming, notice: Notice): Promise<void> {
    return this.parts.store.transaction(async () => {
      if (await this.isNew(message)) await this.post(message.place, notice);
    });
  }

  /** Needs a transaction. */
  async post(place: Place, { text, topic, everyMs = 0 }: Notice): Promise<void> {
    const { store, outbox, clock } = this.parts;
    const last = topic && (await store.receipts.get(topic));
    if (last && msLeft(clock, last.at + everyMs, everyMs) > 0) return;
    if (topic) store.receipts.put({ key: topic, at: clock.now() });
    await outbox.say(place, { text });
  }

  /** Counts one more, unless it is over the limit. Commands count apart, so that `/stop` works after a flood. */
  tooMany({ id }: Person, what: 'messages' | 'commands'): Notice | undefined {
    const { config, clock } = this.parts;
    const [topic, limit] = [`${what}:${id}`, config.limits.messagesPerMinute];
    const times = this.recent.get(topic) ?? [];
    while (times[0] !== undefined && msLeft(clock, times[0] + MINUTE_MS, MINUTE_MS) === 0) times.shift();
    if (times.length < limit) {
      times.push(clock.now());
      this.recent.set(topic, times);
      return undefined;
    }
    const text = `${mention(id)} That is over ${limit} ${what} in a minute (limits.messagesPerMinute), so I am skipping them. Wait a minute, then send again.`;
    return { text, topic, everyMs: MINUTE_MS };
  }
}
