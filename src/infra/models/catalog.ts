import type { Logger } from 'pino';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../config/config.js';
import { type BuiltInProvider, builtInProviders, keyNameIn } from '../config/providers.js';
import type { ModelApi } from '../config/schema.js';
import { type AuthProfile, readAuthProfiles } from './auth-profiles.js';
import type { Listing } from './prices.js';
import type { Survey } from './survey.js';
import { ModelFault } from './types.js';

/** A shorter key is a stand-in such as "ollama", and hiding it would blank out that word. */
const MIN_SECRET_CHARS = 8;

type ProviderEntry = Config['models']['providers'][string];
type ModelEntry = ProviderEntry['models'][number];

interface Key {
  value: string;
  /** Where an operator would change it. */
  source: string;
}

interface Provider {
  id: string;
  api: ModelApi;
  baseUrl: string;
  /** In lower case, so that one can take the place of the key's header. */
  headers: Record<string, string>;
  builtIn?: BuiltInProvider;
  key?: Key;
  /** A server of the operator's own may take no key. */
  needsKey: boolean;
  models: ModelEntry[];
}

/** All that it takes to call one model as one agent. */
export interface ModelRoute extends ModelEntry {
  name: string;
  provider: Provider;
  key?: Key;
  /** What `Facts` has learnt from the model's server and from the catalogue. */
  survey?: Survey;
  listing?: Listing;
}

/** Rate limits and rights go with the key, so a model counts once for each. */
export function keyOf({ name, key }: ModelRoute): string {
  return `${name} ${key?.source}`;
}

/** Where a server's own endpoints are, beside those that copy another's API. */
export function rootOf({ provider }: ModelRoute): string {
  return provider.baseUrl.replace(/\/v1$/, '');
}

/** Which providers, models and keys there are. */
export class Catalog {
  /** The models that the config names. */
  readonly names: string[];
  readonly secrets: string[];
  private readonly providers = new Map<string, Provider>();
  private readonly profiles = new Map<string, AuthProfile[]>();

  constructor(
    private readonly config: Config,
    log: Logger,
  ) {
    for (const id of builtInProviders.keys()) this.providers.set(id, describe(id, { models: [] }, config));
    for (const [id, entry] of Object.entries(config.models.providers)) {
      this.providers.set(id.toLowerCase(), describe(id, entry, config));
    }
    const agents = [...config.agentsById.values()];
    for (const agent of agents) this.profiles.set(agent.id, readAuthProfiles(agent.agentDir, log));
    const providers = [...this.providers.values()];
    const profileKeys = [...this.profiles.values()].flat().map(({ key }) => key);
    this.secrets = [...config.secrets, ...profileKeys.filter((key) => key.length >= MIN_SECRET_CHARS)];
    const named = [
      ...agents.flatMap((agent) => [...agent.model, ...(agent.subagents.model ?? [])]),
      ...(config.agents.defaults.subagents.model ?? []),
      ...providers.flatMap(({ id, models }) => models.map((model) => `${id}/${model.id}`)),
    ];
    this.names = [...new Map(named.map((name) => [name.toLowerCase(), name])).values()];
  }

  /** The route of the first agent that has one. */
  anyRoute(name: string): ModelRoute | undefined {
    for (const agentId of this.profiles.keys()) {
      const route = this.route(agentId, name);
      if (!(route instanceof ModelFault)) return route;
    }
    return undefined;
  }

  /** The way to a model, or why there is none. A provider's list of models limits only those for chat. */
  route(agentId: string, wanted: string, { isChat = true } = {}): ModelRoute | ModelFault {
    const [providerId = '', ...rest] = (this.spelling(wanted.trim()) ?? wanted.trim()).split('/');
    const id = rest.join('/');
    const provider = this.providers.get(providerId.toLowerCase());
    if (!provider || !/^\S+$/.test(id)) {
      const known = [...this.providers.values()].map((each) => each.id).join(', ');
      const fix = `Write "provider/id" with one of ${known}, or add the provider under models.providers.`;
      return new ModelFault('other', `There is no model "${wanted}". ${fix}`);
    }
    const unlisted = isChat && provider.models.length > 0 ? undefined : { id };
    const entry = provider.models.find((model) => model.id === id) ?? unlisted;
    if (!entry) {
      const fix = `Add it there, or use one of: ${provider.models.map((model) => model.id).join(', ')}.`;
      return new ModelFault('other', `"${id}" is not in models.providers.${provider.id}.models. ${fix}`);
    }
    const key = this.profileKey(agentId, provider) ?? provider.key;
    if (!key && provider.needsKey && provider.builtIn) {
      const { title, keyNames, keyUrl } = provider.builtIn;
      return new ModelFault('auth', `There is no key for ${title}. Get one at ${keyUrl} and set ${keyNames[0]}.`);
    }
    return { ...entry, name: `${provider.id}/${id}`, provider, key };
  }

  /** How the config writes a model's name, if it does. */
  spelling(name: string): string | undefined {
    const lower = name.toLowerCase();
    return this.names.find((each) => each.toLowerCase() === lower);
  }

  private profileKey(agentId: string, provider: Provider): Key | undefined {
    const inherits = this.config.agentsById.get(agentId)?.inheritAuth ?? true;
    for (const owner of inherits ? [agentId, 'main'] : [agentId]) {
      const profile = this.profiles.get(owner)?.find((each) => each.provider === provider.id.toLowerCase());
      if (profile) return { value: profile.key, source: `the auth-profiles.json of the agent "${owner}"` };
    }
    return undefined;
  }
}

function describe(id: string, entry: ProviderEntry, { env, file }: Config): Provider {
  const builtIn = builtInProviders.get(id.toLowerCase());
  const api = entry.api ?? builtIn?.api ?? 'openai-completions';
  const moved = builtIn?.urlName && env[builtIn.urlName]?.trim();
  const address = entry.baseUrl ?? (moved || builtIn?.baseUrl);
  if (!address) {
    throw new Refusal(`${file}: models.providers.${id} needs a baseUrl, such as "https://api.example.com/v1".`);
  }
  let baseUrl = address.replace(/\/+$/, '');
  const isOllamaHost = !entry.baseUrl && id.toLowerCase() === 'ollama';
  // Ollama's own variable is often a bare host, with or without a port.
  if (isOllamaHost && !baseUrl.includes('://')) baseUrl = `http://${baseUrl}${/:\d+$/.test(baseUrl) ? '' : ':11434'}`;
  // Their makers write these addresses without the version.
  if ((isOllamaHost || api === 'anthropic-messages') && !baseUrl.endsWith('/v1')) baseUrl += '/v1';

  const keyName = builtIn && keyNameIn(env, builtIn);
  const value = entry.apiKey || (keyName && env[keyName]?.trim());
  const source = (!entry.apiKey && keyName) || `models.providers.${id}.apiKey`;
  const needsKey = !entry.baseUrl && !builtIn?.keyOptional;
  const headers = Object.fromEntries(
    Object.entries(entry.headers ?? {}).map(([name, text]) => [name.toLowerCase(), text]),
  );
  return {
    id,
    api,
    baseUrl,
    headers,
    builtIn,
    key: value ? { value, source } : undefined,
    needsKey,
    models: entry.models,
  };
}
