import { z } from 'zod';
import { fail, parse } from './errors.js';
import { type MessageBody, messageBody, snowflake } from './message-schemas.js';
import { allowedIn, compose, type Draft, edit, findMessage, post, remove } from './messages.js';
import { type Channel, countBefore, isSystem, type Message, timeOf } from './model.js';
import { can, need, needSend, needUnlocked } from './permissions.js';
import { type Call, channelOf, type Routes } from './route.js';
import { wireMessage } from './wire.js';
import type { World } from './world.js';

/** Discord says only "a few minutes", so this is the least that those words can mean. */
const NONCE_WINDOW_MS = 2 * 60_000;
const TYPING_MS = 10_000;

const historyQuery = z
  .object({
    limit: z.coerce.number().int().min(1).max(100).default(50),
    before: snowflake.optional(),
    after: snowflake.optional(),
    around: snowflake.optional(),
  })
  .refine((q) => [q.before, q.after, q.around].filter(Boolean).length <= 1, 'Give one of before, after and around');

function historyPage(channel: Channel, { limit, before, after, around }: z.infer<typeof historyQuery>): Message[] {
  let end = before ? countBefore(channel, BigInt(before)) : channel.history.length;
  if (after) end = countBefore(channel, BigInt(after) + 1n) + limit;
  if (around) end = countBefore(channel, BigInt(around)) + Math.ceil(limit / 2);
  return channel.history.slice(Math.max(0, end - limit), end).reverse();
}

/** Checks a new message of the bot's against its rights in `channel`. */
export function draftOf(world: World, call: Call, channel: Channel, body: MessageBody): Draft {
  if (call.files.length > 0) need(world.bot, channel, 'AttachFiles');
  if (body.embeds?.length) need(world.bot, channel, 'EmbedLinks');
  return { ...compose(world, body, call.files), allowedMentions: allowedIn(world, body, call.name) };
}

export function messageRoutes(world: World): Routes {
  const { bot } = world;
  const byNonce = new Map<string, Message>();
  const wire = (message: Message): object => wireMessage(world, message, world.messageContent);
  const messageOf = (call: Call): Message =>
    findMessage(channelOf(world, call), call.params[1] ?? '') ?? fail('unknownMessage');

  function replyTarget(channel: Channel, reference: MessageBody['message_reference']): Message | undefined {
    if (!reference) return undefined;
    if (!can(bot, channel, 'ReadMessageHistory')) fail('replyNeedsHistory');
    const target = findMessage(channel, reference.message_id);
    if (target || reference.fail_if_not_exists === false) return target;
    return fail('unknownReply', { path: ['message_reference'], message: 'Unknown message' });
  }

  function send(call: Call): Message {
    const channel = channelOf(world, call);
    needSend(bot, channel);
    if (channel.type === 'dm' && !channel.owner?.acceptsDms) fail('closedDms');
    const body = parse(messageBody, call.body);
    const nonce = body.nonce ?? undefined;
    // A nonce belongs to its author, not to a channel.
    const earlier = body.enforce_nonce && nonce !== undefined ? byNonce.get(String(nonce)) : undefined;
    if (earlier && world.clock.now() - timeOf(earlier.id) < NONCE_WINDOW_MS) {
      return earlier.deleted ? fail('unknownMessage') : earlier;
    }
    const replyTo = replyTarget(channel, body.message_reference);
    const message = post(world, bot, channel, { ...draftOf(world, call, channel, body), replyTo, nonce });
    if (nonce !== undefined) byNonce.set(String(nonce), message);
    return message;
  }

  return {
    'POST /channels/:id/messages'(call) {
      const message = send(call);
      return { ...wire(message), nonce: message.nonce };
    },
    'GET /channels/:id/messages'(call) {
      const channel = channelOf(world, call);
      const query = parse(historyQuery, call.query);
      return can(bot, channel, 'ReadMessageHistory') ? historyPage(channel, query).map(wire) : [];
    },
    'GET /channels/:id/messages/:id'(call) {
      if (!can(bot, channelOf(world, call), 'ReadMessageHistory')) fail('missingAccess');
      return wire(messageOf(call));
    },
    'PATCH /channels/:id/messages/:id'(call) {
      const message = messageOf(call);
      if (message.author !== bot) fail('notAuthor');
      if (isSystem(message)) fail('systemMessage');
      if (message.channel.archived) fail('archived');
      needUnlocked(bot, message.channel);
      if (call.files.length > 0) need(bot, message.channel, 'AttachFiles');
      const body = parse(messageBody, call.body);
      edit(world, message, compose(world, body, call.files, message), allowedIn(world, body, call.name));
      return wire(message);
    },
    'DELETE /channels/:id/messages/:id'(call) {
      const message = messageOf(call);
      if (message.author !== bot) need(bot, message.channel, 'ManageMessages');
      remove(world, message);
    },
    'POST /channels/:id/typing'(call) {
      const channel = channelOf(world, call);
      needSend(bot, channel);
      channel.typingUntil = world.clock.now() + TYPING_MS;
    },
  };
}
