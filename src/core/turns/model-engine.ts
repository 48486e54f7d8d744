import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';

import type { Models } from '../../infra/models/models.js';
import { type CallOptions, type FaultKind, ModelFault, type ModelReply } from '../../infra/models/types.js';
import type { Entry, Session } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Budgets } from '../policy/budgets.js';
import type { Images } from '../sessions/images.js';
import { applyOmissions } from '../sessions/omissions.js';
import type { Transcript } from '../sessions/transcript.js';
import type { Claim } from './claim.js';
import { Compactor } from './compactor.js';
import type { Context } from './context.js';
import type { Engine, StepReply } from './engine.js';
import { HEAD_WEIGHT, ModelCalls, type StepRequest } from './model-calls.js';
import { type Omission, omissionsToTry } from './refused-history.js';
import { judgeRepeats, REPEAT_WARNING } from './repeats.js';
import { CHARS_PER_TOKEN, isEmpty, messageCharsFor, textOfTool, weightOfAll } from './request.js';
import type { TurnSettings } from './settings.js';
import type { Toolbox } from './toolbox.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  context: Context;
  images: Images;
  models: Models;
  toolbox: Toolbox;
  budgets: Budgets;
  outbox: Outbox;
  announcer: { postUnrelayedResults(tx: Transaction, session: Session, options: { now: true }): Promise<void> };
  config: Config;
  clock: Clock;
}

/** The share of the window at which compaction starts. */
const FULL_SHARE = 0.8;

/** Some providers' filters answer with success and no words. */
const isHeldBack = ({ cutShort, parts }: ModelReply): boolean => cutShort === 'filter' && isEmpty(parts);

/** Asks the session's model. It compacts a transcript that no longer fits, and leaves out what the provider refuses. */
export class ModelEngine implements Engine {
  private readonly calls: ModelCalls;
  private readonly compactor: Compactor;

  constructor(private readonly parts: Parts) {
    this.calls = new ModelCalls(parts);
    this.compactor = new Compactor(parts, this.calls);
  }

  async respond(claim: Claim, settings: TurnSettings, options: CallOptions): Promise<StepReply> {
    await this.checkRepeats(claim);
    const { step, entries } = await this.prepare(claim, settings, options);
    let reply: StepReply;
    try {
      reply = await this.callWithin(step, entries);
    } catch (error) {
      if (!(error instanceof ModelFault)) throw error;
      if (error.kind === 'overflow') return this.callAfterOverflow(step);
      const mended = await this.callWithout(step, error.kind);
      if (mended) return mended;
      throw error;
    }
    const mended = isHeldBack(reply) ? await this.callWithout(step, 'filter') : undefined;
    if (mended) await this.calls.charge(claim, reply);
    return mended ?? reply;
  }

  private async prepare(
    claim: Claim,
    { agent, thinking, prompt, modes, models: names }: TurnSettings,
    options: CallOptions,
  ): Promise<{ step: StepRequest; entries: Entry[] }> {
    const { models, toolbox } = this.parts;
    const { session, turn } = claim;
    const allowed = await toolbox.allowed(session, turn.requester, turn.place, modes);
    const window = await models.contextWindow(agent.id, names[0] ?? '', options.signal);
    const canReadHistory = allowed.some(({ name }) => name === 'sessions_history');
    const entries = await this.compactor.rollOver(claim, window, canReadHistory);

    const guidance = allowed.flatMap((tool) => tool.guidance?.(agent, turn.requester) ?? []);
    const system = [prompt, ...guidance].join('\n\n');
    const tools = toolbox.specsToSend(allowed, entries, window);
    const request = { agentId: agent.id, models: names, cacheKey: session.id, thinking, system, tools };
    const head = system + tools.map(textOfTool).join();
    const roomChars = Math.max(window * CHARS_PER_TOKEN * FULL_SHARE - head.length * HEAD_WEIGHT, 1000);
    return { step: { claim, request, options, head, maxChars: messageCharsFor(window), roomChars }, entries };
  }

  private async checkRepeats(claim: Claim): Promise<void> {
    const { transcript } = this.parts;
    if (claim.turn.steps === 0) return;
    const entries = await transcript.read(claim.session);
    const repeats = entries.at(-1)?.type === 'input' ? undefined : judgeRepeats(entries);
    if (!repeats) return;
    if (repeats.verdict === 'stop') {
      throw new Refusal(
        `The model kept repeating the same ${literal(oneLine(repeats.tool, 64))} call with the same result, so it ` +
          'was stopped. Tell it what to do instead, or use another model.',
      );
    }
    await claim.commit((tx, session) =>
      transcript.append(tx, session, { type: 'input', from: 'note', text: REPEAT_WARNING }),
    );
  }

  private async callWithin(step: StepRequest, entries: Entry[]): Promise<StepReply> {
    if (weightOfAll(entries, step.maxChars) <= step.roomChars) return this.calls.call(step, entries);
    await this.compactor.compact(step, entries, step.roomChars);
    return this.calls.call(step, await this.calls.view(step.claim));
  }

  /** Our measure is a guess, and the provider's is the one that counts. */
  private async callAfterOverflow(step: StepRequest): Promise<StepReply> {
    const entries = await this.calls.view(step.claim);
    const refusedChars = Math.min(weightOfAll(entries, step.maxChars), step.roomChars);
    await this.compactor.compact(step, entries, refusedChars);
    return this.calls.call({ ...step, roomChars: refusedChars * 0.6 }, await this.calls.view(step.claim));
  }

  /** An omission is stored only once it has helped. Nothing if none does. */
  private async callWithout(step: StepRequest, kind: FaultKind): Promise<StepReply | undefined> {
    const { claim } = step;
    const entries = await this.calls.view(claim);
    for (const omission of omissionsToTry(kind, entries)) {
      const { id: sessionId, nextSeq: seq } = claim.session;
      const fewer = applyOmissions([
        ...entries.filter(({ type }) => type !== 'omit'),
        { ...omission, sessionId, seq, at: 0 },
      ]);
      const reply = await this.calls.call(step, fewer).catch((error: unknown) => {
        if (!(error instanceof ModelFault) || error.kind === 'outage') throw error;
      });
      if (!reply) continue;
      if (isHeldBack(reply)) {
        await this.calls.charge(claim, reply);
        continue;
      }
      await this.storeOmission(claim, omission, entries);
      return reply;
    }
    return undefined;
  }

  private storeOmission(claim: Claim, omission: Omission, entries: Entry[]): Promise<void> {
    const { transcript, outbox, announcer } = this.parts;
    const announces = entries.filter((entry) => entry.type === 'input' && entry.from === 'announce');
    const hidesResult = omission.part === 'words' && announces.some(({ seq }) => omission.seqs.includes(seq));
    return claim.commit(async (tx, session, turn) => {
      transcript.append(tx, session, omission);
      const place = turn.audience ?? turn.place;
      if (omission.text) await outbox.say(tx, place, { text: `-# ⚠️ ${omission.text}` }, { sessionKey: session.key });
      // The model can't relay what it has not read.
      if (hidesResult) await announcer.postUnrelayedResults(tx, session, { now: true });
    });
  }
}
