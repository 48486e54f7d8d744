import type { Clock } from '../../base/clock.js';
import { isSilent } from '../../base/text/clean.js';
import { cutMiddle } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import type { Models } from '../../infra/models/models.js';
import { ModelFault, type ModelRequest } from '../../infra/models/types.js';
import type { Entry } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Budgets } from '../policy/budgets.js';
import { openRequestsSince } from '../sessions/open-requests.js';
import { type Transcript, wordsOf } from '../sessions/transcript.js';
import type { Claim } from './claim.js';
import { cutFor, digestOf, entriesToSummarise, SHORTEST_MESSAGE_CHARS, SUMMARISE } from './compaction.js';
import type { Context } from './context.js';
import type { ModelCalls, StepRequest } from './model-calls.js';
import { messageCharsFor, weightOfAll } from './request.js';
import { digestOfDropped, rollOverAt, startOfTurnAt } from './roll-over.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  context: Context;
  models: Models;
  budgets: Budgets;
  config: Config;
  clock: Clock;
}

/** How much of the newest transcript a compaction leaves as it is. */
const KEPT_SHARE = 0.25;
/** How far past a step's room the request for a summary may go. It is still within the window. */
const SUMMARY_ROOM = 1.1;

/** Takes the older part of a transcript out of the model's view, and leaves a summary in its place. */
export class Compactor {
  constructor(
    private readonly parts: Parts,
    private readonly calls: ModelCalls,
  ) {}

  /** The view of a step, after a server channel has let go of earlier turns if it is time to. */
  async rollOver(claim: Claim, contextWindow: number, canReadHistory: boolean): Promise<Entry[]> {
    const { store, models, config, clock } = this.parts;
    const { session, turn } = claim;
    const entries = await this.calls.view(claim);
    const limit = config.limits.carriedChars;
    const wanted = rollOverAt({
      session,
      turn,
      entries,
      limit,
      maxChars: messageCharsFor(contextWindow),
      now: clock.now(),
    });
    if (wanted === 0) return entries;
    // The answer to an open request will need its words, and the results that have come so far.
    const cut = Math.min(wanted, startOfTurnAt(entries, await openRequestsSince(store, session)));
    if (cut === 0) return entries;
    const digest = digestOfDropped(entries.slice(0, cut), limit, models.secrets(), canReadHistory);
    await this.replace(claim, entries[cut] as Entry, digest);
    return this.calls.view(claim);
  }

  /** Has the model summarise the older part of a transcript of this weight. */
  async compact(step: StepRequest, entries: Entry[], weight: number): Promise<void> {
    const { claim, maxChars } = step;
    const cut = cutFor(entries, weight * KEPT_SHARE, maxChars);
    if (cut === 0) return;
    const limit = Math.max(Math.min(maxChars, weight / 2), SHORTEST_MESSAGE_CHARS);
    // Nobody is shown a summary as it is written.
    const unseen = { ...step, options: { signal: step.options.signal } };
    const summary =
      (await this.summariseTranscript(unseen, entries, cut)) ||
      (await this.summariseDigest(unseen, entries, cut, limit));
    await this.replace(claim, entries[cut] as Entry, cutMiddle(summary, Math.floor(limit / 2)));
    await this.parts.budgets.require(claim.session, claim.turn);
  }

  /** The request extends the last one, so most of it is read from the provider's cache. Empty if that gave no summary. */
  private async summariseTranscript(step: StepRequest, entries: Entry[], cut: number): Promise<string> {
    const shown = entriesToSummarise(entries, cut);
    const roomChars = step.roomChars * SUMMARY_ROOM;
    if (weightOfAll(shown, SHORTEST_MESSAGE_CHARS) > roomChars) return '';
    const reply = await this.calls.call({ ...step, roomChars }, shown).catch((error: unknown) => {
      if (!(error instanceof ModelFault) || error.kind === 'outage') throw error;
    });
    if (!reply) return '';
    await this.calls.charge(step.claim, reply);
    const text = wordsOf(reply.parts).trim();
    const wentOnWorking = reply.garbledCall || reply.parts.some(({ type }) => type === 'call');
    return wentOnWorking || reply.cutShort || isSilent(text) ? '' : text;
  }

  private async summariseDigest(step: StepRequest, entries: Entry[], cut: number, limit: number): Promise<string> {
    const text = digestOf(entries, cut, limit, this.parts.models.secrets());
    const request: ModelRequest = {
      ...step.request,
      thinking: undefined,
      system: SUMMARISE,
      tools: [],
      messages: [{ role: 'user', text }],
    };
    const reply = await this.calls.send(step, request, text.length);
    await this.calls.charge(step.claim, reply);
    return wordsOf(reply.parts).trim() || text;
  }

  private replace(claim: Claim, firstKept: Entry, text: string): Promise<void> {
    const { transcript, context } = this.parts;
    return claim.commit((tx, session, turn) => {
      transcript.append(tx, session, { type: 'summary', text });
      session.firstSeq = firstKept.seq;
      session.told = undefined;
      return context.refresh(tx, session, turn);
    });
  }
}
