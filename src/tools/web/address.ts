import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Refusal } from '../../base/errors.js';

/** Azure's host agent answers on this address, in a range that is otherwise public. */
const AZURE_HOST_AGENT = '168.63.129.16';

/** Whether an IP address belongs to the internet at large. */
export function isPublic(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const ip = ipaddr.process(address);
  if (ip.kind() === 'ipv4') return ip.range() === 'unicast' && ip.toString() !== AZURE_HOST_AGENT;
  // A NAT64 gateway forwards to the IPv4 address in the last four bytes.
  if (ip.match(ipaddr.parseCIDR('64:ff9b::/96'))) return isPublic(ip.toByteArray().slice(12).join('.'));
  return ip.range() === 'unicast' && ip.match(ipaddr.parseCIDR('2000::/3'));
}

/** Whether `allowHosts` has this host, alone or with this port. An IPv6 host comes without brackets. */
export function isListed(host: string, port: number, allowHosts: string[]): boolean {
  const written = host.includes(':') ? `[${host}]` : host;
  return [host, written, `${written}:${port}`].some((entry) => allowHosts.includes(entry.toLowerCase()));
}

/** Parses an address that a model wants to visit. */
export function webUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new Refusal('Only web addresses can be opened. Give a whole one that starts with https:// or http://.');
  }
  return url;
}

/**
 * The only way out for `web_fetch` and the browser. It connects to the very addresses that it checked, so a name
 * can't resolve differently the second time. Aborting `signal` destroys the socket.
 */
export async function openSocket(
  host: string,
  port: number,
  allowHosts: string[],
  signal: AbortSignal,
): Promise<Socket> {
  const found = await lookup(host, { all: true });
  const allowed = isListed(host, port, allowHosts) ? found : found.filter(({ address }) => isPublic(address));
  if (allowed.length === 0) {
    throw new Refusal(`${host} is not a public address. An operator can let it through with tools.web.allowHosts.`);
  }
  signal.throwIfAborted();
  const socket = connect({
    host,
    port,
    signal,
    autoSelectFamily: true,
    lookup: (_host, _options, callback) => process.nextTick(callback, null, allowed),
  });
  await once(socket, 'connect');
  return socket;
}
