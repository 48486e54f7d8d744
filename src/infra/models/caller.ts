import type { LanguageModelV4 } from '@ai-sdk/provider';
import type { Logger } from 'pino';
import { type Clock, sleep } from '../../base/clock.js';
import { apis, NO_KEY } from './apis.js';
import type { Route } from './catalog.js';
import { readFailure } from './failure.js';
import { diagnose, type Sent } from './faults.js';
import { Outages } from './outages.js';
import { type Prompt, toPrompt } from './prompt.js';
import { garbledReply, readReply } from './reply.js';
import { type CallOptions, ModelFault, type ModelReply, type ModelRequest } from './types.js';

/** The pauses before the tries that follow a fault at once. Any longer wait is the turn's to make. */
const QUICK_RETRIES_MS = [400, 1200];
const QUICK_PATIENCE_MS = 2_000;

interface Parts {
  fetch: typeof fetch;
  clock: Clock;
  log: Logger;
  secrets: string[];
  maxBytes: number;
  closing: AbortSignal;
}

/** Calls one model at a time, and remembers what each has refused and whether it is down. */
export class Caller {
  private readonly outages: Outages;
  private readonly clients = new Map<string, Promise<LanguageModelV4>>();
  /** Each is a route's key, then a thinking level or "reasoning". */
  private readonly refused = new Set<string>();

  constructor(private readonly parts: Parts) {
    this.outages = new Outages(parts.clock);
  }

  /** Rejects only with the signal's reason. */
  async call(route: Route, request: ModelRequest, options: CallOptions): Promise<ModelReply | ModelFault> {
    const { clock, log, secrets, closing } = this.parts;
    const key = keyOf(route);
    const waiting = this.outages.admit(key, request.cacheKey);
    if (waiting) return waiting;
    const marks = { thinking: `${key} ${request.thinking}`, reasoning: `${key} reasoning` };
    const omitted = { thinking: this.refused.has(marks.thinking), reasoning: this.refused.has(marks.reasoning) };
    const learnt: string[] = [];
    let retries = 0;
    let waitedMs = 0;
    while (!closing.aborted) {
      const thinking = omitted.thinking ? undefined : request.thinking;
      const prompt = toPrompt(
        request,
        omitted.reasoning ? undefined : route.name,
        apis[route.provider.api].cacheMark?.(route),
      );
      try {
        const reply = await this.attempt(route, { ...request, thinking }, prompt, options);
        for (const mark of learnt) this.refused.add(mark);
        this.outages.end(key);
        return reply;
      } catch (error) {
        options.signal.throwIfAborted();
        const sent: Sent = { images: prompt.hasImages, reasoning: prompt.hasReasoning, thinking: Boolean(thinking) };
        const failure = readFailure(error, clock.now());
        const diagnosis = diagnose(failure, route, sent, secrets);
        // A provider's words can quote the conversation, so they stay out of the log.
        log.warn({ model: route.name, status: failure.status, fault: diagnosis.type }, 'A model call failed');
        if (diagnosis.type !== 'passing') this.outages.end(key);
        switch (diagnosis.type) {
          case 'lasting':
            return diagnosis.fault;
          case 'garbled':
            return garbledReply(route, prompt);
          case 'omit':
            omitted[diagnosis.what] = true;
            if (diagnosis.always) learnt.push(marks[diagnosis.what]);
            break;
          case 'passing': {
            const backoffMs = QUICK_RETRIES_MS[retries++];
            const pauseMs = diagnosis.retryAfterMs ?? (backoffMs ?? 0) * (1 - Math.random() / 2);
            waitedMs += pauseMs;
            if (backoffMs === undefined || waitedMs > QUICK_PATIENCE_MS || this.outages.has(key)) {
              return this.outages.record(key, request.cacheKey, diagnosis);
            }
            await sleep(clock, pauseMs, AbortSignal.any([options.signal, closing])).catch(() =>
              options.signal.throwIfAborted(),
            );
          }
        }
      }
    }
    return new ModelFault('other', 'The bot is shutting down.');
  }

  client(route: Route): Promise<LanguageModelV4> {
    const { provider, key } = route;
    let client = this.clients.get(keyOf(route));
    if (!client) {
      const { baseUrl: baseURL, headers } = provider;
      client = apis[provider.api].connect(
        { baseURL, headers, apiKey: key?.value ?? NO_KEY, fetch: this.parts.fetch },
        route,
      );
      this.clients.set(keyOf(route), client);
    }
    return client;
  }

  private async attempt(
    route: Route,
    request: ModelRequest,
    prompt: Prompt,
    options: CallOptions,
  ): Promise<ModelReply> {
    const client = await this.client(route);
    const result = await client.doStream({
      prompt: prompt.messages,
      tools: request.tools.map(({ name, description, parameters }) => ({
        type: 'function',
        name,
        description,
        inputSchema: parameters,
      })),
      reasoning: request.thinking === 'off' ? 'none' : request.thinking,
      maxOutputTokens: route.maxTokens,
      providerOptions: apis[route.provider.api].callOptions?.(request.cacheKey),
      abortSignal: options.signal,
    });
    // An answer can take minutes, and those who wait for the model need not wait for that.
    const onStart = (): void => this.outages.end(keyOf(route));
    return readReply(result, route, prompt, this.parts.maxBytes, { ...options, onStart });
  }
}

/** Rate limits and rights go with the key, so a model counts once for each. */
function keyOf({ name, key }: Route): string {
  return `${name} ${key?.source}`;
}
