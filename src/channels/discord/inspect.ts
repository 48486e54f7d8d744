// What `heddle doctor` and `heddle init` ask Discord. All of it is REST, which spends none of the day's logins.
import { ChannelType, Client, type Guild, PermissionsBitField } from 'discord.js';
import { messageOf, Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { checkApplication, inviteLink, WANTED_PERMISSIONS } from './application.js';

export interface ChannelRights {
  id: string;
  name: string;
  /** The permissions that the bot wants there and has not, as Discord's settings spell them. */
  lacks: string[];
}

export interface Bot {
  name: string;
  invite: string;
  /** The first 200 that it is in. */
  servers(): Promise<{ id: string; name: string }[]>;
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

/** Throws a `Refusal` if the token is missing or rejected, or the Message Content intent is off. */
export async function inspectBot({ channels: { discord } }: Config): Promise<Bot> {
  if (!discord.token) throw new Refusal('There is no bot token. Set DISCORD_TOKEN, or run `heddle init`.');
  const client = new Client({ intents: [], rest: { api: discord.apiUrl.replace(/\/+$/, ''), retries: 1 } });
  const application = await checkApplication(client.rest.setToken(discord.token));
  return {
    name: application.bot?.username ?? application.name,
    invite: inviteLink(application),
    servers: async () => (await client.guilds.fetch().catch(refuse)).map(({ id, name }) => ({ id, name })),
    channelsOf: (id) =>
      client.guilds
        .fetch(id)
        .then((guild) => rightsIn(guild, application.bot?.id ?? application.id))
        .catch(refuse),
  };
}
