import { Saved } from './saved.js';
import type { ChannelView } from './view.js';

/** The id of the newest message that has been on the screen, by channel. Ids grow with time. */
const seen = new Saved<string>('seen');

export function isUnread({ id, messages }: ChannelView): boolean {
  return BigInt(messages.at(-1)?.id ?? 0) > BigInt(seen.get(id) ?? 0);
}

export function markRead(channel: ChannelView): void {
  if (isUnread(channel)) seen.set(channel.id, channel.messages.at(-1)?.id);
}
