// What `heddle doctor` and `heddle init` ask Discord. All of it is REST, which spends none of the day's logins.
import {
  ChannelType,
  Client,
  DiscordAPIError,
  type Guild,
  PermissionsBitField,
  type REST,
  RESTJSONErrorCodes,
  Routes,
} from 'discord.js';
import { systemClock } from '../../base/clock.js';
import { messageOf, Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { checkApplication, inviteLink, tokenOf, WANTED_PERMISSIONS } from './application.js';
import { restOptions } from './requests.js';

export interface ChannelRights {
  id: string;
  /** Its id, where Discord keeps the name from the bot. */
  name: string;
  /** The permissions that the bot wants there and has not, as Discord's settings spell them. */
  lacks: string[];
}

export interface Bot {
  name: string;
  invite: string;
  /** The first 200 that it is in. */
  servers(): Promise<{ id: string; name: string }[]>;
  /** Those that the bot can view, and those that the config names and it can't. */
  channelsOf(serverId: string): Promise<ChannelRights[]>;
}

const TALKED_IN = [ChannelType.GuildText, ChannelType.GuildAnnouncement, ChannelType.GuildForum];

function refuse(error: unknown): never {
  throw new Refusal(`Discord did not answer about the bot's servers: ${messageOf(error)}. Try again in a moment.`);
}

async function rightsIn(guild: Guild, botId: string): Promise<ChannelRights[]> {
  const [member, channels] = await Promise.all([guild.members.fetch(botId), guild.channels.fetch()]);
  return [...channels.values()].flatMap((channel) => {
    if (!channel || !TALKED_IN.includes(channel.type)) return [];
    const missing = channel.permissionsFor(member).missing(new PermissionsBitField(WANTED_PERMISSIONS));
    return { id: channel.id, name: channel.name, lacks: missing.map((name) => name.replace(/\B(?=[A-Z])/g, ' ')) };
  });
}

/** Discord lists no channel that the bot can't view. Asked for one by its id, it tells hidden from unknown. */
async function isHidden(rest: REST, id: string): Promise<boolean> {
  try {
    await rest.get(Routes.channel(id));
    return false;
  } catch (error) {
    if (!(error instanceof DiscordAPIError)) throw error;
    return error.code === RESTJSONErrorCodes.MissingAccess;
  }
}

/** A binding that names no server is checked with the first, since a hidden channel does not say where it is. */
function namedIn({ channels, bindings }: Config, guildId: string, isFirst: boolean): Set<string> {
  const bound = bindings.filter(({ match }) => (match.guildId ? match.guildId === guildId : isFirst));
  const guild = channels.discord.guilds[guildId];
  const listed = [...Object.keys(guild?.channels ?? {}), ...(guild?.logChannel ? [guild.logChannel] : [])];
  return new Set([...listed, ...bound.flatMap(({ match }) => match.channelId ?? [])]);
}

/** Throws a `Refusal` if the token is missing or rejected, or the Message Content intent is off. */
export async function inspectBot(config: Config): Promise<Bot> {
  const client = new Client({ intents: [], rest: { ...restOptions(config, systemClock), retries: 1 } });
  const application = await checkApplication(client.rest.setToken(tokenOf(config)));
  async function channelsOf(guildId: string): Promise<ChannelRights[]> {
    const channels = await rightsIn(await client.guilds.fetch(guildId), application.bot?.id ?? application.id);
    for (const id of namedIn(config, guildId, client.guilds.cache.firstKey() === guildId)) {
      if (!channels.some((channel) => channel.id === id) && (await isHidden(client.rest, id)))
        channels.push({ id, name: id, lacks: ['View Channel'] });
    }
    return channels;
  }
  return {
    name: application.bot?.username ?? application.name,
    invite: inviteLink(application),
    servers: async () => (await client.guilds.fetch().catch(refuse)).map(({ id, name }) => ({ id, name })),
    channelsOf: (id) => channelsOf(id).catch(refuse),
  };
}
