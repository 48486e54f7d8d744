import { type FetchLike, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import type { RequestInit } from 'undici';
import type { Env } from '../../infra/config/config.js';
import { fetchVia } from '../../infra/network/proxy.js';

/** As much as the SDK takes in one message over stdio. */
const MAX_REPLY_MIB = 10;

/** The SDK's own `fetch` would ignore the proxy, and hold a reply of any size in memory. */
export function httpTransport(
  { url, headers, env }: { url: string; headers?: Record<string, string>; env: Env },
  onTooLarge: (reason: string) => void,
): StreamableHTTPClientTransport {
  const limited: FetchLike = async (address, init) => {
    const response = await fetchVia(env, address, init as RequestInit);
    let bytes = 0;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        bytes += chunk.length;
        if (bytes <= MAX_REPLY_MIB * 1024 * 1024) return controller.enqueue(chunk);
        onTooLarge(`a reply was larger than ${MAX_REPLY_MIB} MiB`);
        // The SDK would wait for a broken stream to be resumed. Closing fails the call at once.
        void transport.close();
      },
    });
    return response.body ? new Response(response.body.pipeThrough(counter), response) : response;
  };
  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: limited });
  return transport;
}
