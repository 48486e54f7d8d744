import { hash } from 'node:crypto';
import type { LanguageModelV4, SharedV4ProviderOptions } from '@ai-sdk/provider';
import type { ModelApi } from '../config/schema.js';
import type { ModelRoute } from './catalog.js';
import { dialectOf } from './completions.js';

interface ApiSettings {
  baseURL: string;
  /** Always given, or a provider package would take a key from the environment that is meant for another server. */
  apiKey: string;
  headers: Record<string, string>;
  fetch: typeof fetch;
}

/** What differs between the four APIs. */
interface Api {
  connect(settings: ApiSettings, route: ModelRoute): Promise<LanguageModelV4>;
  keyHeaders(key: string): Record<string, string>;
  callOptions?(route: ModelRoute, cacheKey: string): SharedV4ProviderOptions;
  /** Put on the part where the cached prefix ends. */
  cacheMark?(route: ModelRoute): SharedV4ProviderOptions | undefined;
}

export const NO_KEY = 'none';
/** GPT-5.6 and later. Older models and other servers refuse the field. */
const TAKES_BREAKPOINTS = /^gpt-(5\.[6-9]|[6-9])(?!\d)/;

/** For a request that goes past the provider package. */
export function headersFor({ provider, key }: ModelRoute): Record<string, string> {
  return { ...apis[provider.api].keyHeaders(key?.value ?? NO_KEY), ...provider.headers };
}

const bearer = (key: string): Record<string, string> => ({ authorization: `Bearer ${key}` });

export const apis: Record<ModelApi, Api> = {
  'anthropic-messages': {
    connect: async (settings, { id }) =>
      (await import('@ai-sdk/anthropic')).createAnthropic(settings).languageModel(id),
    keyHeaders: (key) => ({ 'x-api-key': key, 'anthropic-version': '2023-06-01' }),
    cacheMark: () => ({ anthropic: { cacheControl: { type: 'ephemeral' } } }),
  },
  'openai-responses': {
    connect: async (settings, { id }) => (await import('@ai-sdk/openai')).createOpenAI(settings).responses(id),
    keyHeaders: bearer,
    callOptions: ({ id }, cacheKey) => ({
      openai: {
        // The transcript is ours: reasoning travels in it encrypted, not as references that expire.
        store: false,
        // Summaries are shown to nobody, and asking for them takes a verified organisation.
        reasoningSummary: null,
        // Older models find a session's cache by a key of at most 64 characters. Newer ones need none, and keep the
        // caches of different keys apart, so that sub-agents could share nothing.
        promptCacheKey: TAKES_BREAKPOINTS.test(id) ? undefined : hash('sha256', cacheKey, 'base64url'),
      },
    }),
    cacheMark: ({ id }) =>
      TAKES_BREAKPOINTS.test(id) ? { openai: { promptCacheBreakpoint: { mode: 'explicit' } } } : undefined,
  },
  'openai-completions': {
    connect: async (settings, route) =>
      (await import('@ai-sdk/openai-compatible'))
        .createOpenAICompatible({
          ...settings,
          ...dialectOf(route, settings.fetch),
          name: 'compatible',
          includeUsage: true,
        })
        .chatModel(route.id),
    keyHeaders: bearer,
    // Other models behind this API cache without being asked.
    cacheMark: ({ name }) =>
      name.startsWith('openrouter/anthropic/')
        ? { openaiCompatible: { cache_control: { type: 'ephemeral' } } }
        : undefined,
  },
  'google-generative-ai': {
    connect: async (settings, { id }) => (await import('@ai-sdk/google')).createGoogle(settings).languageModel(id),
    keyHeaders: (key) => ({ 'x-goog-api-key': key }),
  },
};
