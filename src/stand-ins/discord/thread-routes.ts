import { z } from 'zod';
import { fail, invalid, parse } from './errors.js';
import { draftOf } from './message-routes.js';
import { messageBody, snowflake } from './message-schemas.js';
import { findMessage, post } from './messages.js';
import { type Channel, isForum, isSystem, type Tag, type User } from './model.js';
import { can, need, needSend, needUnlocked } from './permissions.js';
import { type Call, channelOf, type Routes } from './route.js';
import { activeThreads, wireChannel, wireMember, wireMessage, wireThreadList, wireThreadMember } from './wire.js';
import type { ThreadOptions, World } from './world.js';

const MAX_ACTIVE_THREADS = 1000;

const threadBody = z.object({
  name: z.string().trim().min(1).max(100),
  auto_archive_duration: z.literal([60, 1440, 4320, 10_080]).nullish(),
});
const standaloneBody = threadBody.extend({ type: z.literal([10, 11, 12]).nullish() });
const postBody = threadBody.extend({ message: messageBody, applied_tags: z.array(snowflake).max(5).nullish() });
const changeBody = threadBody.extend({ archived: z.boolean().nullish(), locked: z.boolean().nullish() }).partial();
const archiveQuery = z.object({
  before: z.iso.datetime({ offset: true }).optional(),
  limit: z.coerce.number().int().min(2).max(100).default(50),
});

export function threadRoutes(world: World): Routes {
  const { bot } = world;

  function threadOf(call: Call): Channel {
    const channel = channelOf(world, call);
    return channel.parent ? channel : fail('wrongChannelType');
  }

  function parentOf(call: Call): Channel {
    const channel = channelOf(world, call);
    return channel.type === 'text' || channel.type === 'announcement' ? channel : fail('wrongChannelType');
  }

  function userOf({ params: [, id = ''] }: Call): User {
    return id === '@me' ? bot : (world.users.get(id) ?? fail('unknownUser'));
  }

  function create(parent: Channel, body: z.infer<typeof threadBody>, options: ThreadOptions): Channel {
    const active = [...(parent.guild?.channels ?? [])].filter((channel) => channel.parent && !channel.archived);
    if (active.length >= MAX_ACTIVE_THREADS) fail('tooManyThreads');
    const autoArchiveMinutes = body.auto_archive_duration ?? undefined;
    return world.addThread(parent, body.name, { ...options, by: bot, autoArchiveMinutes });
  }

  function tagsFor(forum: Channel, ids: string[]): Tag[] {
    const tags = ids.map((id) => forum.tags.find((tag) => tag.id === id) ?? invalid('applied_tags', 'Unknown tag'));
    const usable = (tag: Tag): boolean => !tag.moderated || can(bot, forum, 'ManageThreads');
    if (forum.requireTag && tags.length === 0) fail(forum.tags.some(usable) ? 'tagRequired' : 'onlyModeratedTags');
    return tags.every(usable) ? tags : fail('missingPermissions');
  }

  function createPost(call: Call, forum: Channel): object {
    need(bot, forum, 'SendMessages');
    const body = parse(postBody, call.body);
    const tags = tagsFor(forum, body.applied_tags ?? []);
    const draft = draftOf(world, call, forum, body.message);
    const thread = create(forum, body, { tags });
    const message = wireMessage(world, post(world, bot, thread, draft), true);
    return { ...wireChannel(thread, bot), message };
  }

  function archived(call: Call, wanted: (thread: Channel) => boolean): object {
    const parent = channelOf(world, call);
    if (!can(bot, parent, 'ReadMessageHistory')) fail('missingAccess');
    const { before, limit } = parse(archiveQuery, call.query);
    const threads = world
      .threads(parent)
      .filter(
        (thread) => thread.archived && wanted(thread) && (!before || thread.archiveChangedAt < Date.parse(before)),
      )
      .sort((a, b) => b.archiveChangedAt - a.archiveChangedAt);
    return { ...wireThreadList(threads.slice(0, limit), bot), has_more: threads.length > limit };
  }

  return {
    'POST /channels/:id/messages/:id/threads'(call) {
      const parent = parentOf(call);
      need(bot, parent, 'CreatePublicThreads');
      const body = parse(threadBody, call.body);
      const from = findMessage(parent, call.params[1] ?? '') ?? fail('unknownMessage');
      if (isSystem(from)) fail('systemMessage');
      if (world.channels.has(from.id)) fail('threadExists');
      return wireChannel(create(parent, body, { from }), bot);
    },
    'POST /channels/:id/threads'(call) {
      if (isForum(channelOf(world, call))) return createPost(call, channelOf(world, call));
      const parent = parentOf(call);
      const body = parse(standaloneBody, call.body);
      const type = body.type ?? 12;
      if ((type === 10) !== (parent.type === 'announcement')) fail('wrongChannelType');
      need(bot, parent, type === 12 ? 'CreatePrivateThreads' : 'CreatePublicThreads');
      const thread = create(parent, body, { private: type === 12 });
      if (type !== 12) post(world, bot, parent, { type: 18, content: thread.name, allowedMentions: {} });
      return wireChannel(thread, bot);
    },
    'GET /channels/:id': (call) => wireChannel(channelOf(world, call), bot),
    'PATCH /channels/:id'(call) {
      const thread = threadOf(call);
      const body = parse(changeBody, call.body);
      needUnlocked(bot, thread);
      if (thread.archived && body.archived !== false) fail('archived');
      const locked = body.locked ?? thread.locked;
      const onlyReopens = body.archived === false && !body.name && !body.auto_archive_duration;
      if (locked !== thread.locked || (thread.owner !== bot && !onlyReopens)) need(bot, thread, 'ManageThreads');
      world.updateThread(thread, {
        name: body.name ?? thread.name,
        archived: body.archived ?? thread.archived,
        autoArchiveMinutes: body.auto_archive_duration ?? thread.autoArchiveMinutes,
        locked,
      });
      return wireChannel(thread, bot);
    },
    'DELETE /channels/:id'(call) {
      const channel = channelOf(world, call);
      need(bot, channel, channel.parent ? 'ManageThreads' : 'ManageChannels');
      world.deleteChannel(channel);
      return wireChannel(channel, bot);
    },
    'GET /channels/:id/thread-members/:id'(call) {
      const [thread, user] = [threadOf(call), userOf(call)];
      if (!thread.guild || !thread.members.has(user)) fail('unknownMember');
      const member = call.query.with_member === 'true' ? wireMember(thread.guild, user) : undefined;
      return { ...wireThreadMember(thread, user), member };
    },
    'PUT /channels/:id/thread-members/:id'(call) {
      const [thread, user] = [threadOf(call), userOf(call)];
      if (thread.archived) fail('archived');
      if (user !== bot) needSend(bot, thread);
      if (!can(user, thread, 'ViewChannel')) fail('missingAccess');
      world.joinThread(thread, user);
    },
    'GET /guilds/:id/threads/active': ({ params: [id = ''] }) =>
      wireThreadList(activeThreads(world.guilds.get(id) ?? fail('unknownGuild'), bot).reverse(), bot),
    'GET /channels/:id/threads/archived/public': (call) => archived(call, (thread) => thread.type !== 'privateThread'),
    'GET /channels/:id/threads/archived/private'(call) {
      if (!can(bot, channelOf(world, call), 'ManageThreads')) fail('missingAccess');
      return archived(call, (thread) => thread.type === 'privateThread');
    },
    'GET /channels/:id/users/@me/threads/archived/private': (call) =>
      archived(call, (thread) => thread.type === 'privateThread' && thread.members.has(bot)),
  };
}
