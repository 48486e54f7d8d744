// The way out for addresses that a model chooses: those of `web_fetch`, the browser and sandboxed commands.
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Refusal } from '../../base/errors.js';
import type { Env } from '../config/config.js';
import { proxyFor, tunnel } from './proxy.js';

interface Target {
  /** `http:` or `https:`, which decides between HTTP_PROXY and HTTPS_PROXY. */
  protocol: string;
  /** An IPv6 host comes without brackets. */
  host: string;
  port: number;
  /** Whether the client will check the host's certificate. Unless given, the protocol says so. */
  isTls?: boolean;
}

export interface Rules {
  /** Hosts that need not be public. */
  allowHosts: string[];
  /** May name a proxy. */
  env: Env;
}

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
 * Connects to a public address or a listed host, through the proxy where one applies. A direct connection goes to the
 * very addresses that were checked, so a name can't resolve differently the second time.
 */
export async function openGuarded(target: Target, { allowHosts, env }: Rules, signal: AbortSignal): Promise<Socket> {
  const { protocol, host, port } = target;
  const isAllowed = isListed(host, port, allowHosts);
  const proxy = proxyFor(env, { protocol, hostname: host, port: String(port) });
  if (proxy) return tunnel(proxy, isAllowed ? host : await hostForProxy(target), port, signal);
  const found = await lookup(host, { all: true });
  const addresses = isAllowed ? found : publicAmong(found, host);
  signal.throwIfAborted();
  const socket = connect({
    host,
    port,
    signal,
    autoSelectFamily: true,
    lookup: (_host, _options, callback) => process.nextTick(callback, null, addresses),
  });
  await once(socket, 'connect');
  return socket;
}

/**
 * A proxy would look the name up again, and might get another answer. So it is given the checked address, unless TLS
 * will show who has answered: then it gets the name, which proxies with a list of allowed sites need.
 */
async function hostForProxy({ protocol, host, isTls = protocol === 'https:' }: Target): Promise<string> {
  const found = await lookup(host, { all: true }).catch(() => {
    throw new Refusal(
      `${host} could not be looked up on this machine, so it is not known to be public. If only the proxy knows the name, an operator can let it through with tools.web.allowHosts.`,
    );
  });
  const allowed = publicAmong(found, host);
  if (isTls && allowed.length === found.length) return host;
  return (allowed.find(({ family }) => family === 4) ?? allowed[0]).address;
}
