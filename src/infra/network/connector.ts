import type { Socket } from 'node:net';
import { Agent, buildConnector } from 'undici';
import type { Env } from '../config/config.js';
import { portOf, proxyFor, tunnel } from './proxy.js';

/** Has undici use the sockets that `open` makes, with TLS on top where the address asks for it. */
export function connectorOver(open: (to: buildConnector.Options) => Promise<Socket>): buildConnector.connector {
  const startTls = buildConnector({});
  return (to, callback) => {
    open(to)
      .then((socket) =>
        to.protocol === 'https:' ? startTls({ ...to, httpSocket: socket }, callback) : callback(null, socket),
      )
      .catch((error: Error) => callback(error, null));
  };
}

export function proxyingAgent(env: Env): Agent {
  const direct = buildConnector({});
  const proxied = connectorOver(async (to) => tunnel(proxyFor(env, to) as URL, to.hostname, portOf(to)));
  return new Agent({ connect: (to, callback) => (proxyFor(env, to) ? proxied : direct)(to, callback) });
}
