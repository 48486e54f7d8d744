import { fail } from './errors.js';
import type { Channel, User } from './model.js';

const BITS = {
  Administrator: 3,
  ManageChannels: 4,
  ManageGuild: 5,
  AddReactions: 6,
  ViewChannel: 10,
  SendMessages: 11,
  ManageMessages: 13,
  EmbedLinks: 14,
  AttachFiles: 15,
  ReadMessageHistory: 16,
  MentionEveryone: 17,
  Connect: 20,
  UseApplicationCommands: 31,
  ManageThreads: 34,
  CreatePublicThreads: 35,
  CreatePrivateThreads: 36,
  SendMessagesInThreads: 38,
} as const;

export type Permission = keyof typeof BITS;

export const bitsOf = (names: readonly Permission[]): bigint =>
  names.reduce((bits, name) => bits | (1n << BigInt(BITS[name])), 0n);

/** The least that the bot is invited with. */
export const BOT_PERMISSIONS = bitsOf([
  'ViewChannel',
  'SendMessages',
  'EmbedLinks',
  'AttachFiles',
  'ReadMessageHistory',
  'CreatePublicThreads',
  'SendMessagesInThreads',
]);

/** What `@everyone` has in a new server. */
export const EVERYONE_PERMISSIONS =
  BOT_PERMISSIONS |
  bitsOf(['AddReactions', 'MentionEveryone', 'Connect', 'UseApplicationCommands', 'CreatePrivateThreads']);

const ALL = (1n << 53n) - 1n;
const has = (bits: bigint, name: Permission): boolean => (bits & bitsOf([name])) !== 0n;

/** Roles, then the overwrites for `@everyone`, for the roles and for the member. A thread takes its parent's. */
export function permissionsIn(channel: Channel, user: User): bigint {
  const { guild } = channel;
  if (!guild) return EVERYONE_PERMISSIONS;
  const roles = guild.members.get(user);
  if (!roles) return 0n;
  const everyone = guild.roles.slice(0, 1);
  let bits = [...everyone, ...roles].reduce((sum, role) => sum | role.permissions, 0n);
  if (user === guild.owner || has(bits, 'Administrator')) return ALL;
  const { overwrites } = channel.parent ?? channel;
  for (const layer of [everyone, roles, [user]]) {
    const found = layer.flatMap((target) => overwrites.get(target) ?? []);
    for (const { deny } of found) bits &= ~deny;
    for (const { allow } of found) bits |= allow;
  }
  return bits;
}

export const can = (user: User, channel: Channel, name: Permission): boolean => has(permissionsIn(channel, user), name);

export function canView(user: User, channel: Channel): boolean {
  if (channel.type === 'dm') return channel.members.has(user);
  if (!can(user, channel, 'ViewChannel')) return false;
  return channel.type !== 'privateThread' || channel.members.has(user) || can(user, channel, 'ManageThreads');
}

export function need(user: User, channel: Channel, name: Permission): void {
  if (!can(user, channel, name)) fail('missingPermissions');
}

export function needView(user: User, channel: Channel): void {
  if (channel.deleted) fail('unknownChannel');
  if (!canView(user, channel)) fail('missingAccess');
}

export function needUnlocked(user: User, channel: Channel): void {
  if (channel.locked && !can(user, channel, 'ManageThreads')) fail('locked');
}

export function needSend(user: User, channel: Channel): void {
  needView(user, channel);
  if (channel.type === 'forum' || channel.type === 'media') fail('messageToForum');
  if (channel.type === 'category') fail('wrongChannelType');
  need(user, channel, channel.parent ? 'SendMessagesInThreads' : 'SendMessages');
  needUnlocked(user, channel);
}
