import { Agent, fetch, parseMIMEType } from 'undici';
import { Refusal, reasonOf } from '../../base/errors.js';
import { connectorOver } from '../../infra/network/connector.js';
import { openGuarded, type Rules } from '../../infra/network/guard.js';
import { portOf } from '../../infra/network/proxy.js';
import { readBody } from './body.js';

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
export async function download(url: URL, rules: Rules, signal: AbortSignal): Promise<Download> {
  // Every connection is made here, so a redirect is held to the same rules as the first address.
  const connect = connectorOver((to) =>
    openGuarded({ protocol: to.protocol, host: to.hostname, port: portOf(to) }, rules, signal),
  );
  const dispatcher = new Agent({ connect });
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
