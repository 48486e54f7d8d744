import { type FetchLike, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

/** As much as the SDK takes in one message over stdio. */
const MAX_REPLY_MIB = 10;

/** The SDK would hold a reply of any size in memory. */
export function httpTransport(
  url: string,
  headers: Record<string, string> | undefined,
  onTooLarge: (reason: string) => void,
): StreamableHTTPClientTransport {
  const limited: FetchLike = async (address, init) => {
    const response = await fetch(address, init);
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
