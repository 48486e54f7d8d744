import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { Core } from '../app/wiring.js';
import { unlessAborted } from '../base/clock.js';
import { messageOf, Refusal } from '../base/errors.js';
import type { Config } from '../infra/config/config.js';
import type { Transaction } from '../infra/store/store.js';
import type { Metrics } from './maintenance/metrics.js';

/** A worker has no channel. */
interface Watched {
  core: Core;
  channel?: { isHealthy(): boolean };
}

type HttpAnswer = [status: number, type: string, body: string];

const PATIENCE_MS = 5000;

/** It writes, because a full or read-only disk can still be read. */
async function health({ core: { store, clock }, channel }: Watched): Promise<HttpAnswer> {
  const probe = (tx: Transaction): void => tx.settings.put({ key: 'healthz', value: String(clock.now()) });
  const writes = await unlessAborted<boolean>(AbortSignal.timeout(PATIENCE_MS), (resolve, reject) => {
    store.transaction('shared', probe).then(() => resolve(true), reject);
  }).catch(() => false);
  const connected = channel?.isHealthy();
  const ok = writes && connected !== false;
  return [ok ? 200 : 503, 'application/json', JSON.stringify({ ok, channel: connected, store: writes })];
}

async function answer({ method, url = '' }: IncomingMessage, app: Watched, metrics: Metrics): Promise<HttpAnswer> {
  if (method !== 'GET' && method !== 'HEAD') return [405, 'text/plain', 'Use GET.'];
  const [path] = url.split('?');
  if (path === '/healthz') return health(app);
  if (path === '/metrics') return [200, metrics.contentType, await metrics.read()];
  return [404, 'text/plain', 'There are only /healthz and /metrics.'];
}

/** Serves `/healthz` and `/metrics`, if `http.port` is set. Returns a function that stops it. */
export async function serveHttp({ http: { port, host } }: Config, app: Watched): Promise<() => Promise<void>> {
  if (port === undefined) return async () => {};
  const metrics = (await import('./maintenance/metrics.js')).watchMetrics(app.core);
  const server = createServer((request, response) => {
    void answer(request, app, metrics)
      .catch((error: unknown): HttpAnswer => {
        app.core.log.warn({ err: error }, 'metrics could not be read');
        return [503, 'text/plain', 'The store could not be read.'];
      })
      .then(([status, type, body]) => response.writeHead(status, { 'content-type': type }).end(body));
  });
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    metrics.stop();
    throw new Refusal(
      (error as NodeJS.ErrnoException).code === 'EADDRINUSE'
        ? `Port ${port} on ${host} is in use. Stop what has it, or change http.port.`
        : `Could not listen on ${host}:${port} (${messageOf(error)}). Check http.host and http.port.`,
    );
  });
  return async () => {
    metrics.stop();
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
  };
}
