import type { Clock } from '../../base/clock.js';
import type { Call } from './route.js';

type Limit = readonly [requests: number, windowMs: number];

const GLOBAL: Limit = [50, 1000];
const RENAMES: Limit = [2, 600_000];
/** Discord does not publish these sizes. They are the ones that bots observe. */
const BUCKETS: Record<string, Limit> = {
  'POST /channels/:id/messages': [5, 5000],
  'PATCH /channels/:id/messages/:id': [5, 5000],
  'DELETE /channels/:id/messages/:id': [5, 1000],
  'POST /channels/:id/typing': [5, 5000],
  'POST /webhooks/:id/:token': [5, 2000],
  'PATCH /webhooks/:id/:token/messages/:id': [5, 2000],
};

export interface RestAnswer {
  status: number;
  headers?: Record<string, string>;
  body?: object;
}

export const isInteractionRoute = (name: string): boolean => name.includes(':token');

export function tooManyRequests(waitMs: number, scope: 'user' | 'global' | 'shared', headers = {}): RestAnswer {
  const global = scope === 'global';
  return {
    status: 429,
    headers: {
      ...headers,
      'retry-after': String(Math.ceil(waitMs / 1000)),
      'x-ratelimit-scope': scope,
      ...(global && { 'x-ratelimit-global': 'true' }),
    },
    body: { message: 'You are being rate limited.', retry_after: waitMs / 1000, global },
  };
}

/** Each window opens with its first request. */
export class RateLimits {
  private readonly windows = new Map<string, { used: number; endsAt: number }>();

  constructor(private readonly clock: Clock) {}

  /** Counts a request. Gives a 429, or status 200 with the headers for the real answer. */
  admit({ name, params, body }: Call): RestAnswer {
    const byToken = isInteractionRoute(name);
    const global = byToken ? undefined : this.take('global', GLOBAL);
    if (global && global.left < 0) return tooManyRequests(global.waitMs, 'global');
    const key = `${name} ${params[byToken ? 1 : 0]}`;
    if (name === 'PATCH /channels/:id' && body instanceof Object && 'name' in body) {
      const { left, waitMs } = this.take(key, RENAMES);
      if (left < 0) return tooManyRequests(waitMs, 'shared');
    }
    const limit = BUCKETS[name];
    if (!limit) return { status: 200 };
    const { left, waitMs } = this.take(key, limit);
    const headers = {
      'x-ratelimit-bucket': Buffer.from(name).toString('hex'),
      'x-ratelimit-limit': String(limit[0]),
      'x-ratelimit-remaining': String(Math.max(0, left)),
      'x-ratelimit-reset': String((this.clock.now() + waitMs) / 1000),
      'x-ratelimit-reset-after': String(waitMs / 1000),
    };
    return left < 0 ? tooManyRequests(waitMs, 'user', headers) : { status: 200, headers };
  }

  private take(key: string, [requests, windowMs]: Limit): { left: number; waitMs: number } {
    const now = this.clock.now();
    let window = this.windows.get(key);
    if (!window || window.endsAt <= now) this.windows.set(key, (window = { used: 0, endsAt: now + windowMs }));
    return { left: requests - ++window.used, waitMs: window.endsAt - now };
  }
}
