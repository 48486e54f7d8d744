import http from 'node:http';
import https from 'node:https';
import { type Clock, msLeft } from '../../base/clock.js';
import { formatDuration } from '../../base/text/duration.js';
import type { Config } from '../config/config.js';
import { withProxy } from '../network/proxy.js';
import { tooLong } from './faults.js';

const HANDED_ON = ['content-type', 'retry-after', 'retry-after-ms'];
const IDLE_SOCKET_MS = 60_000;
/** With more streams than this, previews are rarer than this anyway. A stream's end is never held back. */
const FEW_STREAMS = 50;
const GATHER_MS = 1000;
const FLOOD_BYTES = 8192;
/** Each token comes in an event of some hundred bytes, so a stream is far larger than its answer. */
const FRAMING_FACTOR = 16;

/**
 * The `fetch` that providers get: kept-alive sockets, a limit on silence and one on size. It follows no redirect, so a
 * key goes nowhere but to its `baseUrl`. It is built on `node:http` because undici's `fetch` costs nearly twice as much
 * per call, and because loading undici would lengthen every start, at which a key is checked.
 */
export class Transport {
  private readonly plain: http.Agent;
  private readonly secure: https.Agent;
  private readonly answerBytes: number;
  private readonly silenceMs: number;
  private openStreams = 0;

  constructor(
    private readonly clock: Clock,
    { env, limits, models }: Config,
  ) {
    this.plain = withProxy(env, new http.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS }));
    this.secure = withProxy(env, new https.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS }));
    this.answerBytes = limits.modelStreamBytes;
    this.silenceMs = Math.ceil(models.silenceSeconds * 1000);
  }

  readonly fetch = async (url: string | URL | Request, init: RequestInit = {}): Promise<Response> => {
    const address = new URL(url instanceof Request ? url.url : url);
    const [client, agent] = address.protocol === 'https:' ? [https, this.secure] : [http, this.plain];
    const headers = init.headers as Record<string, string>;
    const request = client.request(address, { method: init.method, headers, agent, signal: init.signal ?? undefined });
    const heard = this.cutWhenSilent(request);
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      // As a string, a large body would be copied twice more.
      request
        .on('response', resolve)
        .on('error', reject)
        .end(typeof init.body === 'string' ? Buffer.from(init.body) : init.body);
    });

    return new Response(this.bodyOf(request, response, heard), {
      status: response.statusCode,
      headers: HANDED_ON.flatMap((name) => (response.headers[name] ? [[name, String(response.headers[name])]] : [])),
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
      const leftMs = msLeft(this.clock, heardAt + this.silenceMs, this.silenceMs);
      if (leftMs > 0) cancel = this.clock.after(leftMs, check);
      else request.destroy(new Error(`it was silent for ${formatDuration(this.silenceMs)} (models.silenceSeconds)`));
    };
    let cancel = this.clock.after(this.silenceMs, check);
    request.on('close', () => cancel());
    return () => {
      heardAt = this.clock.now();
    };
  }
}
