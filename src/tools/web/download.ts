import { Agent, type buildConnector, fetch, parseMIMEType } from 'undici';
import { Refusal } from '../../base/errors.js';
import type { Env } from '../../infra/config/config.js';
import { connectorOver } from '../../infra/network/connector.js';
import { portOf, proxyFor } from '../../infra/network/proxy.js';
import { openSocket, openTunnel } from './address.js';
import { readBody, reasonOf } from './body.js';

const HEADERS = {
  accept: 'text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5',
  'user-agent': 'Mozilla/5.0 (compatible; Heddle)',
};
const MEDIA_TYPE = /^(image\/(?!svg)|audio\/|video\/|font\/)/;

export interface Download {
  /** After redirects. */
  url: string;
  status: number;
  bytes: Buffer;
  /** The media type that the server gave. */
  type: string;
  charset?: string;
  cut?: string;
}

/** Gets a page or a document. An abort while it arrives gives the part that came. */
export async function download(url: URL, allowHosts: string[], signal: AbortSignal, env: Env): Promise<Download> {
  const dispatcher = new Agent({ connect: checkedConnector(allowHosts, signal, env) });
  try {
    const response = await fetch(url, { dispatcher, headers: HEADERS, signal });
    const parsed = parseMIMEType(response.headers.get('content-type') ?? '');
    const { essence: type, parameters } = parsed === 'failure' ? { essence: 'no type' } : parsed;
    if (MEDIA_TYPE.test(type)) throw new Error(`it is a binary file (${type}), and holds no text`);
    const { bytes, cut } = await readBody(response.body);
    return { url: response.url, status: response.status, bytes, type, charset: parameters?.get('charset'), cut };
  } catch (error) {
    throw new Refusal(`Could not fetch from ${url.host}: ${reasonOf(error)}`);
  } finally {
    await dispatcher.destroy();
  }
}

/** Every connection passes through here, so a redirect is held to the same rules as the first address. */
function checkedConnector(allowHosts: string[], signal: AbortSignal, env: Env): buildConnector.connector {
  return connectorOver(async (to) => {
    const proxy = proxyFor(env, to);
    const target = { host: to.hostname, port: portOf(to), secure: to.protocol === 'https:' };
    return proxy
      ? openTunnel(proxy, target, allowHosts, signal)
      : openSocket(target.host, target.port, allowHosts, signal);
  });
}
