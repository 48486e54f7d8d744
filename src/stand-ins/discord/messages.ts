import { fail, invalid } from './errors.js';
import { type AllowedMentions, flatten, type MessageBody } from './message-schemas.js';
import {
  type Attachment,
  type Channel,
  countBefore,
  FLAGS,
  isForum,
  type Mentions,
  type Message,
  type Upload,
  type User,
} from './model.js';
import { can, canView } from './permissions.js';
import { INTENTS } from './state.js';
import { wireMessageEvent } from './wire.js';
import type { World } from './world.js';

export const MAX_FILE_BYTES = 10 * 1024 * 1024;
const PARSE_ALL: AllowedMentions = { parse: ['users', 'roles', 'everyone'], replied_user: true };
/** Suppress embeds, suppress notifications and components V2. */
const SETTABLE_FLAGS = 4 | 4096 | FLAGS.componentsV2;

type Content = Pick<Message, 'content' | 'embeds' | 'components' | 'attachments' | 'flags'>;
export type Draft = Partial<
  Content &
    Pick<
      Message,
      'type' | 'replyTo' | 'forward' | 'sticker' | 'poll' | 'nonce' | 'webhookId' | 'interaction' | 'ephemeral'
    >
> & { allowedMentions?: AllowedMentions };

function mentionsIn(world: World, message: Omit<Message, 'mentions' | 'pinged'>, allowed = PARSE_ALL): Mentions {
  const { channel, author, replyTo } = message;
  const text = [message.content, ...flatten(message.components).map((each) => each.content ?? '')].join('\n');
  const ids = (kind: 'users' | 'roles', pattern: RegExp): string[] =>
    [...text.matchAll(pattern)]
      .map(([, id = '']) => id)
      .filter((id) => allowed.parse?.includes(kind) || allowed[kind]?.includes(id));
  const users = new Set(ids('users', /<@!?(\d+)>/g).flatMap((id) => world.users.get(id) ?? []));
  if (replyTo && allowed.replied_user) users.add(replyTo.author);
  const roleIds = ids('roles', /<@&(\d+)>/g);
  const everyone = allowed.parse?.includes('everyone') === true && /@(everyone|here)/.test(text);
  return {
    users: [...users],
    roles: channel.guild?.roles.filter((role) => roleIds.includes(role.id)) ?? [],
    everyone: everyone && can(author, channel, 'MentionEveryone'),
  };
}

function announce(world: World, name: string, message: Message, data?: object): void {
  const { guild } = message.channel;
  if (!message.ephemeral && canView(world.bot, message.channel)) {
    const intent = guild ? INTENTS.guildMessages : INTENTS.directMessages;
    world.dispatch({ name, guild, intent, data: (readable) => data ?? wireMessageEvent(world, message, readable) });
  }
  world.changed();
}

export function store(world: World, uploads: Upload[]): Attachment[] {
  return uploads.map((upload) => {
    const attachment = { ...upload, id: world.nextId() };
    world.attachments.set(attachment.id, attachment);
    return attachment;
  });
}

/** Adds a message, with no check of the author's rights. Posting reopens a thread, and joins those it mentions. */
export function post(world: World, author: User, channel: Channel, { allowedMentions, ...draft }: Draft): Message {
  const opensPost = channel.parent && isForum(channel.parent) && !channel.lastMessageId && !draft.ephemeral;
  const fields = {
    id: opensPost ? channel.id : world.nextId(),
    type: draft.replyTo ? 19 : 0,
    content: '',
    embeds: [],
    components: [],
    attachments: [],
    flags: 0,
    ephemeral: false,
    editCount: 0,
    deleted: false,
    author,
    channel,
    ...draft,
  };
  const mentions = mentionsIn(world, fields, allowedMentions);
  const pinged = [...mentions.users, ...mentions.roles].map(({ id }) => id).concat(mentions.everyone ? 'everyone' : []);
  const message = { ...fields, mentions, pinged };
  if (!message.ephemeral) {
    if (channel.archived) world.updateThread(channel, { archived: false });
    for (const user of message.webhookId ? [] : [author, ...mentions.users]) world.joinThread(channel, user);
    channel.history.push(message);
    channel.lastMessageId = message.id;
    if (opensPost) channel.parent.lastMessageId = message.id;
    if (author === world.bot) channel.typingUntil = 0;
  }
  announce(world, 'MESSAGE_CREATE', message);
  return message;
}

export function edit(world: World, message: Message, change: Partial<Content>, allowed?: AllowedMentions): void {
  Object.assign(message, change, { editedAt: world.clock.now(), editCount: message.editCount + 1 });
  message.mentions = mentionsIn(world, message, allowed);
  announce(world, 'MESSAGE_UPDATE', message);
}

export function remove(world: World, message: Message): void {
  const { id, channel } = message;
  if (message.deleted) fail('unknownMessage');
  message.deleted = true;
  if (!message.ephemeral) channel.history.splice(countBefore(channel, BigInt(id)), 1);
  announce(world, 'MESSAGE_DELETE', message, { id, channel_id: channel.id, guild_id: channel.guild?.id });
}

/** Discord also sends an update for what is no edit, such as a pin or a link's preview. */
export function touch(world: World, message: Message, change: Partial<Pick<Message, 'embeds' | 'pinned'>>): void {
  Object.assign(message, change);
  announce(world, 'MESSAGE_UPDATE', message);
}

export function removeInBulk(world: World, messages: [Message, ...Message[]]): void {
  const [{ channel }] = messages;
  for (const message of messages) {
    message.deleted = true;
    channel.history.splice(countBefore(channel, BigInt(message.id)), 1);
  }
  const data = { ids: messages.map(({ id }) => id), channel_id: channel.id, guild_id: channel.guild?.id };
  announce(world, 'MESSAGE_DELETE_BULK', messages[0], data);
}

export function findMessage(channel: Channel, id: string): Message | undefined {
  const message = /^\d+$/.test(id) ? channel.history[countBefore(channel, BigInt(id))] : undefined;
  return message?.id === id ? message : undefined;
}

/** What a message holds once the bot's `body` is applied to it (`before`, for an edit). Refuses what Discord does. */
export function compose(world: World, body: MessageBody, files: Upload[], before?: Content): Content {
  if (files.some((file) => file.data.length > MAX_FILE_BYTES)) fail('fileTooLarge');
  const kept = (before?.attachments ?? []).filter(
    (file) => body.attachments === undefined || body.attachments?.some(({ id }) => id === file.id),
  );
  if (kept.length + files.length > 10) invalid('attachments', 'Must be 10 or fewer in length.');
  const lasting = (before?.flags ?? 0) & (FLAGS.ephemeral | FLAGS.componentsV2);
  const flags = lasting | ((body.flags ?? before?.flags ?? 0) & SETTABLE_FLAGS);
  // Discord trims what it stores, so history may differ from what was sent.
  const content = ((body.content === undefined ? before?.content : body.content) ?? '').trim();
  const embeds = (body.embeds === undefined ? before?.embeds : body.embeds) ?? [];
  const components = (body.components === undefined ? before?.components : body.components) ?? [];
  if (flags & FLAGS.componentsV2) {
    const all = flatten(components);
    if (content || embeds.length > 0) invalid('content', 'Cannot be used with components V2.');
    if (all.length > 40) invalid('components', 'Must be 40 or fewer in all.');
    if (all.map((each) => each.content ?? '').join('').length > 4000) invalid('components', 'Text exceeds 4000.');
  } else if (components.length > 5 || components.some((each) => each.type !== 1)) {
    invalid('components', 'Must be 5 or fewer action rows.');
  }
  if (content.length + embeds.length + components.length + kept.length + files.length === 0) fail('emptyMessage');
  return { content, embeds, components, flags, attachments: [...kept, ...store(world, files)] };
}

/** The mentions that `body` allows. Leaving that to the text is recorded as a violation. */
export function allowedIn(world: World, body: MessageBody, where: string, byWebhook = false): AllowedMentions {
  const allowed = body.allowed_mentions;
  if (!allowed) world.violations.push(`${where}: allowed_mentions is missing`);
  else if (allowed.parse?.length) world.violations.push(`${where}: allowed_mentions lets the text ping`);
  return allowed ?? { parse: byWebhook ? ['users'] : PARSE_ALL.parse };
}
