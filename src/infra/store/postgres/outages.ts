/** Postgres's codes for a connection that failed (08, less protocol violations), a shutdown, a stall, and no room. */
const SERVER_CODES = /^(0800[0-7]|57P0[1235]|25P03|53300)$/;
/** `ENOENT` is a Unix socket that is not there. */
const SOCKET_CODES = new Set([
  'EADDRNOTAVAIL',
  'EAI_AGAIN',
  'ECONNABORTED',
  'ECONNREFUSED',
  'ECONNRESET',
  'EHOSTDOWN',
  'EHOSTUNREACH',
  'ENETDOWN',
  'ENETUNREACH',
  'ENOENT',
  'ENOTFOUND',
  'EPIPE',
  'ETIMEDOUT',
]);
/** The errors that `pg` makes itself have no code. */
const CLIENT_MESSAGES = new Set([
  'Client has encountered a connection error and is not queryable',
  'Connection terminated',
  'Connection terminated due to connection timeout',
  'Connection terminated unexpectedly',
  'Query read timeout',
  'timeout exceeded when trying to connect',
  'timeout expired',
]);

/** Whether an error is known to mean that the database is out of reach. Any other is not worth another try. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code = '' } = error as NodeJS.ErrnoException;
  return SERVER_CODES.test(code) || SOCKET_CODES.has(code) || CLIENT_MESSAGES.has(error.message);
}
