import { setImmediate as nextTick } from 'node:timers/promises';
import type { APIMessage, Client } from 'discord.js';
import type { Logger } from 'pino';
import { type Clock, sleep } from '../config/clock.js';
import { Background } from '../scheduler/background.js';
import type { Place } from '../store/records.js';
import type { Store } from '../store/store.js';
import { idAt, isAfter, messagesAfter, timeOf } from './history.js';
import type { Pacer } from './pacer.js';

interface Parts {
  client: Client;
  pacer: Pacer;
  store: Store;
  /** Hands in a message that was read from history. */
  receive(message: APIMessage, place: Place): Promise<void>;
  clock: Clock;
  log: Logger;
}

const SAVE_AFTER_MS = 2000;
const MAX_TRIES = 60;
const LONGEST_RETRY_MS = 15_000;
/** History is read this far back at most: enough to see that messages are too old to answer. */
const READ_BACK_MS = 30 * 86_400_000;

/**
 * Hands in each channel's messages in order: first those that were missed, then the live ones. The stored cursor may
 * lag, because a message that is handed in twice is stored once. It never runs ahead.
 */
export class CatchUp {
  private readonly background: Background;
  private readonly queues = new Map<string, Promise<void>>();
  /** Channels that have missed nothing in this gateway session. */
  private current = new Set<string>();
  /** What the gateway said each channel's last message was, when the session began. */
  private lastIds = new Map<string, string | null>();
  private readonly unsaved = new Map<string, string>();
  private cancelSave?: () => void;

  constructor(private readonly parts: Parts) {
    this.background = new Background(parts.log);
  }

  /** A new gateway session replays nothing, so any channel may have missed something. */
  sessionBegan(withDirect: boolean): void {
    [this.current, this.lastIds] = [new Set(), new Map()];
    if (withDirect)
      this.sweep(async () => (await this.parts.store.conversations.direct()).map(({ place }) => place.id));
  }

  serverArrived(channels: { id: string; last_message_id?: string | null }[]): void {
    for (const { id, last_message_id } of channels) {
      this.current.delete(id);
      this.lastIds.set(id, last_message_id ?? null);
    }
    const active = channels.flatMap(({ id, last_message_id: last }) => (last ? [{ id, last }] : []));
    this.sweep(async () => active.sort((a, b) => (isAfter(a.last, b.last) ? -1 : 1)).map(({ id }) => id));
  }

  /** A channel that has just been made has no history. */
  created(id: string): void {
    this.current.add(id);
  }

  doubt(id: string): void {
    this.current.delete(id);
    this.lastIds.delete(id);
  }

  /** Handles a live message after all that came before it in its channel. */
  live({ id, channel_id: channelId }: APIMessage, receive: () => Promise<void>): void {
    this.background.run(() =>
      this.inOrder(channelId, async () => {
        const { current } = this;
        await this.readMissed(channelId, id);
        await receive();
        // After a gap that began meanwhile, only reading history may move the cursor.
        if (current === this.current) this.advance(channelId, id);
      }),
    );
  }

  ensure(channelId: string): Promise<void> {
    return this.inOrder(channelId, () => this.readMissed(channelId));
  }

  async stop(): Promise<void> {
    await this.background.stop();
    await this.save();
  }

  private sweep(list: () => Promise<string[]>): void {
    const { store, pacer, clock } = this.parts;
    const { signal } = this.background;
    this.background.run(async () => {
      for (const id of await list()) {
        await nextTick(undefined, { signal });
        const known = this.current.has(id) ? undefined : await store.conversations.get(id);
        if (!known) continue;
        const isRead = known.cursor && this.lastIds.get(id) && !isAfter(this.lastIds.get(id) ?? '0', known.cursor);
        for (let waitMs = 0; !isRead && (waitMs = pacer.takeSpare()) > 0; ) await sleep(clock, waitMs, signal);
        this.background.run(() => this.ensure(id));
      }
    });
  }

  /** A fault holds up this channel alone, and only for a time: a message that always fails is given up. */
  private inOrder(channelId: string, work: () => Promise<void>): Promise<void> {
    const { clock, log } = this.parts;
    const persist = async (): Promise<void> => {
      for (let tries = 1; ; tries++) {
        try {
          this.background.signal.throwIfAborted();
          return await work();
        } catch (error) {
          if (tries >= MAX_TRIES || this.background.signal.aborted) throw error;
          log.warn({ err: error, channelId }, 'a message could not be taken in; trying again');
          await sleep(clock, Math.min(125 * 2 ** tries, LONGEST_RETRY_MS), this.background.signal);
        }
      }
    };
    const done = (this.queues.get(channelId) ?? Promise.resolve()).then(persist);
    const tail = done
      .catch(() => {})
      .then(() => void (this.queues.get(channelId) === tail && this.queues.delete(channelId)));
    this.queues.set(channelId, tail);
    return done;
  }

  /** Reads up to the live message, if there is one: that and all after it come by the gateway. */
  private async readMissed(channelId: string, liveId?: string): Promise<void> {
    const { client, pacer, store, clock } = this.parts;
    const { current, lastIds } = this;
    if (current.has(channelId)) return;
    const known = await store.conversations.get(channelId);
    const lastId = lastIds.get(channelId);
    const cursor = known && (this.unsaved.get(channelId) ?? known.cursor ?? idAt(known.knownAt));
    if (cursor && lastId !== null && (!lastId || isAfter(lastId, cursor))) {
      const from = timeOf(cursor) < clock.now() - READ_BACK_MS ? idAt(clock.now() - READ_BACK_MS) : cursor;
      for await (const message of messagesAfter(client, pacer, channelId, from)) {
        const cameLive = (liveId && !isAfter(liveId, message.id)) || (lastId && isAfter(message.id, lastId));
        if (cameLive || this.background.signal.aborted) break;
        await this.parts.receive(message, known.place);
        this.advance(channelId, message.id);
      }
      this.background.signal.throwIfAborted();
    }
    if (known || liveId) current.add(channelId);
    lastIds.delete(channelId);
  }

  private advance(channelId: string, id: string): void {
    if (isAfter(id, this.unsaved.get(channelId) ?? '0')) this.unsaved.set(channelId, id);
    this.cancelSave ??= this.parts.clock.after(SAVE_AFTER_MS, () => this.background.run(() => this.save()));
  }

  private async save(): Promise<void> {
    const { store } = this.parts;
    const cursors = [...this.unsaved];
    this.cancelSave?.();
    this.cancelSave = undefined;
    this.unsaved.clear();
    await store.transaction(async () => {
      for (const [channelId, cursor] of cursors) {
        const known = await store.conversations.get(channelId);
        if (known && isAfter(cursor, known.cursor ?? '0')) store.conversations.put(Object.assign(known, { cursor }));
      }
    });
  }
}
