// The JSON that Discord sends for each thing.
import type { APIAttachment, APIUser } from 'discord-api-types/v10';
import {
  type Attachment,
  CHANNEL_TYPES,
  type Channel,
  type Guild,
  isForum,
  type Message,
  type Poll,
  type Role,
  timeOf,
  type User,
} from './model.js';
import { bitsOf, canView } from './permissions.js';

/** What the JSON of a thing depends on, besides the thing. */
interface Viewpoint {
  readonly bot: User;
  readonly origin: string;
  readonly clock: { now(): number };
  readonly channels: ReadonlyMap<string, Channel>;
}

const OBFUSCATED = 1 << 17;
const LINK_LIFE_S = 24 * 3600;
const iso = (ms: number): string => new Date(ms).toISOString();

export function wireUser({ id, name, bot }: User): APIUser {
  return { id, username: name, global_name: bot ? null : name, discriminator: '0', avatar: null, ...(bot && { bot }) };
}

export function wireRole(role: Role, bot: User): object {
  const position = role.guild.roles.indexOf(role);
  return {
    id: role.id,
    name: role.name,
    permissions: String(role.permissions),
    position,
    color: 0,
    colors: { primary_color: 0, secondary_color: null, tertiary_color: null },
    hoist: false,
    mentionable: true,
    flags: 0,
    managed: position === 1,
    tags: position === 1 ? { bot_id: bot.id } : undefined,
  };
}

/** Without `user`, as it is inside a message. */
export function wireMembership(guild: Guild, user: User): object {
  const roles = (guild.members.get(user) ?? []).map((role) => role.id);
  return { roles, nick: user.nickname ?? null, joined_at: iso(timeOf(guild.id)), deaf: false, mute: false, flags: 0 };
}

export const wireMember = (guild: Guild, user: User): object => ({
  ...wireMembership(guild, user),
  user: wireUser(user),
});

export function wireThreadMember(thread: Channel, user: User): object {
  return { id: thread.id, user_id: user.id, join_timestamp: iso(timeOf(thread.id)), flags: 0 };
}

export function wireChannel(channel: Channel, bot: User): object {
  const { id, name, guild, parent, owner } = channel;
  const base = { id, type: CHANNEL_TYPES[channel.type], last_message_id: channel.lastMessageId ?? null, flags: 0 };
  if (!guild) return { ...base, recipients: owner && [wireUser(owner)] };
  const placed = { ...base, name, guild_id: guild.id, parent_id: parent?.id ?? null, rate_limit_per_user: 0 };
  if (!parent) {
    return {
      ...placed,
      position: 0,
      topic: channel.topic ?? null,
      nsfw: channel.nsfw ?? false,
      permission_overwrites: [...channel.overwrites].map(([target, { allow, deny }]) => ({
        id: target.id,
        type: 'bot' in target ? 1 : 0,
        allow: String(allow),
        deny: String(deny),
      })),
      ...(isForum(channel) && {
        flags: channel.requireTag ? 16 : 0,
        available_tags: channel.tags.map((tag) => ({ ...tag, emoji_id: null, emoji_name: null })),
      }),
    };
  }
  return {
    ...placed,
    owner_id: owner?.id,
    message_count: channel.history.length,
    member_count: channel.members.size,
    member: channel.members.has(bot) ? wireThreadMember(channel, bot) : undefined,
    applied_tags: isForum(parent) ? channel.tags.map((tag) => tag.id) : undefined,
    thread_metadata: {
      archived: channel.archived,
      locked: channel.locked,
      archive_timestamp: iso(channel.archiveChangedAt),
      auto_archive_duration: channel.autoArchiveMinutes,
      create_timestamp: iso(timeOf(id)),
    },
  };
}

export function wireThreadList(threads: Channel[], bot: User): { threads: object[]; members: object[] } {
  return {
    threads: threads.map((thread) => wireChannel(thread, bot)),
    members: threads.filter((thread) => thread.members.has(bot)).map((thread) => wireThreadMember(thread, bot)),
  };
}

export const activeThreads = (guild: Guild, user: User): Channel[] =>
  [...guild.channels].filter((channel) => channel.parent && !channel.archived && canView(user, channel));

/** Without threads. */
export const channelsOf = (guild: Guild): Channel[] => [...guild.channels].filter((channel) => !channel.parent);

/** A channel as the gateway sends it. Of one that the bot can't view, it tells little more than the id. */
export function wireChannelEvent(channel: Channel, bot: User): object {
  const { id, guild } = channel;
  if (!guild || canView(bot, channel)) return wireChannel(channel, bot);
  return {
    id,
    type: CHANNEL_TYPES[channel.type],
    guild_id: guild.id,
    name: '___hidden___',
    flags: OBFUSCATED,
    position: 0,
    parent_id: null,
    last_message_id: null,
    permission_overwrites: [{ id: guild.id, type: 0, allow: '0', deny: String(bitsOf(['ViewChannel'])) }],
    ...(isForum(channel) && { available_tags: [] }),
  };
}

export function wireGuild(guild: Guild, bot: User): object {
  const roles = guild.roles.map((role) => wireRole(role, bot));
  const unused = { icon: null, features: [], emojis: [], stickers: [], preferred_locale: 'en-US', premium_tier: 0 };
  return { id: guild.id, name: guild.name, owner_id: guild.owner.id, roles, ...unused };
}

/** Without the privileged members intent, the only member listed is the bot. */
export function wireGuildCreate(guild: Guild, bot: User): object {
  return {
    ...wireGuild(guild, bot),
    unavailable: false,
    joined_at: iso(timeOf(guild.id)),
    member_count: guild.members.size,
    members: [wireMember(guild, bot)],
    channels: channelsOf(guild).map((channel) => wireChannelEvent(channel, bot)),
    threads: wireThreadList(activeThreads(guild, bot), bot).threads,
  };
}

function wireAttachment(view: Viewpoint, { id, name, data, contentType, seconds }: Attachment): APIAttachment {
  const expiry = (Math.floor(view.clock.now() / 1000) + LINK_LIFE_S).toString(16);
  const url = `${view.origin}/attachments/${id}/${encodeURIComponent(name)}?ex=${expiry}`;
  const voice = seconds && { duration_secs: seconds, waveform: data.toString('base64', 0, 256) };
  return { id, filename: name, size: data.length, content_type: contentType, url, proxy_url: url, ...voice };
}

function wireContent(view: Viewpoint, message: Message, readable: boolean): object {
  return {
    type: message.type,
    content: readable ? message.content : '',
    embeds: readable ? message.embeds.map((embed) => ({ type: 'rich', ...embed })) : [],
    components: readable ? message.components : [],
    attachments: readable ? message.attachments.map((file) => wireAttachment(view, file)) : [],
    sticker_items: message.sticker && [{ id: message.id, name: message.sticker, format_type: 1 }],
    mentions: message.mentions.users.map(wireUser),
    mention_roles: message.mentions.roles.map((role) => role.id),
    flags: message.flags,
    timestamp: iso(timeOf(message.id)),
    edited_timestamp: message.editedAt === undefined ? null : iso(message.editedAt),
  };
}

function wirePoll({ question, answers }: Poll): object {
  const counts = Object.values(answers).map((count, index) => ({ id: index + 1, count, me_voted: false }));
  return {
    question: { text: question },
    answers: Object.keys(answers).map((text, index) => ({ answer_id: index + 1, poll_media: { text } })),
    results: { is_finalized: false, answer_counts: counts.filter(({ count }) => count > 0) },
  };
}

/** `contentIntent` is whether the reader has the Message Content intent. */
export function wireMessage(view: Viewpoint, message: Message, contentIntent: boolean, nested = false): object {
  const { channel, replyTo, forward, interaction } = message;
  const readable =
    contentIntent || !channel.guild || message.author === view.bot || message.mentions.users.includes(view.bot);
  const referenced = replyTo ?? forward;
  const thread = channel.id === message.id ? undefined : view.channels.get(message.id);
  return {
    id: message.id,
    channel_id: channel.id,
    author: wireUser(message.author),
    ...wireContent(view, message, readable),
    mention_everyone: message.mentions.everyone,
    poll: readable && message.poll ? wirePoll(message.poll) : undefined,
    reactions:
      message.reactions &&
      Object.entries(message.reactions).map(([name, count]) => ({ emoji: { id: null, name }, count, me: false })),
    pinned: message.pinned ?? false,
    tts: false,
    webhook_id: message.webhookId,
    application_id: interaction && view.bot.id,
    interaction_metadata: interaction && {
      ...interaction,
      user: wireUser(interaction.user),
      authorizing_integration_owners: { 0: channel.guild?.id ?? '0' },
    },
    thread: thread && wireChannel(thread, view.bot),
    message_reference: referenced && {
      type: forward ? 1 : 0,
      message_id: referenced.id,
      channel_id: referenced.channel.id,
      guild_id: referenced.channel.guild?.id,
    },
    message_snapshots: forward && [{ message: wireContent(view, forward, readable) }],
    ...(replyTo &&
      !nested && { referenced_message: replyTo.deleted ? null : wireMessage(view, replyTo, contentIntent, true) }),
  };
}

/** A message as the gateway sends it, with what REST leaves out. */
export function wireMessageEvent(view: Viewpoint, message: Message, contentIntent: boolean): object {
  const { guild, type } = message.channel;
  return {
    ...wireMessage(view, message, contentIntent),
    channel_type: CHANNEL_TYPES[type],
    guild_id: guild?.id,
    member: guild && !message.webhookId ? wireMembership(guild, message.author) : undefined,
    nonce: message.editCount === 0 ? message.nonce : undefined,
  };
}
