import type { IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { sleep } from '../../base/clock.js';
import { ApiError, fail } from './errors.js';
import { Fault, type FaultOptions, type LoggedRequest } from './faults.js';
import type { Upload } from './model.js';
import { isInteractionRoute, RateLimits, type RestAnswer, tooManyRequests } from './rate-limits.js';
import type { Call, Routes } from './route.js';
import type { World } from './world.js';

const MAX_REQUEST_BYTES = 25 * 1024 * 1024;
const API_PREFIX = '/api/v10';

/** Turns a path into its route and the ids and tokens in it. */
function match(path: string): { route: string; params: string[] } {
  const params: string[] = [];
  const parts = path.split('/').map((part, index, all) => {
    const isToken = index === 3 && (all[1] === 'interactions' || all[1] === 'webhooks');
    const isId = /^\d{1,20}$/.test(part) || part === '@original' || all[index - 1] === 'thread-members';
    if (!isToken && !isId) return part;
    params.push(part);
    return isToken ? ':token' : ':id';
  });
  return { route: parts.join('/'), params };
}

async function decode(bytes: Buffer, contentType = ''): Promise<Pick<Call, 'body' | 'files'>> {
  if (bytes.length > MAX_REQUEST_BYTES) fail('tooLarge');
  try {
    if (!contentType.startsWith('multipart/')) {
      return { body: bytes.length > 0 ? JSON.parse(bytes.toString()) : undefined, files: [] };
    }
    const form = await new Response(new Uint8Array(bytes), { headers: { 'content-type': contentType } }).formData();
    const files: Upload[] = [];
    let body: unknown = {};
    for (const [field, value] of form) {
      if (typeof value !== 'string') {
        files.push({ name: value.name, contentType: value.type, data: Buffer.from(await value.arrayBuffer()) });
      } else if (field === 'payload_json') body = JSON.parse(value);
    }
    return { body, files };
  } catch {
    return fail('invalidJson');
  }
}

function injected({
  status = 500,
  code = 0,
  message = `${status}: Injected fault`,
  retryAfterMs = 1000,
}: FaultOptions): RestAnswer {
  return status === 429 ? tooManyRequests(retryAfterMs, 'shared') : { status, body: { message, code } };
}

/** The HTTP side of the stand-in: the log, faults and rate limits around the routes, and the files of the CDN. */
export class Rest {
  readonly requests: LoggedRequest[] = [];
  private readonly faults: Fault[] = [];
  /** Responses to interactions that took effect unknown to the bot. To repeat one is no mistake. */
  private readonly inDoubt = new Set<string>();
  private readonly closing = new AbortController();
  private readonly limits: RateLimits;

  constructor(
    private readonly world: World & { rateLimits: boolean },
    private readonly routes: Routes,
  ) {
    this.limits = new RateLimits(world.clock);
  }

  inject(name: string, options: FaultOptions): Fault {
    if (name !== '*' && !this.routes[name]) {
      throw new Error(`There is no route "${name}". There are: *, ${Object.keys(this.routes).join(', ')}.`);
    }
    const fault = new Fault(this.world, name, options);
    this.faults.push(fault);
    return fault;
  }

  close(): void {
    this.closing.abort();
  }

  handle(request: IncomingMessage, response: ServerResponse): void {
    this.serve(request, response).catch((error: unknown) => {
      const peerLeft = !request.complete || this.closing.signal.aborted;
      if (!peerLeft) this.world.violations.push(`The stand-in failed on ${request.url}: ${String(error)}`);
      response.destroy();
    });
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { world } = this;
    const { method = 'GET', headers } = request;
    const url = new URL(request.url ?? '/', world.origin);
    if (url.pathname.startsWith('/attachments/')) return this.serveFile(url, response);
    const path = url.pathname.replace(API_PREFIX, '').replaceAll('%40', '@');
    const { route, params } = match(path);
    const channelId = route.startsWith('/channels/') ? params[0] : undefined;
    const query = Object.fromEntries(url.searchParams);
    const entry: LoggedRequest = { method, route, path, query, channelId, body: undefined, time: world.clock.now() };
    const name = `${method} ${route}`;
    const bytes = await buffer(request);
    let answer: RestAnswer | undefined;
    try {
      const content = await decode(bytes, headers['content-type']).finally(() => this.requests.push(entry));
      entry.body = content.body;
      if (!url.pathname.startsWith(API_PREFIX)) fail('unknownRoute');
      if (!isInteractionRoute(name) && headers.authorization !== `Bot ${world.token}`) fail('unauthorized');
      answer = await this.answer(entry, { name, params, query, ...content });
    } catch (error) {
      answer = this.refusal(name, error);
    }
    entry.status = answer?.status ?? 0;
    if (!answer) request.socket.resetAndDestroy();
    else {
      response.writeHead(answer.status, {
        date: new Date(world.clock.now()).toUTCString(),
        ...answer.headers,
        ...(answer.body && { 'content-type': 'application/json' }),
      });
      response.end(answer.body && JSON.stringify(answer.body));
    }
    world.changed();
  }

  /** Gives nothing when the connection is to be cut. */
  private async answer(entry: LoggedRequest, call: Call): Promise<RestAnswer | undefined> {
    const fault = this.faults.find((each) => each.matches(entry));
    const isRepeat = this.inDoubt.has(entry.path);
    if (!fault) return this.apply(call, isRepeat);
    const { delayMs, hold, status, applied, cut, afterApply } = fault.options;
    fault.hits.push(entry);
    this.world.changed();
    if (delayMs) await sleep(this.world.clock, delayMs, this.closing.signal);
    if (hold === true) await fault.released;
    if (cut === 'before') return undefined;
    if (status && !applied) return injected(fault.options);
    const answer = this.apply(call, isRepeat);
    if ((cut || status) && entry.route.endsWith('/callback')) this.inDoubt.add(entry.path);
    this.world.changed();
    await afterApply?.(entry);
    if (hold === 'after') await fault.released;
    if (cut === 'after') return undefined;
    return status ? injected(fault.options) : answer;
  }

  private apply(call: Call, isRepeat: boolean): RestAnswer {
    const admitted = this.world.rateLimits ? this.limits.admit(call) : undefined;
    if (admitted?.status === 429) {
      this.world.violations.push(`${call.name}: caused a 429 (${admitted.headers?.['x-ratelimit-scope']})`);
      return admitted;
    }
    try {
      const body = (this.routes[call.name] ?? fail('unknownRoute'))(call);
      return { ...admitted, ...(body ? { status: 200, body } : { status: 204 }) };
    } catch (error) {
      return { ...admitted, ...this.refusal(call.name, error, isRepeat) };
    }
  }

  private refusal(name: string, error: unknown, isRepeat = false): RestAnswer {
    if (!(error instanceof ApiError)) throw error;
    if (error.isMistake && !isRepeat) this.world.violations.push(`${name}: ${error.message}`);
    return { status: error.status, body: error.body };
  }

  private serveFile(url: URL, response: ServerResponse): void {
    const file = this.world.attachments.get(url.pathname.split('/')[2] ?? '');
    const isFresh = Number.parseInt(url.searchParams.get('ex') ?? '', 16) * 1000 > this.world.clock.now();
    if (!file || !isFresh) return void response.writeHead(404).end('This content is no longer available.');
    response.setHeader('content-type', file.contentType ?? 'application/octet-stream');
    response.setHeader('content-disposition', 'attachment').end(file.data);
  }
}
