import type { LanguageModelV4 } from '@ai-sdk/provider';
import type { Logger } from 'pino';
import { type Clock, sleep } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../config/config.js';
import { apis } from './apis.js';
import { Catalog, type Route } from './catalog.js';
import { diagnose, isKeyRejected, keyFault } from './faults.js';
import { toPrompt } from './prompt.js';
import { priced, readReply } from './reply.js';
import { Transport } from './transport.js';
import {
  type CallOptions,
  ModelFault,
  type ModelInfo,
  type ModelReply,
  type ModelRequest,
  type Usage,
} from './types.js';

const MAX_ATTEMPTS = 5;
const FIRST_BACKOFF_MS = 500;
/** How long after its first fault a model is still tried. */
const PATIENCE_MS = 120_000;
const PATIENCE_WITH_FALLBACK_MS = 2_000;
const VERIFY_MS = 5_000;
const NO_KEY = 'none';

/** Calls models, whichever provider has them. */
export class Models {
  private readonly catalog: Catalog;
  private readonly transport: Transport;
  private readonly clients = new Map<string, Promise<LanguageModelV4>>();
  private readonly closing = new AbortController();

  /** Throws a `Refusal` for a provider with no address or a bad `auth-profiles.json`. */
  constructor(
    private readonly config: Config,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {
    this.catalog = new Catalog(config, log);
    this.transport = new Transport(clock, config.limits.modelStreamBytes);
  }

  /** In any letter case. Nothing if its provider is unknown, has no key, or lists its models and not this one. */
  find(name: string): ModelInfo | undefined {
    return this.catalog.find(name);
  }

  /** The tokens that a request to this model may hold. Rejects with a `ModelFault`. */
  async contextWindow(_agentId: string, name: string): Promise<number> {
    return this.find(name)?.contextWindow ?? 128_000;
  }

  /** The models that the config names. */
  names(): string[] {
    return this.catalog.names;
  }

  /** The config's secrets and the keys of every auth profile, for redaction. */
  secrets(): string[] {
    return this.catalog.secrets;
  }

  /** Rejects with a `ModelFault`, or with the signal's reason. */
  async call(request: ModelRequest, options: CallOptions): Promise<ModelReply> {
    const faults: ModelFault[] = [];
    for (const [index, name] of request.models.entries()) {
      options.signal.throwIfAborted();
      const route = this.catalog.route(request.agentId, name);
      const patienceMs = index < request.models.length - 1 ? PATIENCE_WITH_FALLBACK_MS : PATIENCE_MS;
      const outcome = route instanceof ModelFault ? route : await this.persist(route, request, options, patienceMs);
      if (!(outcome instanceof ModelFault)) return outcome;
      // The caller can mend this one by compacting, and keep the model that it chose.
      if (outcome.kind === 'overflow') throw outcome;
      faults.push(outcome);
    }
    const reasons = faults.map(({ message }) => message).join('\n');
    throw new ModelFault(faults[0]?.kind ?? 'other', reasons || 'No model is set. Set HEDDLE_MODEL to "provider/id".');
  }

  /** What these tokens of this model cost. For a call that was cut off before its provider counted them. */
  usageOf(agentId: string, name: string, input: number, output: number): Usage {
    const route = this.catalog.route(agentId, name);
    return priced({ input, output, cached: 0 }, route instanceof ModelFault ? undefined : route.cost);
  }

  /** Loads a model's provider, so that the first call need not. */
  async warm(name: string): Promise<void> {
    const route = this.catalog.route('main', name);
    if (!(route instanceof ModelFault)) await this.client(route);
  }

  /** Throws a `Refusal` if the model is unknown or its key is missing or rejected. Spends no tokens. */
  async verify(agentId: string, name: string): Promise<void> {
    const route = this.catalog.route(agentId, name);
    if (route instanceof ModelFault) throw new Refusal(route.message);
    const { id, api, baseUrl } = route.provider;
    const key = route.key?.value ?? NO_KEY;
    let rejected = /[^ -~]/.test(key);
    try {
      // OpenRouter lists its models to anybody.
      const response = await this.transport.fetch(`${baseUrl}/${id === 'openrouter' ? 'key' : 'models'}`, {
        headers: apis[api].keyHeaders(key),
        signal: AbortSignal.timeout(VERIFY_MS),
      });
      rejected ||= isKeyRejected(response.status, await response.text());
    } catch (error) {
      const reason = diagnose(error, route, this.secrets(), this.clock.now()).fault.message;
      if (!rejected) this.log.warn({ model: route.name, reason }, "Could not check the model's key");
    }
    if (rejected) throw new Refusal(keyFault(route).message);
  }

  /** Closes every socket. Calls under way fail, and are not tried again. */
  close(): void {
    this.closing.abort();
    this.transport.close();
  }

  /** Tries one model until it answers or there is no more point. */
  private async persist(
    route: Route,
    request: ModelRequest,
    options: CallOptions,
    patienceMs: number,
  ): Promise<ModelReply | ModelFault> {
    let giveUpAt: number | undefined;
    let withReasoning = true;
    for (let attempt = 1; ; attempt++) {
      if (this.closing.signal.aborted) return new ModelFault('other', 'The bot is shutting down.');
      try {
        return await this.attempt(route, request, options, withReasoning);
      } catch (error) {
        options.signal.throwIfAborted();
        const now = this.clock.now();
        const { fault, remedy, retryAfterMs } = diagnose(error, route, this.secrets(), now);
        // A provider's words can quote the conversation, so they stay out of the ordinary log.
        this.log.warn({ model: route.name, attempt, kind: fault.kind, remedy }, 'A model call failed');
        this.log.debug({ model: route.name }, fault.message);
        if (remedy === 'drop-reasoning' && withReasoning) {
          withReasoning = false;
          continue;
        }
        giveUpAt ??= now + patienceMs;
        const delayMs = retryAfterMs ?? FIRST_BACKOFF_MS * 2 ** (attempt - 1) * (1 - Math.random() / 2);
        if (remedy !== 'wait' || attempt >= MAX_ATTEMPTS || now + delayMs > giveUpAt) return fault;
        const either = AbortSignal.any([options.signal, this.closing.signal]);
        await sleep(this.clock, delayMs, either).catch(() => options.signal.throwIfAborted());
      }
    }
  }

  private async attempt(
    route: Route,
    request: ModelRequest,
    options: CallOptions,
    withReasoning: boolean,
  ): Promise<ModelReply> {
    const api = apis[route.provider.api];
    const prompt = toPrompt(request, withReasoning ? route.name : undefined, api.cacheMark?.(route));
    const client = await this.client(route);
    const thinking = withReasoning ? request.thinking : undefined;
    const { stream } = await client.doStream({
      prompt: prompt.messages,
      tools: request.tools.map(({ name, description, parameters }) => ({
        type: 'function',
        name,
        description,
        inputSchema: parameters,
      })),
      reasoning: thinking === 'off' ? 'none' : thinking,
      maxOutputTokens: route.maxTokens,
      providerOptions: api.callOptions?.(request.cacheKey),
      abortSignal: options.signal,
    });
    return readReply(stream, route, prompt, this.config.limits.modelStreamBytes, options);
  }

  private client(route: Route): Promise<LanguageModelV4> {
    const { name, provider, key } = route;
    const cacheKey = `${name} ${key?.source}`;
    let client = this.clients.get(cacheKey);
    if (!client) {
      const settings = { baseURL: provider.baseUrl, apiKey: key?.value ?? NO_KEY, fetch: this.transport.fetch };
      client = apis[provider.api].connect(settings, route);
      this.clients.set(cacheKey, client);
    }
    return client;
  }
}
