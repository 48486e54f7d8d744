import { Refusal } from '../../base/errors.js';
import type { Agent, Config } from '../../infra/config/config.js';
import type { ToolFilter } from '../../infra/config/schema.js';
import type { PersonId, Place } from '../../infra/store/records.js';

interface PlaceRules {
  agentId: string;
  requireMention: boolean;
  autoThread: boolean;
  /** The server's filter and the channel's. */
  tools: ToolFilter[];
}

/** A thread takes its parent channel's rules. */
export const channelOf = (place: Place): string => place.parentId ?? place.id;

/** Where to write to somebody directly, whether or not they have ever written to the bot. */
export const directTo = (personId: PersonId): Place => ({ id: `person:${personId}`, kind: 'direct', personId });

/** What the config says about a place: the most specific setting wins. */
export function rulesFor(config: Config, place: Place): PlaceRules {
  const { discord } = config.channels;
  const guild = place.guildId ? discord.guilds[place.guildId] : undefined;
  const channel = guild?.channels?.[channelOf(place)];
  const matching = config.bindings.filter(
    ({ match: { guildId, channelId } }) =>
      (!guildId || guildId === place.guildId) && (!channelId || channelId === place.id || channelId === place.parentId),
  );
  const binding =
    matching.find(({ match }) => match.channelId === place.id) ??
    matching.find(({ match }) => match.channelId) ??
    matching.find(({ match }) => match.guildId) ??
    matching[0];
  const autoThread = channel?.autoThread ?? binding?.autoThread ?? guild?.autoThread ?? discord.autoThread;
  return {
    agentId: binding?.agentId ?? 'main',
    requireMention: channel?.requireMention ?? guild?.requireMention ?? discord.requireMention,
    autoThread: autoThread && place.kind === 'channel',
    tools: [guild?.tools, channel?.tools].filter((filter) => filter !== undefined),
  };
}

export function agentNamed(config: Config, id: string): Agent {
  const agent = config.agentsById.get(id.toLowerCase());
  if (agent) return agent;
  throw new Refusal(`There is no agent "${id}" in the config. It has: ${[...config.agentsById.keys()].join(', ')}.`);
}
