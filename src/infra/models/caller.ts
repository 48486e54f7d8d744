import type { LanguageModelV4 } from '@ai-sdk/provider';
import type { Logger } from 'pino';
import { abortable, type Clock, sleep } from '../../base/clock.js';
import { apis, NO_KEY } from './apis.js';
import { keyOf, type ModelRoute } from './catalog.js';
import { type Facts, windowFault } from './facts.js';
import { readFailure } from './failure.js';
import { diagnose, type SentRequest } from './faults.js';
import { Outages } from './outages.js';
import { type Prompt, toPrompt } from './prompt.js';
import { garbledReply, readReply } from './reply.js';
import { SharedPrefixes } from './shared-prefixes.js';
import { type CallOptions, ModelFault, type ModelReply, type ModelRequest } from './types.js';

/** The pauses before the tries that follow a fault at once. Any longer wait is the turn's to make. */
const QUICK_RETRIES_MS = [400, 1200];
const QUICK_PATIENCE_MS = 2_000;

interface Parts {
  fetch: typeof fetch;
  facts: Facts;
  clock: Clock;
  log: Logger;
  secrets: string[];
  maxBytes: number;
  closing: AbortSignal;
}

/** Calls one model at a time, and remembers what each has refused and whether it is down. */
export class ModelCaller {
  private readonly outages: Outages;
  private readonly prefixes: SharedPrefixes;
  private readonly clients = new WeakMap<ModelRoute, Promise<LanguageModelV4>>();
  /** Whether a model has been seen to reason in its text with no opening mark. */
  private readonly reasonsUnmarked = new Map<string, boolean>();
  /** Each is a route's key, then a thinking level or "reasoning". */
  private readonly refused = new Set<string>();

  constructor(private readonly parts: Parts) {
    this.outages = new Outages(parts.clock);
    this.prefixes = new SharedPrefixes(parts.clock);
  }

  /** The route with all that can be known of it now. Rejects only with the signal's reason. */
  async learn(route: ModelRoute, signal?: AbortSignal): Promise<ModelRoute> {
    const { facts } = this.parts;
    if (this.outages.has(keyOf(route))) return facts.known(route);
    return abortable(signal, () => facts.learn(route));
  }

  /** Rejects only with the signal's reason. */
  async call(bare: ModelRoute, request: ModelRequest, options: CallOptions): Promise<ModelReply | ModelFault> {
    const { facts, clock, log, secrets, closing } = this.parts;
    const key = keyOf(bare);
    const waiting = this.outages.admit(key, request.cacheKey);
    if (waiting) return waiting;
    const marks = { thinking: `${key} ${request.thinking}`, reasoning: `${key} reasoning` };
    const omitted = { thinking: this.refused.has(marks.thinking), reasoning: this.refused.has(marks.reasoning) };
    const learnt: string[] = [];
    let retries = 0;
    let waitedMs = 0;
    while (!closing.aborted) {
      const route = await abortable(options.signal, () => facts.learn(bare));
      const tooSmall = windowFault(route);
      if (tooSmall) {
        facts.doubt(route);
        this.outages.end(key);
        return tooSmall;
      }
      const thinking = omitted.thinking ? undefined : request.thinking;
      const prompt = toPrompt(
        request,
        omitted.reasoning ? undefined : route.name,
        apis[route.provider.api].cacheMark?.(route),
      );
      const release = await this.prefixes.admit(route, request, options.signal);
      const onStart = (): void => {
        // An answer can take minutes, and those who wait for the model or its cache need not wait for that.
        this.outages.end(key);
        release?.();
      };
      try {
        const reply = await this.attempt(route, { ...request, thinking }, prompt, { ...options, onStart }).finally(
          release,
        );
        for (const mark of learnt) this.refused.add(mark);
        this.outages.end(key);
        return reply;
      } catch (error) {
        options.signal.throwIfAborted();
        const sent: SentRequest = {
          images: prompt.hasImages,
          reasoning: prompt.hasReasoning,
          thinking: Boolean(thinking),
        };
        const failure = readFailure(error, clock.now());
        const diagnosis = diagnose(failure, route, sent, secrets);
        // A provider's words can quote the conversation, so they stay out of the log.
        log.warn({ model: route.name, status: failure.status, fault: diagnosis.type }, 'A model call failed');
        if (failure.status !== 429) facts.doubt(route);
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

  /** Loads the provider's package, which the first call would otherwise wait for. */
  client(route: ModelRoute): Promise<LanguageModelV4> {
    const { provider, key } = route;
    let client = this.clients.get(route);
    if (!client) {
      const { baseUrl: baseURL, headers } = provider;
      client = apis[provider.api].connect(
        { baseURL, headers, apiKey: key?.value ?? NO_KEY, fetch: this.parts.fetch },
        route,
      );
      this.clients.set(route, client);
    }
    return client;
  }

  private async attempt(
    route: ModelRoute,
    request: ModelRequest,
    prompt: Prompt,
    options: CallOptions & { onStart: () => void },
  ): Promise<ModelReply> {
    const client = await this.client(route);
    const result = await client.doStream({
      prompt: prompt.messages,
      tools: request.tools.map(({ name, description, parameters, endsSharedPrefix }) => ({
        type: 'function',
        name,
        description,
        inputSchema: parameters,
        providerOptions: endsSharedPrefix ? apis[route.provider.api].cacheMark?.(route) : undefined,
      })),
      reasoning: request.thinking === 'off' ? 'none' : request.thinking,
      maxOutputTokens: request.maxTokens ?? route.maxTokens,
      providerOptions: apis[route.provider.api].callOptions?.(route, request.cacheKey),
      abortSignal: options.signal,
    });
    const mayReason = route.provider.api === 'openai-completions' && (request.thinking ?? 'off') !== 'off';
    const { reply, reasonedUnmarked } = await readReply(result, route, prompt, {
      ...options,
      maxBytes: this.parts.maxBytes,
      toolNames: request.tools.map(({ name }) => name),
      mayReasonUnmarked: this.reasonsUnmarked.get(route.name) ?? mayReason,
    });
    if (reasonedUnmarked) this.reasonsUnmarked.set(route.name, true);
    else if (mayReason && !reply.cutShort && !this.reasonsUnmarked.has(route.name))
      this.reasonsUnmarked.set(route.name, false);
    return reply;
  }
}
