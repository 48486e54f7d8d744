// The one place that knows HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP, type Socket } from 'node:net';
import querystring from 'node:querystring';
import type { Dispatcher, RequestInit, Response } from 'undici';
import { messageOf, Refusal } from '../../base/errors.js';
import type { Env } from '../config/config.js';

/** A proxy's loopback is not ours, so these never go through one. */
const ALWAYS_DIRECT = ['localhost', '127.0.0.0/8', '::1', '0.0.0.0'];
const ANSWER_MS = 30_000;

/** To those who retry, it is a refused connection like any other. Its words leave out the proxy's password. */
class ProxyFault extends Error {
  readonly code = 'ECONNREFUSED';
  constructor(proxy: URL, what: string) {
    super(`the proxy at ${proxy.host} ${what}. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY`);
  }
}

const variable = (env: Env, name: string): string | undefined => env[name.toLowerCase()] || env[name];
const withoutBrackets = (host: string): string => host.replace(/^\[(.*)]$/, '$1');
const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

/** The header for an address's `user:password@`. A `%` that escapes nothing stands for itself. */
const basicLogin = ({ username, password }: URL): string =>
  `Basic ${Buffer.from(querystring.unescape(`${username}:${password}`)).toString('base64')}`;

export const portOf = ({ port, protocol }: Pick<URL, 'port' | 'protocol'>): number =>
  Number(port || (protocol === 'https:' ? 443 : 80));

/** An entry of NO_PROXY is `*`, a name with all below it, an address or a range, and may have a port. */
function covers(entry: string, host: string, port: number): boolean {
  const [, written = entry, onlyPort] = /^(\[.*]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  const [name = '', bits] = withoutBrackets(written).split('/');
  if (!isIP(name)) return name === '*' || `.${host}`.endsWith(`.${name.replace(/^\*?\./, '')}`);
  const most = isIP(name) === 6 ? 128 : 32;
  const prefix = Number(bits || most);
  if (!isIP(host) || !Number.isInteger(prefix) || prefix < 0 || prefix > most) return false;
  const range = new BlockList();
  range.addSubnet(name, prefix, familyOf(name));
  return range.check(host, familyOf(host));
}

/** The proxy through which an http or https address is reached, if any. */
export function proxyFor(env: Env, url: Pick<URL, 'protocol' | 'hostname' | 'port'>): URL | undefined {
  const name = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const written = variable(env, name)?.trim();
  if (!written) return undefined;
  const direct = [
    ...ALWAYS_DIRECT,
    ...(variable(env, 'NO_PROXY')
      ?.toLowerCase()
      .match(/[^,\s]+/g) ?? []),
  ];
  if (direct.some((entry) => covers(entry, withoutBrackets(url.hostname), portOf(url)))) return undefined;
  const address = written.includes('://') ? written : `http://${written}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new Refusal(
    `${name} is not the address of an HTTP proxy. Write it like http://proxy.example:3128, or unset it.`,
  );
}

/** A connection to `host`, made by the proxy. An IPv6 host comes without brackets. */
export function tunnel(proxy: URL, host: string, port: number, signal?: AbortSignal): Promise<Socket> {
  const target = `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
  const hostname = withoutBrackets(proxy.hostname);
  const headers: Record<string, string> = { host: target };
  if (proxy.username) headers['proxy-authorization'] = basicLogin(proxy);
  return new Promise((resolve, reject) => {
    const fail = (what: string): void => reject(new ProxyFault(proxy, what));
    const request = (proxy.protocol === 'https:' ? https : http).request({
      hostname,
      port: portOf(proxy),
      // Otherwise the proxy's certificate would be checked against the Host header.
      servername: isIP(hostname) ? '' : hostname,
      method: 'CONNECT',
      path: target,
      headers,
      signal,
      agent: false,
      timeout: ANSWER_MS,
    });
    request.on('timeout', () => request.destroy(new Error('no answer')));
    request.on('error', (error) => fail(`could not be used (${messageOf(error)})`));
    request.on('connect', ({ statusCode }, socket, head) => {
      if (statusCode !== 200) {
        socket.destroy();
        return fail(`answered ${statusCode} when asked for ${target}`);
      }
      if (head.length > 0) socket.unshift(head);
      resolve(socket.setTimeout(0));
    });
    request.end();
  });
}

/** Has one of Node's own agents make its connections through the proxy, where one applies. */
export function withProxy<Agent extends http.Agent>(env: Env, agent: Agent): Agent {
  const protocol = agent instanceof https.Agent ? 'https:' : 'http:';
  const connect = agent.createConnection.bind(agent);
  agent.createConnection = (options, done) => {
    const hostname = options.host ?? '';
    const proxy = proxyFor(env, { protocol, hostname, port: String(options.port) });
    if (!proxy) return connect(options, done);
    tunnel(proxy, hostname, Number(options.port))
      .then((socket) => (protocol === 'https:' ? connect({ ...options, socket } as typeof options) : socket))
      .then(
        (socket) => done?.(null, socket as Socket),
        (error: Error) => done?.(error, undefined as never),
      );
    return undefined;
  };
  return agent;
}

const dispatchers = new WeakMap<Env, Promise<Dispatcher>>();

/** undici's connections under these variables. undici is loaded on first use. */
export function dispatcherFor(env: Env): Promise<Dispatcher> {
  const dispatcher = dispatchers.get(env) ?? import('./connector.js').then(({ proxyingAgent }) => proxyingAgent(env));
  dispatchers.set(env, dispatcher);
  return dispatcher;
}

/** `fetch`, through the proxy where one applies. */
export async function fetchVia(env: Env, address: string | URL, init: RequestInit): Promise<Response> {
  const { fetch, Headers } = await import('undici');
  const url = new URL(address);
  const headers = new Headers(init.headers);
  // `fetch` would refuse an address with a login, in an error that shows the password.
  if (url.username) headers.set('authorization', basicLogin(url));
  url.username = url.password = '';
  return fetch(url, { ...init, headers, dispatcher: await dispatcherFor(env) });
}
