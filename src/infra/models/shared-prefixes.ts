import { hash } from 'node:crypto';
import { abortable, type Clock } from '../../base/clock.js';
import { apis } from './apis.js';
import { keyOf, type ModelRoute } from './catalog.js';
import type { ModelRequest } from './types.js';

/** After this long, to pay for the prefix again is better than to go on waiting. */
const LONGEST_WAIT_MS = 10_000;

/** Names the start that a session's first request may share with others, where the provider caches up to marks. */
function sharedPrefixOf(route: ModelRoute, { system, tools, messages }: ModelRequest): string | undefined {
  if (!apis[route.provider.api].cacheMark?.(route) || messages.some(({ role }) => role === 'assistant'))
    return undefined;
  const end = messages.findIndex((message) => message.role === 'user' && message.endsSharedPrefix);
  if (end < 0) return undefined;
  return hash('sha1', JSON.stringify([keyOf(route), system, tools, messages.slice(0, end + 1)]));
}

/**
 * A provider's cache has a prefix only once an answer to it has begun. So of the forks that start together, one goes
 * first, and the others then read what it has paid to write.
 */
export class SharedPrefixes {
  private readonly beingWritten = new Map<string, Promise<void>>();

  constructor(private readonly clock: Clock) {}

  /** Resolves when the request may be sent, to what must be called once its answer begins or its call ends. */
  async admit(route: ModelRoute, request: ModelRequest, signal: AbortSignal): Promise<(() => void) | undefined> {
    const prefix = sharedPrefixOf(route, request);
    if (!prefix) return undefined;
    const first = this.beingWritten.get(prefix);
    if (first) {
      await abortable(signal, () => first);
      return undefined;
    }
    let release = (): void => {};
    const written = new Promise<void>((resolve) => (release = resolve));
    const cancel = this.clock.after(LONGEST_WAIT_MS, release);
    this.beingWritten.set(prefix, written);
    void written.then(() => {
      cancel();
      this.beingWritten.delete(prefix);
    });
    return release;
  }
}
