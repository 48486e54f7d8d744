import type { Env } from './config.js';
import type { ModelApi } from './schema.js';

/** A provider that works with no entry under `models.providers`. */
export interface BuiltInProvider {
  title: string;
  api: ModelApi;
  baseUrl: string;
  /** The environment variable that moves `baseUrl`. */
  urlName?: string;
  /** The environment variables that may hold its key, the usual one first. */
  keyNames: readonly [string, ...string[]];
  keyOptional?: true;
  /** Where to get a key. */
  keyUrl: string;
  /** The model to use when this provider's key is all that was given. */
  defaultModel?: string;
  /** For a model whose own is not configured. */
  contextWindow: number;
}

/** In the order in which `defaultModel` prefers them. */
export const builtInProviders: ReadonlyMap<string, BuiltInProvider> = new Map(
  Object.entries<BuiltInProvider>({
    anthropic: {
      title: 'Anthropic',
      api: 'anthropic-messages',
      baseUrl: 'https://api.anthropic.com/v1',
      urlName: 'ANTHROPIC_BASE_URL',
      keyNames: ['ANTHROPIC_API_KEY'],
      keyUrl: 'https://console.anthropic.com/settings/keys',
      defaultModel: 'claude-sonnet-5-6',
      contextWindow: 200_000,
    },
    openai: {
      title: 'OpenAI',
      api: 'openai-responses',
      baseUrl: 'https://api.openai.com/v1',
      urlName: 'OPENAI_BASE_URL',
      keyNames: ['OPENAI_API_KEY'],
      keyUrl: 'https://platform.openai.com/api-keys',
      defaultModel: 'gpt-6-sol',
      contextWindow: 200_000,
    },
    google: {
      title: 'Google',
      api: 'google-generative-ai',
      baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
      keyNames: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'],
      keyUrl: 'https://aistudio.google.com/apikey',
      defaultModel: 'gemini-flash-latest',
      contextWindow: 1_000_000,
    },
    openrouter: {
      title: 'OpenRouter',
      api: 'openai-completions',
      baseUrl: 'https://openrouter.ai/api/v1',
      keyNames: ['OPENROUTER_API_KEY'],
      keyUrl: 'https://openrouter.ai/settings/keys',
      defaultModel: 'openrouter/auto',
      contextWindow: 128_000,
    },
    ollama: {
      title: 'Ollama',
      api: 'openai-completions',
      baseUrl: 'http://127.0.0.1:11434/v1',
      urlName: 'OLLAMA_HOST',
      keyNames: ['OLLAMA_API_KEY'],
      keyOptional: true,
      keyUrl: 'https://ollama.com/settings/keys',
      contextWindow: 32_000,
    },
  }),
);

/** Every environment variable that may hold a provider's key. */
export const providerKeyNames: readonly string[] = [...builtInProviders.values()].flatMap(({ keyNames }) => keyNames);

/** Which of a provider's environment variables is set, if any. */
export function keyNameIn(env: Env, provider: BuiltInProvider): string | undefined {
  return provider.keyNames.find((name) => env[name]?.trim());
}

/** `HEDDLE_MODEL`, else the default model of the first provider whose key is set, as `provider/id`. */
export function defaultModel(env: Env): string | undefined {
  const chosen = env.HEDDLE_MODEL?.trim();
  if (chosen) return chosen;
  for (const [id, provider] of builtInProviders) {
    if (provider.defaultModel && keyNameIn(env, provider)) return `${id}/${provider.defaultModel}`;
  }
  return undefined;
}
