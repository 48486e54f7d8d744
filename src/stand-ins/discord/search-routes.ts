import { z } from 'zod';
import { fail, parse } from './errors.js';
import { embedText, snowflake } from './message-schemas.js';
import { type Channel, isSystem, type Message } from './model.js';
import { can, canView } from './permissions.js';
import type { Routes } from './route.js';
import { wireMessage, wireThreadList } from './wire.js';
import type { World } from './world.js';

const searchQuery = z.object({
  content: z.string().max(1024).default(''),
  channel_id: snowflake.optional(),
  min_id: snowflake.optional(),
  max_id: snowflake.optional(),
  limit: z.coerce.number().int().min(1).max(25).default(25),
  offset: z.coerce.number().int().min(0).max(9975).default(0),
  include_nsfw: z.stringbool().default(false),
});

const wordsIn = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

/** Finds whole words, the newest message first, in all that the bot can read: it knows nothing of who is asking. */
export function searchRoutes(world: World): Routes {
  const { bot } = world;
  return {
    'GET /guilds/:id/messages/search'({ params: [id = ''], query }) {
      const guild = world.guilds.get(id) ?? fail('unknownGuild');
      const { content, channel_id, min_id = '0', max_id, limit, offset, include_nsfw } = parse(searchQuery, query);
      if (!world.messageContent) fail('missingAccess');
      if (!guild.isIndexed) fail('notIndexed');
      const isSearched = (channel: Channel): boolean =>
        canView(bot, channel) &&
        can(bot, channel, 'ReadMessageHistory') &&
        (include_nsfw || !(channel.parent ?? channel).nsfw) &&
        (!channel_id || channel.id === channel_id || channel.parent?.id === channel_id);
      const isHit = (message: Message): boolean => {
        const words = wordsIn([message.content, ...message.embeds.flatMap(embedText)].join(' '));
        const isInRange = BigInt(message.id) > BigInt(min_id) && (!max_id || BigInt(message.id) < BigInt(max_id));
        return isInRange && !isSystem(message) && wordsIn(content).every((word) => words.includes(word));
      };
      const hits = [...guild.channels]
        .filter(isSearched)
        .flatMap(({ history }) => history.filter(isHit))
        .sort((a, b) => Number(BigInt(b.id) - BigInt(a.id)));
      const page = hits.slice(offset, offset + limit);
      const threads = new Set(page.map(({ channel }) => channel).filter(({ parent }) => parent));
      return {
        messages: page.map((message) => [{ ...wireMessage(world, message, true), reactions: undefined, hit: true }]),
        total_results: hits.length,
        doing_deep_historical_index: false,
        ...wireThreadList([...threads], bot),
      };
    },
  };
}
