import type { APIMessage } from 'discord.js';
import { LRUCache } from 'lru-cache';
import { isAfter, oldestFirst } from './history.js';

interface Log {
  guildId: string;
  /** Every message after this id is here. */
  after: string;
  /** Oldest first. */
  messages: APIMessage[];
}

const KEPT_IN_ALL = 3000;

const justBefore = (id: string): string => String(BigInt(id) - 1n);

/** The latest messages of busy channels, in memory alone, so that a mention seldom costs a request for its context. */
export class RecentMessages {
  private readonly logs = new LRUCache<string, Log>({
    maxSize: KEPT_IN_ALL,
    sizeCalculation: ({ messages }) => messages.length + 1,
  });
  /** For each server, the last message of the channels in which nothing has been said since it arrived. */
  private readonly quiet = new Map<string, Map<string, string>>();

  /** A deletion may come while its message is still in the channel's queue, or in a page on its way. */
  private readonly deleted = new LRUCache<string, true>({ max: KEPT_IN_ALL });

  constructor(private readonly keptPerChannel: number) {}

  /** The gateway may have missed anything before this. */
  serverArrived(guildId: string, channels: { id: string; last_message_id?: string | null }[]): void {
    const stale = [...this.logs].filter(([, log]) => log.guildId === guildId);
    for (const [id] of stale) this.logs.delete(id);
    this.quiet.set(guildId, new Map(channels.map(({ id, last_message_id }) => [id, last_message_id ?? '0'])));
  }

  created(guildId: string | undefined, channelId: string): void {
    this.quiet.get(guildId ?? '')?.set(channelId, '0');
  }

  /** Starts a channel off with messages from its history. With `isAll`, there are no older ones. */
  recall(guildId: string, channelId: string, messages: APIMessage[], isAll: boolean): void {
    if (isAll) this.created(guildId, channelId);
    for (const message of messages.slice(-this.keptPerChannel - 1)) this.add(guildId, message);
  }

  /** Call it for every message of a channel, in order. */
  add(guildId: string, message: APIMessage): void {
    const { id, channel_id: channelId } = message;
    const quiet = this.quiet.get(guildId);
    const last = quiet?.get(channelId);
    quiet?.delete(channelId);
    const after = last && isAfter(id, last) ? last : justBefore(id);
    const log = this.logs.get(channelId) ?? { guildId, after, messages: [] };
    if (isAfter(id, log.messages.at(-1)?.id ?? log.after))
      this.store(channelId, { ...log, messages: [...log.messages, message] });
  }

  /** Adds a page that was read from history, up to a message. With `isAll`, nothing is older. */
  addEarlier(channelId: string, page: APIMessage[], beforeId: string, isAll: boolean): void {
    const log = this.logs.get(channelId);
    if (!log || !isAfter(beforeId, log.after)) return;
    const earlier = oldestFirst(page.filter(({ id }) => !isAfter(id, log.after)));
    const after = isAll ? '0' : earlier[0] && justBefore(earlier[0].id);
    if (after) this.store(channelId, { ...log, after, messages: [...earlier, ...log.messages] });
  }

  replace(message: APIMessage): void {
    const log = this.logs.peek(message.channel_id);
    if (log) log.messages = log.messages.map((held) => (held.id === message.id ? { ...held, ...message } : held));
  }

  remove(channelId: string, ids: string[]): void {
    for (const id of ids) this.deleted.set(id, true);
    const log = this.logs.peek(channelId);
    if (log) log.messages = log.messages.filter(({ id }) => !ids.includes(id));
  }

  isDeleted(id: string): boolean {
    return this.deleted.has(id);
  }

  find(channelId: string, id: string): APIMessage | undefined {
    return this.logs.peek(channelId)?.messages.find((message) => message.id === id);
  }

  /** Whether a message with this id would be here, if there were one. */
  covers(guildId: string, channelId: string, id: string): boolean {
    const after = this.logs.peek(channelId)?.after ?? this.quiet.get(guildId)?.get(channelId);
    return after !== undefined && isAfter(id, after);
  }

  /** What is known of the messages between two, and whether that is all of them. */
  between(channelId: string, afterId: string, beforeId: string): { messages: APIMessage[]; isAll: boolean } {
    const log = this.logs.get(channelId);
    return {
      messages: log?.messages.filter(({ id }) => isAfter(id, afterId) && isAfter(beforeId, id)) ?? [],
      isAll: !isAfter(beforeId, afterId) || (log !== undefined && !isAfter(log.after, afterId)),
    };
  }

  private store(channelId: string, log: Log): void {
    const dropped = log.messages.splice(0, Math.max(0, log.messages.length - this.keptPerChannel));
    const messages = log.messages.filter(({ id }) => !this.isDeleted(id));
    this.logs.set(channelId, { ...log, messages, after: dropped.at(-1)?.id ?? log.after });
  }
}
