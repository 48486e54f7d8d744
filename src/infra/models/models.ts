import type { Logger } from 'pino';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { addSecrets } from '../config/changes.js';
import type { Config } from '../config/config.js';
import { headersFor } from './apis.js';
import { ModelCaller } from './caller.js';
import { Catalog, type ModelRoute } from './catalog.js';
import { Facts, UNKNOWN_WINDOW, windowFault, windowOf } from './facts.js';
import { readFailure } from './failure.js';
import { combine, keyFaultIn, noToolsFix, rejectedKey } from './faults.js';
import { findListing, priced } from './prices.js';
import { Transcriber } from './transcriber.js';
import { Transport } from './transport.js';
import {
  type CallOptions,
  ModelFault,
  type ModelInfo,
  type ModelReply,
  type ModelRequest,
  type Usage,
} from './types.js';

const VERIFY_MS = 5_000;
const TRIAL_MS = 60_000;
/** The least that every API allows. */
const TRIAL_TOKENS = 16;

/** Calls models, whichever provider has them. */
export class Models {
  transcriber!: Transcriber;
  private catalog!: Catalog;
  private facts!: Facts;
  private caller!: ModelCaller;
  private readonly transport: Transport;
  private readonly knownSecrets: string[] = [];
  private readonly closing = new AbortController();

  /** Throws a `Refusal` for a provider with no address or a bad `auth-profiles.json`. */
  constructor(
    config: Config,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {
    this.transport = new Transport(clock, config);
    this.useConfig(config);
  }

  /** Later calls go by this config, and by `auth-profiles.json` as it is now. Calls under way are left alone. */
  useConfig(config: Config): void {
    const { clock, log } = this;
    this.catalog = new Catalog(config, log);
    addSecrets(this.knownSecrets, this.catalog.secrets);
    const { catalog, transport } = this;
    this.transcriber = new Transcriber({ catalog, fetch: transport.fetch, clock, model: config.models.transcription });
    this.facts = new Facts(this.transport.fetch, clock);
    this.caller = new ModelCaller({
      facts: this.facts,
      fetch: this.transport.fetch,
      clock,
      log,
      secrets: this.knownSecrets,
      maxBytes: config.limits.modelStreamBytes,
      closing: this.closing.signal,
    });
  }

  /** In any letter case. Nothing if its provider is unknown, has no key, or lists its models and not this one. */
  find(name: string): ModelInfo | undefined {
    const route = this.catalog.anyRoute(name);
    if (!route) return undefined;
    const listed = this.catalog.spelling(route.name) !== undefined;
    return { name: route.name, contextWindow: windowOf(this.facts.known(route)), listed };
  }

  /**
   * The tokens that a request to this model may hold. The first time, its server or the catalogue is asked. Rejects
   * only with the signal's reason: a model that cannot be used is for `call` to refuse, which has the fallbacks.
   */
  async contextWindow(agentId: string, name: string, signal?: AbortSignal): Promise<number> {
    const route = this.catalog.route(agentId, name);
    return route instanceof ModelFault ? UNKNOWN_WINDOW : windowOf(await this.caller.learn(route, signal));
  }

  /** The models that the config names. */
  names(): string[] {
    return this.catalog.names;
  }

  /** The config's secrets and the keys of every auth profile, for redaction. A reload adds to this very list. */
  secrets(): string[] {
    return this.knownSecrets;
  }

  /** Rejects with a `ModelFault`, or with the signal's reason. */
  async call(request: ModelRequest, options: CallOptions): Promise<ModelReply> {
    const faults: ModelFault[] = [];
    for (const name of request.models) {
      options.signal.throwIfAborted();
      const route = this.catalog.route(request.agentId, name);
      const outcome = route instanceof ModelFault ? route : await this.caller.call(route, request, options);
      if (!(outcome instanceof ModelFault)) return outcome;
      // The caller can mend these without loss, and keep the model that it chose.
      if (outcome.kind === 'overflow' || outcome.kind === 'reasoning') throw outcome;
      this.log.debug({ model: name }, outcome.message);
      faults.push(outcome);
    }
    throw combine(faults);
  }

  /** What these tokens of this model cost. For a call that was cut off before its provider counted them. */
  usageOf(agentId: string, name: string, input: number, output: number): Usage {
    const route = this.catalog.route(agentId, name);
    const tokens = { input, output, cached: 0 };
    return route instanceof ModelFault ? tokens : priced(tokens, this.facts.known(route));
  }

  /** Whether a model can be called, and neither the config nor the catalogue says what it costs. */
  async lacksPrice(name: string): Promise<boolean> {
    const route = this.catalog.anyRoute(name);
    return route !== undefined && !route.cost && !(await findListing(route));
  }

  /** Loads a model's provider, so that the first call need not. */
  async warm(name: string): Promise<void> {
    const route = this.catalog.route('main', name);
    if (!(route instanceof ModelFault)) await this.caller.client(route);
  }

  /** Throws a `Refusal` if the model is unknown or its key is missing or rejected. Spends no tokens. */
  async verify(agentId: string, name: string): Promise<void> {
    const route = this.catalog.route(agentId, name);
    if (route instanceof ModelFault) throw new Refusal(route.message);
    if (/[^ -~]/.test(route.key?.value ?? '')) throw new Refusal(rejectedKey(route).message);
    const { id, baseUrl } = route.provider;
    let fault: ModelFault | undefined;
    try {
      // OpenRouter lists its models to anybody.
      const response = await this.transport.fetch(`${baseUrl}/${id === 'openrouter' ? 'key' : 'models'}`, {
        headers: headersFor(route),
        signal: AbortSignal.timeout(VERIFY_MS),
      });
      const said = await response.text();
      if (!response.ok) fault = keyFaultIn(response.status, said, route);
    } catch (error) {
      const reason = readFailure(error, this.clock.now()).words;
      this.log.warn({ model: route.name, reason }, "Could not check the model's key");
    }
    if (fault) throw new Refusal(fault.message);
  }

  /**
   * Goes further than `verify`: throws a `Refusal` unless the model is there and has room. Where its server's list
   * does not settle that, it asks the model for a few tokens. Returns what is amiss but need not stop the bot.
   */
  async examine(agentId: string, name: string): Promise<string[]> {
    await this.verify(agentId, name);
    const route = await this.facts.learn(this.catalog.route(agentId, name) as ModelRoute);
    const tooSmall = windowFault(route);
    if (tooSmall) throw new Refusal(tooSmall.message);
    const { isListed, callsTools } = route.survey ?? {};
    const warnings = callsTools === false ? [`${route.name} cannot call tools. ${noToolsFix(route)}`] : [];
    if (isListed && route.provider.api === 'openai-completions') return warnings;

    const messages = [{ role: 'user' as const, text: 'Say OK.' }];
    const trial = {
      agentId,
      models: [name],
      system: '',
      messages,
      tools: [],
      cacheKey: 'trial',
      maxTokens: TRIAL_TOKENS,
    };
    try {
      await this.call(trial, { signal: AbortSignal.timeout(TRIAL_MS) });
    } catch (error) {
      // A model that refuses this one request is there all the same.
      if (error instanceof ModelFault && ['auth', 'other'].includes(error.kind)) throw new Refusal(error.message);
      warnings.push(error instanceof ModelFault ? error.message : `${route.name} gave no answer within a minute.`);
    }
    return warnings;
  }

  /** Closes every socket. Calls under way fail, and are not tried again. */
  close(): void {
    this.closing.abort();
    this.transport.close();
  }
}
