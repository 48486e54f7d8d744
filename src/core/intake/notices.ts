import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Clock, msLeft } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type { Person, Place } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import { mention } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from '../policy/access.js';
import type { Incoming } from './incoming.js';

/** With a topic, it is said once in `everyMs` at most. */
export interface Notice {
  text: string;
  topic?: string;
  everyMs?: number;
}

/** What `limits.messagesPerMinute` counts, each apart. */
type Counted = 'messages' | 'commands' | 'edits';

const MINUTE_MS = 60_000;
export const HOUR_MS = 3_600_000;

/** Tells somebody why they are not served. A new reason, such as a new block, is told at once. */
export const hint = ({ id }: Person, reason: string): Notice => ({
  text: `${mention(id)} ${reason}`,
  topic: `hint:${hash('sha1', reason).slice(0, 8)}:${id}`,
  everyMs: HOUR_MS,
});

/** Turns messages down, each once, and without letting anybody make the bot flood a channel. */
export class Notices {
  private readonly recent = new LRUCache<string, number[]>({ max: 10_000 });

  constructor(private readonly parts: { store: Store; outbox: Outbox; access: Access; config: Config; clock: Clock }) {}

  /** False if the message has been handled before. */
  async isNew(tx: Transaction, { id }: Incoming): Promise<boolean> {
    const { clock } = this.parts;
    if (await tx.receipts.get(id)) return false;
    tx.receipts.put({ key: id, at: clock.now() });
    return true;
  }

  decline(message: Incoming, notice: Notice): Promise<void> {
    return this.parts.store.transaction({ outbox: message.place.id }, async (tx) => {
      if (await this.isNew(tx, message)) await this.post(tx, message.place, notice);
    });
  }

  async post(tx: Transaction, place: Place, { text, topic, everyMs = 0 }: Notice): Promise<void> {
    const { outbox, clock } = this.parts;
    const last = topic && (await tx.receipts.get(topic));
    if (last && msLeft(clock, last.at + everyMs, everyMs) > 0) return;
    if (topic) tx.receipts.put({ key: topic, at: clock.now() });
    await outbox.say(tx, place, { text });
  }

  /**
   * Counts one more, unless it is over the limit. Operators have none. Commands count apart, so that `/stop` works
   * after a flood.
   */
  tooMany(person: Person, what: Counted): Notice | undefined {
    const { access, config, clock } = this.parts;
    if (access.isOperator(person)) return undefined;
    const topic = `${what}:${person.id}`;
    const limit = config.limits.messagesPerMinute;
    const times = this.recent.get(topic) ?? [];
    while (times[0] !== undefined && msLeft(clock, times[0] + MINUTE_MS, MINUTE_MS) === 0) times.shift();
    if (times.length < limit) {
      times.push(clock.now());
      this.recent.set(topic, times);
      return undefined;
    }
    const text = `${mention(person.id)} That is over ${limit} ${what} in a minute (limits.messagesPerMinute), so I am skipping them. Wait a minute, then send again.`;
    return { text, topic, everyMs: MINUTE_MS };
  }
}
