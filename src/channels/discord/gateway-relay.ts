import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Logger } from 'pino';
import { messageOf } from '../../base/errors.js';
import type { Env } from '../../infra/config/config.js';
import { dispatcherFor, proxyFor } from '../../infra/network/proxy.js';

/**
 * Takes the gateway connection through a proxy. discord.js has no setting for that, so it is given an address on
 * loopback instead, from which the connection is passed on. Only the addresses that were given out lead anywhere.
 */
export class GatewayRelay {
  /** A secret path for each of Discord's gateway addresses. */
  private readonly paths = new Map<string, string>();
  private port?: Promise<number>;

  constructor(
    private readonly env: Env,
    private readonly log: Logger,
    private readonly closing: AbortSignal,
  ) {}

  /** The address to connect to in order to reach `url`: `url` itself, where no proxy applies. */
  async addressOf(url: string): Promise<string> {
    const target = url.replace(/^ws/, 'http');
    if (!proxyFor(this.env, new URL(target))) return url;
    if (!this.paths.has(target)) this.paths.set(target, `/${randomUUID()}`);
    this.port ??= this.listen();
    return `ws://127.0.0.1:${await this.port}${this.paths.get(target)}`;
  }

  private async listen(): Promise<number> {
    const server = createServer((_, response) => response.writeHead(404).end());
    server.on('upgrade', (request, client) => {
      client.on('error', () => client.destroy());
      this.pass(request, client).catch((error: unknown) => {
        this.log.warn({ reason: messageOf(error) }, 'the gateway could not be reached through the proxy');
        client.destroy();
      });
    });
    await once(server.listen({ host: '127.0.0.1', port: 0, signal: this.closing }).unref(), 'listening');
    return (server.address() as AddressInfo).port;
  }

  private async pass(request: IncomingMessage, client: Duplex): Promise<void> {
    const [path, query = ''] = (request.url ?? '').split('?');
    const target = [...this.paths].find(([, known]) => known === path)?.[0];
    if (!target) return void client.destroy();
    const { origin, pathname } = new URL(target);
    const { headers, socket } = await (await dispatcherFor(this.env)).upgrade({
      origin,
      path: `${pathname}?${query}`,
      protocol: 'websocket',
      headers: Object.fromEntries(Object.entries(request.headers).filter(([name]) => name.startsWith('sec-websocket'))),
    } as Parameters<Awaited<ReturnType<typeof dispatcherFor>>['upgrade']>[0]);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
    client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`);
    // discord.js sees for itself how the connection ends.
    await pipeline(client, socket, client).catch(() => {});
  }
}
