import type { Component, Embed } from './message-schemas.js';

// These objects are live: the stand-in changes them in place, so a message that a test holds shows later edits.

export interface User {
  readonly id: string;
  readonly name: string;
  readonly bot: boolean;
  /** On every server. */
  nickname?: string;
  /** False when the person accepts no direct messages from the bot. */
  acceptsDms: boolean;
}

export interface Role {
  readonly id: string;
  readonly name: string;
  readonly guild: Guild;
  permissions: bigint;
}

export interface Guild {
  readonly id: string;
  readonly name: string;
  readonly owner: User;
  /** The first is `@everyone`, which shares the server's id; the second is the bot's managed role. */
  readonly roles: Role[];
  readonly members: Map<User, Role[]>;
  /** Threads too. */
  readonly channels: Set<Channel>;
  /** Until then, a search is told to try later. */
  isIndexed: boolean;
}

export const CHANNEL_TYPES = {
  text: 0,
  dm: 1,
  voice: 2,
  category: 4,
  announcement: 5,
  announcementThread: 10,
  publicThread: 11,
  privateThread: 12,
  forum: 15,
  media: 16,
} as const;

export type ChannelType = keyof typeof CHANNEL_TYPES;

export interface Tag {
  readonly id: string;
  readonly name: string;
  readonly moderated: boolean;
}

export interface Channel {
  readonly id: string;
  readonly type: ChannelType;
  name: string;
  topic?: string;
  /** Age-restricted. A thread goes by its channel's. */
  nsfw?: boolean;
  readonly guild?: Guild;
  /** A thread's channel. */
  readonly parent?: Channel;
  /** Who made the thread, or the person in a DM. */
  readonly owner?: User;
  readonly overwrites: Map<Role | User, { allow: bigint; deny: bigint }>;
  /** Who has joined a thread. */
  readonly members: Set<User>;
  /** Oldest first, system messages too. */
  readonly history: Message[];
  /** Those that a forum offers, or those that a post has. */
  readonly tags: Tag[];
  readonly requireTag: boolean;
  /** As on Discord, it may name a message that has since been deleted. */
  lastMessageId?: string;
  archived: boolean;
  archiveChangedAt: number;
  autoArchiveMinutes: number;
  locked: boolean;
  deleted: boolean;
  /** Until when the bot is shown as typing. */
  typingUntil: number;
}

export interface Upload {
  readonly name: string;
  readonly data: Buffer;
  readonly contentType?: string;
  /** The length of a voice message. */
  readonly seconds?: number;
}

export interface Attachment extends Upload {
  readonly id: string;
}

export interface Mentions {
  users: User[];
  roles: Role[];
  everyone: boolean;
}

export interface Poll {
  question: string;
  /** The votes for each answer. */
  answers: Record<string, number>;
}

export interface Message {
  readonly id: string;
  readonly channel: Channel;
  readonly author: User;
  /** Discord's number: 0 ordinary, 19 reply, 20 and 23 command output; others are system messages. */
  readonly type: number;
  content: string;
  embeds: Embed[];
  components: Component[];
  attachments: Attachment[];
  flags: number;
  mentions: Mentions;
  /** Who was notified: user ids, role ids and `everyone`. Edits notify nobody. */
  readonly pinged: string[];
  readonly ephemeral: boolean;
  readonly replyTo?: Message;
  readonly forward?: Message;
  readonly sticker?: string;
  readonly poll?: Poll;
  /** The count for each emoji. */
  reactions?: Record<string, number>;
  pinned?: boolean;
  readonly nonce?: string | number;
  readonly webhookId?: string;
  /** What this message answers. */
  readonly interaction?: { id: string; type: number; user: User; name?: string };
  editedAt?: number;
  editCount: number;
  deleted: boolean;
}

export const FLAGS = { ephemeral: 64, loading: 128, componentsV2: 32_768 } as const;

export const isForum = (channel: Channel): boolean => channel.type === 'forum' || channel.type === 'media';
export const isSystem = (message: Message): boolean => ![0, 19, 20, 23].includes(message.type);

export const EPOCH_MS = 1_420_070_400_000;
export const timeOf = (id: string): number => Number(BigInt(id) >> 22n) + EPOCH_MS;

/** How many of a channel's messages have an id below `id`. */
export function countBefore({ history }: Channel, id: bigint): number {
  let [low, high] = [0, history.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (BigInt(history[middle]?.id ?? 0) < id) low = middle + 1;
    else high = middle;
  }
  return low;
}
