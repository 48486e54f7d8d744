import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Refusal } from '../../base/errors.js';
import { tunnel } from '../../infra/network/proxy.js';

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

function publicAmong(found: LookupAddress[], host: string): [LookupAddress, ...LookupAddress[]] {
  const [first, ...others] = found.filter(({ address }) => isPublic(address));
  if (first) return [first, ...others];
  throw new Refusal(`${host} is not a public address. An operator can let it through with tools.web.allowHosts.`);
}

/**
 * The way out for `web_fetch` where a proxy applies. The name is checked here first, but a proxy would look it up
 * again, and might get another answer. So it is given the checked address, unless TLS will show who has answered:
 * then it gets the name, which proxies with a list of allowed sites need.
 */
export async function openTunnel(
  proxy: URL,
  { host, port, secure }: { host: string; port: number; secure: boolean },
  allowHosts: string[],
  signal: AbortSignal,
): Promise<Socket> {
  if (isListed(host, port, allowHosts)) return tunnel(proxy, host, port, signal);
  const found = await lookup(host, { all: true }).catch(() => {
    throw new Refusal(
      `${host} could not be looked up on this machine, so it is not known to be public. If only the proxy knows the name, an operator can let it through with tools.web.allowHosts.`,
    );
  });
  const allowed = publicAmong(found, host);
  const { address } = allowed.find(({ family }) => family === 4) ?? allowed[0];
  return tunnel(proxy, secure && allowed.length === found.length ? host : address, port, signal);
}

/**
 * The direct way out for `web_fetch` and the browser. It connects to the very addresses that it checked, so a name
 * can't resolve differently the second time. Aborting `signal` destroys the socket.
 */
export async function openSocket(
  host: string,
  port: number,
  allowHosts: string[],
  signal: AbortSignal,
): Promise<Socket> {
  const found = await lookup(host, { all: true });
  const allowed = isListed(host, port, allowHosts) ? found : publicAmong(found, host);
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
