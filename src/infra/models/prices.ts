import type { ModelRoute } from './catalog.js';
import type { Usage } from './types.js';

/** `cacheWrite` is the part of the input that was written to a cache. */
export type Tokens = Omit<Usage, 'usd'> & { cacheWrite?: number; audioSeconds?: number };

/** What the catalogue that comes with Heddle says of a hosted model. */
export interface Listing {
  contextWindow?: number;
  usd(tokens: Tokens): number | undefined;
}

/** The catalogue takes some 17 MB, so it is loaded only for a provider that it may know. */
export async function findListing({ id, provider }: ModelRoute): Promise<Listing | undefined> {
  const isHostedBuiltIn = provider.builtIn !== undefined && !provider.builtIn.keyOptional;
  if (!isHostedBuiltIn && !provider.baseUrl.startsWith('https:')) return undefined;
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const seller =
    findProvider({ providerApiUrl: provider.baseUrl }) ??
    (isHostedBuiltIn ? findProvider({ providerId: provider.id.toLowerCase() }) : undefined);
  const model = seller && calcPrice({ input_tokens: 0 }, id, { providerId: seller.id })?.model;
  if (!seller || !model) return undefined;
  return {
    contextWindow: model.context_window,
    usd: ({ input, output, cached, cacheWrite = 0, audioSeconds }) => {
      const counts = {
        input_tokens: input + cached,
        cache_read_tokens: cached,
        cache_write_tokens: Math.min(cacheWrite, input),
        output_tokens: output,
        ...(audioSeconds && { audio_seconds: audioSeconds, input_audio_seconds: audioSeconds }),
      };
      return calcPrice(counts, id, { providerId: seller.id })?.total_price;
    },
  };
}

/** The config's price wins over the catalogue's. */
export function priced(tokens: Tokens, { cost, listing }: ModelRoute): Usage {
  const { input, output, cached, cacheWrite = 0 } = tokens;
  if (!cost) return listing ? { input, output, cached, usd: listing.usd(tokens) } : { input, output, cached };
  const perMillion =
    (input - cacheWrite) * cost.input +
    cacheWrite * (cost.cacheWrite ?? cost.input) +
    cached * (cost.cacheRead ?? cost.input) +
    output * cost.output;
  return { input, output, cached, usd: perMillion / 1e6 };
}
