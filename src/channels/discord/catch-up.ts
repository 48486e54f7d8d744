import { setImmediate as nextTick } from 'node:timers/promises';
import type { APIMessage, Client } from 'discord.js';
import type { Logger } from 'pino';
import { Background } from '../../base/background.js';
import { type Clock, sleep } from '../../base/clock.js';
import { KeyedQueues } from '../../base/keyed-queues.js';
import { retry } from '../../base/retry.js';
import { DeliveryFault } from '../../core/delivery/adapter.js';
import type { Place } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { idAt, isAfter, messagesAfter, PAGE, pageOf, timeOf } from './history.js';
import type { Pacer } from './pacer.js';
import type { DiscordTime } from './time.js';

interface Parts {
  client: Client;
  pacer: Pacer;
  store: Store;
  /** Hands in a message that was read from history. */
  receive(message: APIMessage, place: Place): Promise<void>;
  /** Is shown the messages just before those that were missed. With `isAll`, there are no older ones. */
  recall(messages: APIMessage[], place: Place, isAll: boolean): void;
  time: DiscordTime;
  clock: Clock;
  log: Logger;
}

/** A message, or anything else that has an id and happens in a channel. */
type MessageAddress = Pick<APIMessage, 'id' | 'channel_id'> & { guild_id?: string };

/** A time in which the gateway brings every message of one server, or every direct one. */
class GatewayPeriod {
  /** Channels that have been read up to its start. */
  readonly current = new Set<string>();
  /** Each channel's last message at its start, where the gateway has said. */
  readonly lastIds = new Map<string, string | null>();
}

const SAVE_AFTER_MS = 2000;
const MAX_TRIES = 20;
const BOUND_POLL_MS = 50;
/** History is read this far back at most: enough to see that messages are too old to answer. */
const READ_BACK_MS = 30 * 86_400_000;

/**
 * Hands in each channel's messages in order: first those that were missed, then the live ones. The stored cursor may
 * lag, because a message that is handed in twice is stored once. It never runs ahead.
 */
export class CatchUp {
  private readonly background: Background;
  private readonly queues = new KeyedQueues<string>();
  /** Live messages that wait in a queue. */
  private readonly queued = new Set<string>();
  private readonly periods = new Map<string | undefined, GatewayPeriod>();
  private readonly unsaved = new Map<string, string>();
  private cancelSave?: () => void;

  constructor(private readonly parts: Parts) {
    this.background = new Background(parts.log);
  }

  /** A new gateway session replays nothing, and says nothing about direct conversations. */
  directBegan(): void {
    this.periods.delete(undefined);
    this.sweep(undefined, async () => (await this.parts.store.conversations.direct()).map(({ place }) => place.id));
  }

  serverArrived(guildId: string, channels: { id: string; last_message_id?: string | null }[]): void {
    this.periods.delete(guildId);
    for (const { id, last_message_id } of channels) this.periodOf(guildId).lastIds.set(id, last_message_id ?? null);
    const active = channels.flatMap(({ id, last_message_id: last }) => (last ? [{ id, last }] : []));
    this.sweep(guildId, async () => active.sort((a, b) => (isAfter(a.last, b.last) ? -1 : 1)).map(({ id }) => id));
  }

  /** A channel that has just been made has no history. */
  created(guildId: string | undefined, id: string): void {
    this.periodOf(guildId).lastIds.set(id, null);
  }

  /** Handles a live message after all that came before it in its channel. */
  live(message: MessageAddress, receive: () => Promise<void>): void {
    const { id, channel_id: channelId } = message;
    // By its turn in the queue another gap may have begun, about which it says nothing.
    const period = this.periodOf(message.guild_id);
    this.queued.add(id);
    this.background.run(() =>
      this.inOrder(channelId, async () => {
        await this.readMissed(channelId, period);
        await this.handIn(message, receive);
        this.queued.delete(id);
      }),
    );
  }

  /** Handles an edit or a deletion after the messages that came before it. It moves no cursor. */
  changed({ channel_id: channelId, guild_id: guildId }: Omit<MessageAddress, 'id'>, apply: () => Promise<void>): void {
    const period = this.periodOf(guildId);
    this.background.run(() =>
      this.inOrder(channelId, async () => {
        await this.readMissed(channelId, period);
        await this.retry((failures) =>
          apply().catch((err: unknown) => {
            if (failures < MAX_TRIES) throw err;
            this.parts.log.error({ err, channelId }, 'an edit or a deletion could not be taken in, and is skipped');
          }),
        );
      }),
    );
  }

  /**
   * A command can make a conversation known without any message. Its id then serves as the cursor, and unlike the
   * time at which it became known, that stays right when this machine's clock is corrected.
   */
  commandHandled(command: MessageAddress): void {
    this.live(command, async () => {});
  }

  async ensure(channelId: string): Promise<void> {
    const known = await this.parts.store.conversations.get(channelId);
    const period = known && this.periodOf(known.place.guildId);
    if (period) await this.inOrder(channelId, () => this.readMissed(channelId, period));
  }

  async stop(): Promise<void> {
    await this.background.stop();
    await this.save();
  }

  private periodOf(guildId: string | undefined): GatewayPeriod {
    const period = this.periods.get(guildId) ?? new GatewayPeriod();
    this.periods.set(guildId, period);
    return period;
  }

  /** Reads what these channels have missed, without waiting for anybody to write there. */
  private sweep(guildId: string | undefined, list: () => Promise<string[]>): void {
    const { store, pacer } = this.parts;
    const { signal } = this.background;
    const period = this.periodOf(guildId);
    this.background.run(async () => {
      for (const id of await this.retry(list)) {
        await nextTick(undefined, { signal });
        if (period !== this.periodOf(guildId)) return;
        const known = period.current.has(id) ? undefined : await this.retry(() => store.conversations.get(id));
        const lastId = period.lastIds.get(id);
        if (!known || (known.cursor && lastId && !isAfter(lastId, known.cursor))) continue;
        await pacer.whenIdle(signal);
        this.background.run(() => this.inOrder(id, () => this.readMissed(id, period)));
      }
    });
  }

  private inOrder(channelId: string, work: () => Promise<void>): Promise<void> {
    return this.queues.run(channelId, work);
  }

  /** A fault holds up one channel alone, for as long as it lasts. */
  private retry<T>(work: (failures: number) => Promise<T>): Promise<T> {
    const { clock, log } = this.parts;
    return retry({ clock, signal: this.background.signal }, work, (err) =>
      log.warn({ err }, 'messages could not be taken in; trying again'),
    );
  }

  /** A message is given up only if it keeps failing while Discord answers and the store can be written. */
  private async handIn({ id, channel_id: channelId }: MessageAddress, receive: () => Promise<void>): Promise<void> {
    const { store, clock, log } = this.parts;
    await this.retry((failures) =>
      receive().catch(async (error: unknown) => {
        if (failures < MAX_TRIES || (error instanceof DeliveryFault && error.kind === 'passing')) throw error;
        await store.transaction('shared', (tx) => tx.receipts.put({ key: id, at: clock.now() }));
        log.error({ err: error, channelId, messageId: id }, 'a message could not be taken in, and is skipped');
      }),
    );
    if (isAfter(id, this.unsaved.get(channelId) ?? '0')) this.unsaved.set(channelId, id);
    this.cancelSave ??= clock.after(SAVE_AFTER_MS, () => this.background.run(() => this.save()));
  }

  /** Reads up to the start of the period. All that is later comes by the gateway. */
  private async readMissed(channelId: string, { current, lastIds }: GatewayPeriod): Promise<void> {
    const { store, time, clock } = this.parts;
    if (current.has(channelId)) return;
    await this.retry(async () => {
      while (await this.isBeingBound(channelId)) await sleep(clock, BOUND_POLL_MS, this.background.signal);
      const known = await store.conversations.get(channelId);
      const lastId = lastIds.get(channelId);
      const cursor = known && (this.unsaved.get(channelId) ?? known.cursor ?? idAt(known.knownAt - time.aheadMs()));
      if (!cursor || lastId === null || (lastId && !isAfter(lastId, cursor))) return;
      const oldest = time.now() - READ_BACK_MS;
      const from = timeOf(cursor) < oldest ? idAt(oldest) : cursor;
      // Without the gateway's word on the last message, the gap ends at the first one that came live.
      for await (const message of this.messagesSince(from, known.place)) {
        if (lastId ? isAfter(message.id, lastId) : this.queued.has(message.id)) break;
        await this.handIn(message, () => this.parts.receive(message, known.place));
      }
    });
    current.add(channelId);
    lastIds.delete(channelId);
  }

  /** The latest page usually holds all that was missed, and the context for it too, in one request. */
  private async *messagesSince(from: string, place: Place): AsyncGenerator<APIMessage> {
    const { client, pacer } = this.parts;
    const latest = await pageOf(client, pacer, place.id);
    const earlier = latest.filter(({ id }) => !isAfter(id, from));
    const [first] = latest;
    if (!first) return;
    if (earlier.length > 0 || latest.length < PAGE) this.parts.recall(earlier, place, latest.length < PAGE);
    else {
      for await (const message of messagesAfter(client, pacer, place.id, from)) {
        if (!isAfter(first.id, message.id)) break;
        yield message;
      }
    }
    yield* latest.slice(earlier.length);
  }

  /** People can write in a thread of ours before we have learnt that Discord made it. */
  private async isBeingBound(channelId: string): Promise<boolean> {
    const { client, store } = this.parts;
    const thread = client.channels.cache.get(channelId);
    if (!thread?.isThread() || thread.ownerId !== client.user?.id) return false;
    if (await store.conversations.get(channelId)) return false;
    return (await store.outbox.pending()).some(
      ({ body, attempt, place }) =>
        body.kind === 'thread' && attempt && (place.parentId ?? place.id) === thread.parentId,
    );
  }

  private async save(): Promise<void> {
    const { store } = this.parts;
    const cursors = [...this.unsaved];
    this.cancelSave?.();
    this.cancelSave = undefined;
    this.unsaved.clear();
    if (cursors.length === 0) return;
    await store.transaction('shared', async (tx) => {
      for (const [channelId, cursor] of cursors) {
        const known = await tx.conversations.get(channelId);
        if (known && isAfter(cursor, known.cursor ?? '0')) known.cursor = cursor;
      }
    });
  }
}
