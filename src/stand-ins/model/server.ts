import { randomUUID } from 'node:crypto';
import { EventEmitter, on, once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../../base/errors.js';
import { MODEL_APIS, type ModelApi } from '../../infra/config/schema.js';
import { anthropicMessages } from './anthropic-messages.js';
import { googleGenerativeAi } from './google-generative-ai.js';
import { openaiCompletions } from './openai-completions.js';
import { openaiResponses } from './openai-responses.js';
import type { Script, ScriptedAnswer, ScriptedFault, ScriptedRequest } from './script.js';
import { readRecording, type SeenRecording, TRANSCRIPTION_PATH, transcriptionOf } from './transcriptions.js';
import { checkHistory, type Wire } from './wire.js';

export type * from './script.js';

const BYTES_PER_TOKEN = 4;

const wires: Record<ModelApi, Wire> = {
  'openai-completions': openaiCompletions,
  'openai-responses': openaiResponses,
  'anthropic-messages': anthropicMessages,
  'google-generative-ai': googleGenerativeAi,
};

interface Options {
  script: Script;
  port?: number;
  /** The only key to accept. By default any will do. */
  apiKey?: string;
  /** False keeps `requests` empty, for long runs. */
  record?: boolean;
}

/**
 * A model provider on loopback that speaks all four APIs and says what a script tells it to.
 *
 * ```ts
 * const server = await ModelServer.start({
 *   script: ({ messages, latest }) =>
 *     messages.at(-1)?.role === 'result' ? `It says ${latest}` : { calls: [{ name: 'read', args: { path: 'a' } }] },
 * });
 * const config = { models: { providers: { mock: server.provider() } }, agents: { defaults: { model: 'mock/any' } } };
 *
 * server.script = () => new Promise(() => {}); // hold every call
 * server.script = () => ({ status: 503, retryAfter: 0 }); // fail, with no wait between retries
 * const request = await server.waitFor(({ latest }) => latest.includes('hello'));
 * expect(server.violations).toEqual([]);
 * ```
 */
export class ModelServer {
  script: Script;
  /** Every request that reached the script. */
  readonly requests: ScriptedRequest[] = [];
  /** Why requests were refused, as a real provider would refuse them, and what the script threw. */
  readonly violations: string[] = [];
  /** What is said in a recording. */
  hear: (recording: SeenRecording) => string | ScriptedFault | Promise<string | ScriptedFault> = () => 'Hello.';
  readonly recordings: SeenRecording[] = [];
  private readonly arrivals = new EventEmitter().setMaxListeners(0);
  private readonly server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    const chunks: Buffer[] = [];
    incoming.on('data', (chunk: Buffer) => chunks.push(chunk));
    incoming.on('end', () => void this.handle(incoming, Buffer.concat(chunks), response));
  });

  private constructor(private readonly options: Options) {
    this.script = options.script;
  }

  static async start(options: Options): Promise<ModelServer> {
    const started = new ModelServer(options);
    await once(started.server.listen({ port: options.port ?? 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
    return started;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** An entry for `models.providers`. It lists no models, so any id will do. */
  provider(api: ModelApi = 'openai-completions'): { api: ModelApi; baseUrl: string; apiKey: string } {
    return { api, baseUrl: `${this.url}/v1`, apiKey: this.options.apiKey ?? 'scripted-model-key' };
  }

  /** The first request that fits, whether it has come already or comes in time. */
  async waitFor(
    fits: (request: ScriptedRequest) => unknown = () => true,
    timeoutMs = 15_000,
  ): Promise<ScriptedRequest> {
    const past = this.requests.find(fits);
    if (past) return past;
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      for await (const [request] of on(this.arrivals, 'request', { signal })) if (fits(request)) return request;
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    const seen = {
      latest: this.requests.slice(-5).map(({ latest }) => latest.slice(0, 200)),
      refused: this.violations,
    };
    throw new Error(`No model request fitted ${fits.toString()}. Seen: ${JSON.stringify(seen)}`);
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  private async handle(
    { url = '', method, headers }: IncomingMessage,
    raw: Buffer,
    out: ServerResponse,
  ): Promise<void> {
    const [path = ''] = url.split('?');
    const api = MODEL_APIS.find((each) => wires[each].path.test(path));
    const wire = wires[api ?? 'openai-completions'];
    const googleKey = headers['x-goog-api-key'];
    const apiKey = (headers['x-api-key'] ?? googleKey)?.toString() ?? headers.authorization?.replace('Bearer ', '');
    if (this.options.apiKey && apiKey !== this.options.apiKey) {
      return refuse(out, wire, { status: googleKey ? 400 : 401, message: `API key not valid: ${apiKey}` });
    }
    if (method === 'GET' && /\/(models|key)$/.test(path)) return sendJson(out, 200, { data: [], models: [] });
    if (!api && !TRANSCRIPTION_PATH.test(path)) return refuse(out, wire, { status: 404 });

    const hangUp = new AbortController();
    out.on('close', () => out.writableEnded || hangUp.abort());
    try {
      if (!api) {
        const recording = { ...(await readRecording(path, headers['content-type'], raw)), signal: hangUp.signal };
        if (this.options.record !== false) this.recordings.push(recording);
        const heard = await this.hear(recording);
        if (typeof heard === 'string') return sendJson(out, 200, transcriptionOf(recording, heard));
        return refuse(out, wires[recording.api], heard);
      }
      const request = read(api, path, apiKey, raw, hangUp.signal);
      if (this.options.record !== false) this.requests.push(request);
      this.arrivals.emit('request', request);
      const reply = await this.script(request);
      if (typeof reply === 'string') await stream(out, request, { text: reply });
      else if ('overflow' in reply) refuse(out, wire, { status: 400, message: wire.overflowMessage });
      else if ('status' in reply) refuse(out, wire, reply);
      else await stream(out, request, reply);
    } catch (error) {
      // A script that waits on the request's signal ends by throwing.
      if (hangUp.signal.aborted) return;
      this.violations.push(messageOf(error));
      if (out.headersSent) out.destroy();
      else refuse(out, wire, { status: 400, message: messageOf(error) });
    }
  }
}

function read(
  api: ModelApi,
  path: string,
  apiKey: string | undefined,
  raw: Buffer,
  signal: AbortSignal,
): ScriptedRequest {
  const body: Record<string, unknown> = JSON.parse(raw.toString());
  const reading = wires[api].read(body as never, path);
  checkHistory(reading);
  const unanswered = reading.messages.slice(reading.messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  return {
    ...reading,
    api,
    apiKey,
    latest: unanswered.map(({ text }) => text).join('\n'),
    bytes: raw.length,
    body,
    signal,
    get aborted() {
      return signal.aborted;
    },
  };
}

async function stream(out: ServerResponse, request: ScriptedRequest, answer: ScriptedAnswer): Promise<void> {
  const wire = wires[request.api];
  const writer = wire.writer(request.model, request.body as never);
  const { reasoning, text, chunks = text ? [text] : [], calls = [], cut, cutBy = 'drop' } = answer;
  const breakOff = (): void => {
    if (cutBy === 'drop') out.write('', () => out.destroy());
    else out.end(cutBy === 'error' ? `\n\n${wire.errorEvent}` : '');
  };
  let outputChars = 0;
  out.writeHead(200, { 'content-type': 'text/event-stream' });
  out.write(writer.start() + (reasoning ? writer.reasoning(reasoning) : ''));
  for await (const chunk of chunks) {
    if (request.aborted) return;
    outputChars += chunk.length;
    if (!out.write(writer.text(chunk))) await once(out, 'drain', { signal: request.signal });
  }
  if (cut === 'text') return breakOff();
  for (const { name, args = {}, id = `call_${randomUUID().slice(-12)}` } of calls) {
    const json = typeof args === 'string' ? args : JSON.stringify(args);
    const [first, rest] = writer.call({ id, name, json });
    outputChars += json.length;
    // An error event comes between two others, never inside one.
    if (!cut || cutBy !== 'error' || first.endsWith('\n\n')) out.write(cut ? first : first + rest);
    if (cut) break;
  }
  if (cut) return breakOff();
  const tokens = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN);
  const usage = { input: tokens(request.bytes), output: tokens(outputChars), cached: 0, ...answer.usage };
  out.end(writer.end(answer.finish ?? (calls.length > 0 ? 'calls' : 'stop'), usage));
}

function refuse(out: ServerResponse, wire: Wire, { status, retryAfter, message }: ScriptedFault): void {
  if (retryAfter !== undefined) out.setHeader('retry-after', retryAfter);
  sendJson(out, status, wire.error(status, message ?? STATUS_CODES[status] ?? 'Overloaded'));
}

function sendJson(out: ServerResponse, status: number, body: object): void {
  out.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}
