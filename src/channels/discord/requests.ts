// How a REST request reaches Discord: through the proxy if there is one, and with time enough for its files.
import { DefaultRestOptions, type RESTOptions, type ResponseLike } from 'discord.js';
import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import { dispatcherFor, proxyFor } from '../../infra/network/proxy.js';

type Init = Parameters<RESTOptions['makeRequest']>[1];

/** Half a megabit a second. */
const SLOWEST_BYTES_PER_MS = 62.5;

/** The time that a request with so many bytes may take. */
export const uploadMs = (bytes: number): number => DefaultRestOptions.timeout + Math.ceil(bytes / SLOWEST_BYTES_PER_MS);

/** Replaces discord.js's time limit, which is the same for a request of any size. */
async function upload(url: string, init: Init, form: FormData, clock: Clock): Promise<ResponseLike> {
  const encoded = new Response(form);
  const body = new Uint8Array(await encoded.arrayBuffer());
  const headers = { ...(init.headers as Record<string, string>), ...Object.fromEntries(encoded.headers) };
  const late = new AbortController();
  const cancel = clock.after(uploadMs(body.length), () => late.abort(new Error('the connection is too slow')));
  return DefaultRestOptions.makeRequest(url, { ...init, body, headers, signal: late.signal }).finally(cancel);
}

export function restOptions({ channels, env }: Config, clock: Clock): Pick<RESTOptions, 'api' | 'makeRequest'> {
  const api = channels.discord.apiUrl.replace(/\/+$/, '');
  const isProxied = proxyFor(env, new URL(api)) !== undefined;
  return {
    api,
    async makeRequest(url, init) {
      // discord.js has an older undici of its own, whose types differ.
      if (isProxied) init.dispatcher = (await dispatcherFor(env)) as unknown as Init['dispatcher'];
      return init.body instanceof FormData
        ? upload(url, init, init.body, clock)
        : DefaultRestOptions.makeRequest(url, init);
    },
  };
}
