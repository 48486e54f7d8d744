import parseDuration from 'parse-duration';

/** The fields that the providers' HTTP errors, their stream errors and Node's network errors have between them. */
interface Thrown {
  name?: string;
  message?: string;
  statusCode?: number;
  code?: string | number;
  responseBody?: string;
  responseHeaders?: Record<string, string>;
  cause?: unknown;
  /** An event that failed validation. */
  value?: { error?: unknown };
}

/** What a failed call threw, in one shape. */
export interface Failure {
  /** The innermost cause. */
  root: Thrown;
  status?: number;
  /** The provider's or the network's own words. */
  words: string;
  /** Everything that came with it, to search. */
  said: string;
  isNetwork: boolean;
  /** The answer was not in the API's format. */
  isMalformed: boolean;
  retryAfterMs?: number;
}

/** An answer that is no stream of the API's events. */
export class MalformedAnswer extends Error {
  override name = 'MalformedAnswer';
}

const MALFORMED = /^(MalformedAnswer|AI_(TypeValidation|JSONParse|InvalidResponseData)Error|ZodError)$/;
const ENDED_EARLY = /ended without a finish/;
/** "try again in 1m12.4s", "retry after 20 seconds", and Google's `"retryDelay": "7s"`. */
const NAMED_DELAY =
  /(?:(?:try again|retry) (?:in|after) |"retryDelay":\s*")((?:\d+(?:\.\d+)? ?(?:ms|milliseconds?|seconds?|minutes?|hours?|[smh])(?![a-z]) ?)+)/i;

export function readFailure(error: unknown, nowMs: number): Failure {
  const thrown: Thrown = typeof error === 'object' && error ? error : { message: String(error) };
  // An error event in a shape that the provider package does not expect is still the server's own word.
  if (thrown.value?.error) return readFailure(thrown.value.error, nowMs);
  let root = thrown;
  while (root.cause instanceof Error) root = root.cause;
  // A stream that fails has already had its 200.
  const reported = thrown.statusCode ?? Number(thrown.code);
  const status = reported >= 300 && reported < 600 ? reported : undefined;
  const isNetwork = 'syscall' in root || root instanceof AggregateError || root.code === 'ECONNRESET';
  // A gateway's error page says nothing of the request, whatever words it holds.
  const body = thrown.responseBody?.trimStart().startsWith('<') ? '' : thrown.responseBody;
  const said = [thrown.message, thrown.code, body].filter(Boolean).join(' ');
  return {
    root,
    status,
    words: isNetwork ? `the connection failed (${root.code})` : root.message || body || '',
    said,
    isNetwork,
    isMalformed: !status && !ENDED_EARLY.test(said) && [thrown, root].some(({ name = '' }) => MALFORMED.test(name)),
    retryAfterMs: namedDelayMs(thrown.responseHeaders ?? {}, said, nowMs),
  };
}

/** `Retry-After` is seconds or a date. */
function namedDelayMs(headers: Record<string, string>, said: string, nowMs: number): number | undefined {
  const retryAfter = headers['retry-after'] ?? '';
  const delays = [
    Number(headers['retry-after-ms']),
    /^[\d.]+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - nowMs,
    parseDuration(NAMED_DELAY.exec(said)?.[1] ?? '') ?? Number.NaN,
  ];
  const delayMs = delays.find(Number.isFinite);
  return delayMs === undefined ? undefined : Math.max(0, Math.ceil(delayMs));
}
