import { redact } from '../../base/text/clean.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Route } from './catalog.js';
import { ModelFault } from './types.js';

const MAX_DETAIL_CHARS = 300;

/** No API has a status for a request that is too long, so it is known by its words. */
const OVERFLOW =
  /context[ _](length|window|size|limit)|(prompt|input) is too long|prompt too long|input token count|maximum prompt length|request_too_large|reduce the length/i;
const OUT_OF_CREDIT = /insufficient_quota|credit balance is too low/;
const ABOUT_REASONING = /signature|bound to a different|encrypted.content|reasoning|think/i;

/** The fields that the providers' HTTP errors, their stream errors and Node's network errors have between them. */
interface Failure {
  message?: string;
  statusCode?: number;
  code?: string | number;
  responseBody?: string;
  responseHeaders?: Record<string, string>;
  cause?: unknown;
}

export interface Diagnosis {
  fault: ModelFault;
  /** What may help: the same request later, or one with no thinking level and no earlier reasoning. */
  remedy?: 'wait' | 'drop-reasoning';
  retryAfterMs?: number;
}

/** Works out what a failed call means, and says it in words for people. */
export function diagnose(error: unknown, route: Route, secrets: string[], nowMs: number): Diagnosis {
  const failure: Failure = typeof error === 'object' && error ? error : { message: String(error) };
  let root = failure;
  while (root.cause instanceof Error) root = root.cause;
  if (root instanceof ModelFault) return { fault: root };

  // A stream that fails has already had its 200.
  const reported = failure.statusCode ?? Number(failure.code);
  const status = reported >= 300 && reported < 600 ? reported : undefined;
  const said = `${failure.message} ${failure.code} ${failure.responseBody}`;
  if (isKeyRejected(status, said)) return { fault: keyFault(route) };
  if (status === 413 || (status !== 429 && OVERFLOW.test(said))) {
    const message = `The conversation is too long for ${route.name}. Start afresh with /new, or use a larger model.`;
    return { fault: new ModelFault('overflow', message) };
  }

  const isNetwork = 'syscall' in root || root.code === 'ECONNRESET';
  const words = isNetwork ? `the connection failed (${root.code})` : root.message || failure.responseBody;
  const shown = oneLine(redact(words ?? '', secrets), MAX_DETAIL_CHARS).replace(/\.$/, '');
  const detail = [status && `HTTP ${status}`, shown].filter(Boolean).join(', ');
  const fault = (fix: string): ModelFault => new ModelFault('other', `${route.name} failed: ${detail}. ${fix}`.trim());
  if (status === 402 || OUT_OF_CREDIT.test(said)) return { fault: fault('An operator should check its billing.') };
  if (status === undefined || status === 408 || status === 409 || status === 429 || status >= 500) {
    const fix = isNetwork ? 'Try again later, or have an operator check its address.' : 'Try again later.';
    return { fault: fault(fix), remedy: 'wait', retryAfterMs: retryAfterMs(failure, nowMs) };
  }
  if (status === 404 || status < 400) return { fault: fault("Check the model's name and the provider's baseUrl.") };
  return { fault: fault(''), remedy: ABOUT_REASONING.test(said) ? 'drop-reasoning' : undefined };
}

/** Google answers a bad key with 400 or 403. A key that lacks one scope may well have the others. */
export function isKeyRejected(status: number | undefined, said: string): boolean {
  if (/missing scopes/i.test(said)) return false;
  return status === 401 || ((status === 400 || status === 403) && /api[ _]key/i.test(said));
}

/** Leaves out the provider's own words, which tend to quote part of the key. */
export function keyFault({ provider: { id, builtIn }, key }: Route): ModelFault {
  const title = builtIn?.title ?? `The provider "${id}"`;
  const cause = key ? `rejected the key in ${key.source}. Put a valid one there` : 'wants a key';
  const fix = key ? '' : `. Set models.providers.${id}.apiKey`;
  return new ModelFault('auth', `${title} ${cause}${fix}${builtIn ? `: get one at ${builtIn.keyUrl}` : '.'}`);
}

export function tooLong(maxBytes: number): ModelFault {
  const limit = `${maxBytes} bytes (limits.modelStreamBytes)`;
  return new ModelFault('other', `The model's answer was cut off: it ran past ${limit}.`);
}

/** `Retry-After` is seconds or a date. Google puts its delay in the body. */
function retryAfterMs({ responseHeaders, responseBody }: Failure, nowMs: number): number | undefined {
  const value = responseHeaders?.['retry-after'] ?? responseBody?.match(/"retryDelay":\s*"([\d.]+)s"/)?.[1];
  if (!value) return undefined;
  const delayMs = Number.isNaN(Number(value)) ? Date.parse(value) - nowMs : Number(value) * 1000;
  return Number.isNaN(delayMs) ? undefined : Math.max(0, delayMs);
}
