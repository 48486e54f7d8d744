import { Client, GatewayIntentBits as Intent, Options, type WebSocketOptions } from 'discord.js';
import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import { restOptions } from './requests.js';
import type { Shards } from './shards.js';

/** A rate limit that lasts longer fails the request, which then holds up nothing else while it waits to be retried. */
export const LONGEST_WAIT_MS = 6000;
const CACHED_PEOPLE = 1000;

/** A client that keeps little, and never retries: a request of unknown outcome is checked before it is repeated. */
export function createClient(config: Config, clock: Clock, ws: WebSocketOptions, shards?: Shards): Client {
  const people = {
    maxSize: CACHED_PEOPLE,
    keepOverLimit: ({ id, client }: { id: string; client: Client }) => id === client.user?.id,
  };
  return new Client({
    intents: [Intent.Guilds, Intent.GuildMessages, Intent.DirectMessages, Intent.MessageContent],
    ...(shards ? { shards: shards.ids, shardCount: shards.count } : { shards: 'auto' }),
    ws,
    waitGuildTimeout: 2000,
    rest: {
      ...restOptions(config, clock),
      retries: 0,
      globalRequestsPerSecond: config.channels.discord.requestsPerSecond,
      rejectOnRateLimit: ({ retryAfter }) => retryAfter > LONGEST_WAIT_MS,
    },
    makeCache: Options.cacheWithLimits({
      MessageManager: 0,
      ReactionManager: 0,
      PresenceManager: 0,
      VoiceStateManager: 0,
      ThreadMemberManager: 0,
      GuildEmojiManager: 0,
      GuildStickerManager: 0,
      GuildScheduledEventManager: 0,
      StageInstanceManager: 0,
      GuildMemberManager: people,
      UserManager: people,
    }),
  });
}
