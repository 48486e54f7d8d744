import { unescape } from 'node:querystring';
import type { Env } from './config.js';
import { providerKeyNames } from './providers.js';
import type { ConfigFile } from './schema.js';

export const TOKEN_NAMES = ['DISCORD_TOKEN', 'DISCORD_BOT_TOKEN'];
const SECRET_NAME = /(?:key|token|secret|password|authorization|cookie|(?:^|[_-])(?:pass|pat|auth))$/i;
/** Stand-ins such as "ollama" or "postgres": to hide one would blank out that word in every reply. */
const STAND_IN = /^(?:.{0,7}|[a-z]{8,10})$/;

/** Every value that must never be shown. `variables` names those that the config or its `.env` brought in. */
export function secretsOf(settings: ConfigFile, env: Env, variables: Iterable<string>): string[] {
  const { channels, models, tools, mcp, agents, database } = settings;
  const providers = Object.values(models.providers);
  const servers = Object.values(mcp.servers);
  const named = [
    ...[...providerKeyNames, ...TOKEN_NAMES, ...variables].map((name) => ({ [name]: env[name] })),
    ...providers.map(({ headers = {} }) => headers),
    ...servers.flatMap((server) => [server.env, server.headers]),
    ...agents.list.map(({ runtime }) => runtime?.env ?? {}),
  ];
  const addresses = [
    database,
    channels.discord.apiUrl,
    tools.web.search?.baseUrl,
    ...providers.map(({ baseUrl }) => baseUrl),
    ...servers.map(({ url }) => url),
  ];
  const all = [
    channels.discord.token,
    tools.web.search?.apiKey,
    ...providers.map(({ apiKey }) => apiKey),
    ...named.flatMap(secretValues),
    ...addresses.flatMap((address) => (address ? secretsInAddress(new URL(address)) : [])),
  ];
  const bare = all.map((secret = '') => secret.trim().replace(/^(?:Bearer|Basic|Bot|Token) +/i, ''));
  return [...new Set(bare)].filter((secret) => !STAND_IN.test(secret));
}

function secretValues(values: Env): (string | undefined)[] {
  return Object.entries(values).flatMap(([name, value]) => (SECRET_NAME.test(name) ? [value] : []));
}

function secretsInAddress({ password, searchParams }: URL): (string | undefined)[] {
  return [password, unescape(password), ...secretValues(Object.fromEntries(searchParams))];
}
