import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket, type TLSSocketOptions } from 'node:tls';
import { onTestFinished } from 'vitest';

/**
 * An HTTP proxy that lasts for one test. `ports` gives the loopback port behind each "host:port" that it lets through,
 * so names that exist nowhere else can be reached through it alone. With `tls` it speaks TLS for those on port 443.
 */
export async function startProxy(ports: Record<string, number>, tls?: TLSSocketOptions) {
  const asked: string[] = [];
  const clients = new Set<Duplex>();
  const server = createServer().on('connect', ({ url = '', headers }, client) => {
    asked.push(url);
    clients.add(client.on('error', () => {}));
    const port = ports[url];
    if (headers['proxy-authorization'] !== `Basic ${btoa('bot:p@ss')}`)
      return void client.end('HTTP/1.1 407 No\r\n\r\n');
    if (!port) return void client.end('HTTP/1.1 403 No\r\n\r\n');
    client.write('HTTP/1.1 200 OK\r\n\r\n', () => {
      const near = tls && url.endsWith(':443') ? new TLSSocket(client, { ...tls, isServer: true }) : client;
      const far = connect(port, '127.0.0.1');
      near.on('error', () => {}).on('close', () => far.destroy());
      far.on('error', () => near.destroy());
      near.pipe(far).pipe(near);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const client of clients) client.destroy();
    server.close();
  });
  return { asked, url: `http://bot:p%40ss@127.0.0.1:${(server.address() as AddressInfo).port}` };
}
