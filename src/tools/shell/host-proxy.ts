// How a command reaches the hosts that `sandbox.network` lists. The sandbox has no network of its own: a relay inside
// it carries connections over a Unix socket to an HTTP proxy in the bot, which decides.
import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { realpath, rm } from 'node:fs/promises';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import picomatch from 'picomatch';
import { Refusal, reasonOf } from '../../base/errors.js';
import type { Env } from '../../infra/config/config.js';
import { openGuarded, webUrl } from '../../infra/network/guard.js';
import { inFolder } from '../../infra/workspace/paths.js';

const MAX_CONNECTIONS = 256;
const MAX_FAULTS = 5;

/** The proxy of one command. */
export class HostProxy {
  /** Why connections were not made. Most programs show no more than the proxy's status code. */
  readonly faults = new Set<string>();
  socketPath = '';
  private readonly closed = new AbortController();

  constructor(
    private readonly hosts: string[],
    /** Those of `hosts` that may lead to this machine or the LAN. */
    private readonly privateHosts: string[],
    /** May name a proxy that the bot itself is behind. */
    private readonly env: Env,
  ) {
    setMaxListeners(0, this.closed.signal);
  }

  /** Makes the socket in `folder`, which no command may be able to write to. */
  async listen(folder: string): Promise<void> {
    const server = createServer((asked, answer) => void this.forward(asked, answer));
    server.on('connect', (asked, client, head) => void this.tunnel(asked, client, head));
    server.maxConnections = MAX_CONNECTIONS;
    const name = `${randomUUID()}.sock`;
    const real = await realpath(folder);
    this.socketPath = join(real, name);
    // The pinned name is short. A socket's path may have only about 100 bytes.
    await inFolder(real, (pinned) =>
      once(server.listen({ path: join(pinned, name), signal: this.closed.signal }), 'listening'),
    );
  }

  async close(): Promise<void> {
    this.closed.abort();
    await rm(this.socketPath, { force: true });
  }

  /** HTTPS, and anything else that asks with CONNECT. */
  private async tunnel(asked: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    client.on('error', () => client.destroy());
    try {
      const remote = await this.connect(webUrl(`http://${asked.url}`), 'https:');
      client.write('HTTP/1.1 200 Connected\r\n\r\n');
      remote.write(head);
      await pipeline(client, remote, client).catch(() => {});
    } catch (error) {
      client.end(`HTTP/1.1 403 Forbidden\r\n\r\n${this.note(error)}`);
    }
  }

  /** Plain HTTP. */
  private async forward(asked: IncomingMessage, answer: ServerResponse): Promise<void> {
    try {
      const url = webUrl(asked.url ?? '');
      const remote = await this.connect(url, 'http:');
      const headers = { ...asked.headers, host: url.host, connection: 'close' };
      const sent = request(url, { method: asked.method, headers, createConnection: () => remote });
      const [reply] = (await once(asked.pipe(sent), 'response')) as [IncomingMessage];
      sent.on('error', () => answer.destroy());
      await pipeline(reply, answer.writeHead(reply.statusCode ?? 502, reply.headers)).catch(() => {});
    } catch (error) {
      answer.writeHead(403).end(this.note(error));
    }
  }

  private connect(url: URL, protocol: 'http:' | 'https:'): Promise<Socket> {
    const port = Number(url.port || 80);
    const isListed = [url.hostname, `${url.hostname}:${port}`].some((name) => picomatch.isMatch(name, this.hosts));
    if (!isListed) throw new Refusal(`${url.host} is out of reach. An operator can add it to sandbox.network.`);
    const target = { protocol, host: url.hostname, port, isTls: protocol === 'https:' && port === 443 };
    return openGuarded(target, { allowHosts: this.privateHosts, env: this.env }, this.closed.signal);
  }

  private note(error: unknown): string {
    const reason = reasonOf(error);
    if (this.faults.size < MAX_FAULTS) this.faults.add(reason);
    return `${reason}\n`;
  }
}
