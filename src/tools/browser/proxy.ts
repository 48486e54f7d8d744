import { once, setMaxListeners } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { reasonOf } from '../../base/errors.js';
import { openGuarded, type Rules } from '../../infra/network/guard.js';

const MAX_CONNECTIONS = 256;
const NO_AUTHENTICATION = Uint8Array.of(5, 0);
const CONNECT_BY_NAME = Uint8Array.of(5, 1, 0, 3);
const CONNECTED = Uint8Array.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0);
/** The first byte of every TLS connection. */
const TLS_HANDSHAKE = 0x16;

export interface Proxy {
  url: string;
  close(): void;
}

/**
 * A SOCKS5 proxy (RFC 1928) that carries all of a profile's traffic. Intercepting requests in the browser would miss
 * redirects, WebSockets and workers, and would leave Chromium to resolve each name again.
 */
export async function startProxy(rules: () => Rules, onFault: (reason: string) => void): Promise<Proxy> {
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);

  async function serve(client: Socket, signal: AbortSignal): Promise<void> {
    // Chromium writes each message whole, and waits for its answer.
    await once(client, 'data', { signal });
    client.write(NO_AUTHENTICATION);
    const [request] = (await once(client, 'data', { signal })) as [Buffer];
    if (!request.subarray(0, 4).equals(CONNECT_BY_NAME)) return;
    const host = request.toString('latin1', 5, request.length - 2);
    const port = request.readUInt16BE(request.length - 2);
    // SOCKS does not say whether this is HTTP or HTTPS, which may have different proxies. The first bytes do.
    client.write(CONNECTED);
    const [start] = (await once(client, 'data', { signal })) as [Buffer];
    client.pause().unshift(start);
    const protocol = start[0] === TLS_HANDSHAKE ? 'https:' : 'http:';
    const remote = await openGuarded({ protocol, host, port }, rules(), signal).catch((error: unknown) => {
      if (!signal.aborted) onFault(reasonOf(error));
      throw error;
    });
    await pipeline(client, remote, client);
  }

  const server = createServer((client) => {
    const gone = new AbortController();
    const drop = (): void => void client.destroy();
    closed.signal.addEventListener('abort', drop, { signal: gone.signal });
    client.on('error', drop).on('close', () => gone.abort());
    serve(client, gone.signal).then(() => client.end(), drop);
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen({ host: '127.0.0.1', port: 0, signal: closed.signal }), 'listening');
  return { url: `socks5://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => closed.abort() };
}
