import http from 'node:http';
import https from 'node:https';
import type { Clock } from '../../base/clock.js';
import { tooLong } from './faults.js';

const SILENCE_MS = 5 * 60_000;
const IDLE_SOCKET_MS = 60_000;
/** With more streams than this, previews are rarer than this anyway. A stream's end is never held back. */
const FEW_STREAMS = 50;
const GATHER_MS = 1000;
const FLOOD_BYTES = 8192;
/** Each token comes in an event of some hundred bytes, so a stream is far larger than its answer. */
const FRAMING_FACTOR = 16;

/**
 * The `fetch` that providers get: kept-alive sockets, a limit on silence and one on size. It costs less per call than
 * the built-in one, and follows no redirect, so a key goes nowhere but to its `baseUrl`.
 */
export class Transport {
  private readonly plain = new http.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS });
  private readonly secure = new https.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS });
  private openStreams = 0;

  constructor(
    private readonly clock: Clock,
    private readonly answerBytes: number,
  ) {}

  readonly fetch = async (url: string | URL | Request, init: RequestInit = {}): Promise<Response> => {
    const address = new URL(url instanceof Request ? url.url : url);
    const [client, agent] = address.protocol === 'https:' ? [https, this.secure] : [http, this.plain];
    const headers = init.headers as Record<string, string>;
    const request = client.request(address, { method: init.method, headers, agent, signal: init.signal ?? undefined });
    const heard = this.cutWhenSilent(request);
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject).end(init.body);
    });
    const retryAfter = response.headers['retry-after'];
    return new Response(this.bodyOf(request, response, heard), {
      status: response.statusCode,
      headers: retryAfter ? { 'retry-after': retryAfter } : {},
    });
  };

  close(): void {
    this.plain.destroy();
    this.secure.destroy();
  }

  /** Hands on what arrives in as few pieces as it can, since each piece costs the provider's parser. */
  private bodyOf(request: http.ClientRequest, response: http.IncomingMessage, heard: () => void): ReadableStream {
    const maxBytes = this.answerBytes * (response.statusCode === 200 ? FRAMING_FACTOR : 1);
    const gathered: Buffer[] = [];
    let bytes = 0;
    let timer: NodeJS.Timeout | undefined;
    this.openStreams++;
    response.once('close', () => {
      this.openStreams--;
      clearTimeout(timer);
    });
    return new ReadableStream<Uint8Array>({
      start: (controller) => {
        const handOn = (): void => {
          clearTimeout(timer);
          timer = undefined;
          if (gathered.length > 0) controller.enqueue(Buffer.concat(gathered.splice(0)));
        };
        const take = (isFlood: boolean): void => {
          for (let chunk: Buffer | null; !response.destroyed && (chunk = response.read()); ) {
            bytes += chunk.length;
            if (bytes > maxBytes) return void response.destroy(tooLong(this.answerBytes));
            gathered.push(chunk);
          }
          if (response.destroyed) return;
          if (isFlood || this.openStreams <= FEW_STREAMS) handOn();
          else timer ??= setTimeout(handOn, GATHER_MS);
        };
        const fail = (error: Error): void => {
          gathered.length = 0;
          controller.error(error);
        };
        request.on('error', fail);
        response.on('error', fail);
        response.on('end', () => {
          handOn();
          controller.close();
        });
        response.on('readable', () => {
          heard();
          // A flood is parsed a piece for each round of the event loop, so that other work goes on.
          if (response.readableLength > FLOOD_BYTES) setImmediate(take, true);
          else take(false);
        });
      },
      cancel: () => {
        gathered.length = 0;
        response.removeAllListeners('readable').removeAllListeners('end').destroy();
      },
    });
  }

  /** Returns what to call on each sign of life. It moves no timer, since it runs for every chunk. */
  private cutWhenSilent(request: http.ClientRequest): () => void {
    let heardAt = this.clock.now();
    const check = (): void => {
      const leftMs = heardAt + SILENCE_MS - this.clock.now();
      if (leftMs > 0) cancel = this.clock.after(leftMs, check);
      else request.destroy(new Error('it was silent for 5 minutes'));
    };
    let cancel = this.clock.after(SILENCE_MS, check);
    request.on('close', () => cancel());
    return () => {
      heardAt = this.clock.now();
    };
  }
}
