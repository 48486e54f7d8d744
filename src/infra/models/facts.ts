import type { Clock } from '../../base/clock.js';
import { keyOf, type ModelRoute } from './catalog.js';
import { findListing } from './prices.js';
import { Surveyor } from './survey.js';
import { ModelFault } from './types.js';

export const UNKNOWN_WINDOW = 128_000;
/** The instructions and the tools alone take about half of this. */
const SMALLEST_WINDOW = 8_000;
/** How long to make do with a survey that the server answered only in part. */
const PARTIAL_MS = 30_000;

interface KnownFacts {
  learning: Promise<ModelRoute>;
  route?: ModelRoute;
  staleAt?: number;
}

/** Adds to a route what the catalogue and the model's server know. Each is asked once, when first needed. */
export class Facts {
  private readonly entries = new Map<string, KnownFacts>();

  constructor(
    private readonly fetch: typeof globalThis.fetch,
    private readonly clock: Clock,
  ) {}

  learn(route: ModelRoute): Promise<ModelRoute> {
    const known = this.entries.get(keyOf(route));
    if (known && this.clock.now() < (known.staleAt ?? Number.POSITIVE_INFINITY)) return known.learning;
    const entry: KnownFacts = {
      route: known?.route,
      learning: this.gather(route).then((learnt) => {
        entry.route = learnt;
        if (learnt.survey?.isPartial) entry.staleAt = this.clock.now() + PARTIAL_MS;
        return learnt;
      }),
    };
    this.entries.set(keyOf(route), entry);
    return entry.learning;
  }

  /** With what has been learnt so far, if anything. */
  known(route: ModelRoute): ModelRoute {
    return this.entries.get(keyOf(route))?.route ?? route;
  }

  /** For when the server may have been restarted with other settings. */
  doubt(route: ModelRoute): void {
    const entry = this.entries.get(keyOf(route));
    if (entry?.route?.survey) entry.staleAt = 0;
  }

  private async gather(route: ModelRoute): Promise<ModelRoute> {
    const { builtIn, baseUrl } = route.provider;
    const isHosted = builtIn !== undefined && !builtIn.keyOptional && baseUrl === builtIn.baseUrl;
    const listing = await findListing(route);
    if (isHosted || (listing && !builtIn)) return { ...route, listing };
    const survey = await new Surveyor(route, this.fetch).survey();
    // A server of one's own sends no bill, whatever its model is called.
    return { ...route, survey, listing: survey.software ? undefined : listing };
  }
}

/** The config's word counts, unless the server says that it has less. */
export function windowOf({ contextWindow: configured, survey, listing, provider }: ModelRoute): number {
  const served = survey?.contextWindow;
  if (served) return Math.min(served, configured ?? served);
  return configured ?? listing?.contextWindow ?? provider.builtIn?.contextWindow ?? UNKNOWN_WINDOW;
}

/** Why the server's window will not do. One that the config asks for always does. */
export function windowFault({ name, contextWindow: configured, survey }: ModelRoute): ModelFault | undefined {
  const served = survey?.contextWindow;
  if (!served || served >= Math.min(SMALLEST_WINDOW, configured ?? SMALLEST_WINDOW)) return undefined;
  let fix = 'Start its server with a larger one.';
  if (survey.software === 'llama-server') fix = 'Start llama-server with -c 32768.';
  if (survey.software === 'ollama') fix = 'Start Ollama with OLLAMA_CONTEXT_LENGTH=32768.';
  if (served === survey.trainedWindow) fix = 'It was made for no more, so choose another model.';
  const cause = `${name} has a context window of ${served} tokens, and Heddle needs ${SMALLEST_WINDOW} at the least.`;
  return new ModelFault('other', `${cause} ${fix}`);
}
