import http from 'node:http';
import https from 'node:https';
import type { Clock } from '../config/clock.js';
import { tooLong } from './faults.js';

const SILENCE_MS = 5 * 60_000;
const IDLE_SOCKET_MS = 60_000;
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
    const maxBytes = this.answerBytes * (response.statusCode === 200 ? FRAMING_FACTOR : 1);
    const body = new ReadableStream<Uint8Array>({
      start: (controller) => {
        let bytes = 0;
        const fail = (error: Error): void => controller.error(error);
        request.on('error', fail);
        response.on('error', fail);
        response.on('end', () => controller.close());
        const take = (): void => {
          for (let chunk: Buffer | null; !response.destroyed && (chunk = response.read()); ) {
            bytes += chunk.length;
            if (bytes > maxBytes) return void response.destroy(tooLong(this.answerBytes));
            controller.enqueue(chunk);
          }
        };
        // Unlike 'data', this takes all that has arrived in one piece, and each piece costs the provider's parser.
        response.on('readable', () => {
          heard();
          // A flood is parsed a piece for each round of the event loop, so that other work goes on.
          if (response.readableLength > FLOOD_BYTES) setImmediate(take);
          else take();
        });
      },
      cancel: () => void response.removeAllListeners('readable').removeAllListeners('end').destroy(),
    });
    const retryAfter = response.headers['retry-after'];
    return new Response(body, {
      status: response.statusCode,
      headers: retryAfter ? { 'retry-after': retryAfter } : {},
    });
  };

  close(): void {
    this.plain.destroy();
    this.secure.destroy();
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
