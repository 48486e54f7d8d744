import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { cutMiddle, oneLine } from '../../base/text/shorten.js';
import type { Models } from '../../infra/models/models.js';
import {
  type CallOptions,
  type Image,
  ModelFault,
  type ModelReply,
  type ModelRequest,
} from '../../infra/models/types.js';
import type { Entry, StoredImage } from '../../infra/store/records.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Budgets } from '../policy/budgets.js';
import type { Images } from '../sessions/images.js';
import { applyOmissions } from '../sessions/omissions.js';
import { type Transcript, wordsOf } from '../sessions/transcript.js';
import type { Claim } from './claim.js';
import { charsToFit, cutFor, digestOf, SHORTEST_MESSAGE_CHARS, SUMMARISE } from './compaction.js';
import type { Context } from './context.js';
import { CutOff, type Engine, type StepReply } from './engine.js';
import { omissionsToTry } from './refused-history.js';
import { judgeRepeats, REPEAT_WARNING } from './repeats.js';
import { buildMessages, CHARS_PER_TOKEN, imagesToSend, messageCharsFor, weightOfAll } from './request.js';
import type { TurnSettings } from './settings.js';
import type { Toolbox } from './toolbox.js';

interface Parts {
  transcript: Transcript;
  context: Context;
  images: Images;
  models: Models;
  toolbox: Toolbox;
  budgets: Budgets;
  outbox: Outbox;
}

/** All that the requests of one step have in common. */
interface Asking {
  claim: Claim;
  request: Omit<ModelRequest, 'messages'>;
  options: CallOptions;
  /** The system prompt and the tools, as text. */
  head: string;
  /** The most characters of one message. */
  maxChars: number;
}

const UNKNOWN_WINDOW = 128_000;
/** Shares of the window: where compaction starts, and how much of the newest transcript it leaves as it is. */
const FULL_SHARE = 0.8;
const KEPT_SHARE = 0.25;
/** Schemas take fewer tokens than prose of their length is taken to. */
const HEAD_WEIGHT = 0.75;

export function windowOf(models: Models, names: string[]): number {
  return models.find(names[0] ?? '')?.contextWindow ?? UNKNOWN_WINDOW;
}

/** Asks the session's model. It compacts a transcript that no longer fits, and leaves out what the provider refuses. */
export class ModelEngine implements Engine {
  constructor(private readonly parts: Parts) {}

  async respond(claim: Claim, settings: TurnSettings, options: CallOptions): Promise<StepReply> {
    const { models, toolbox } = this.parts;
    const { session, turn } = claim;
    const { agent, thinking, prompt: system } = settings;
    const tools = (await toolbox.allowed(session, turn.requester, turn.place)).map((tool) => toolbox.specOf(tool));
    const request = { agentId: agent.id, models: settings.models, cacheKey: session.id, thinking, system, tools };
    const window = await models.contextWindow(agent.id, settings.models[0] ?? '', options.signal);
    const head = system + JSON.stringify(tools);
    const asking = { claim, request, options, head, maxChars: messageCharsFor(window) };
    const roomChars = Math.max(window * CHARS_PER_TOKEN * FULL_SHARE - head.length * HEAD_WEIGHT, 1000);

    await this.checkRepeats(claim);
    try {
      return await this.callWithin(asking, roomChars);
    } catch (error) {
      if (!(error instanceof ModelFault)) throw error;
      if (error.kind !== 'overflow') return this.callWithout(asking, roomChars, error);
      // Our measure is a guess, and the provider's is the one that counts.
      const refusedChars = Math.min(weightOfAll(await this.view(claim), asking.maxChars), roomChars);
      await this.compact(asking, await this.view(claim), refusedChars);
      return this.call(asking, await this.view(claim), refusedChars * 0.6);
    }
  }

  private async view({ session }: Claim): Promise<Entry[]> {
    return applyOmissions(await this.parts.transcript.read(session));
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

  private async callWithin(asking: Asking, roomChars: number): Promise<StepReply> {
    const entries = await this.view(asking.claim);
    if (weightOfAll(entries, asking.maxChars) <= roomChars) return this.call(asking, entries, roomChars);
    await this.compact(asking, entries, roomChars);
    return this.call(asking, await this.view(asking.claim), roomChars);
  }

  /** An omission is stored only once it has helped. */
  private async callWithout(asking: Asking, roomChars: number, fault: ModelFault): Promise<StepReply> {
    const { transcript, outbox } = this.parts;
    const { claim } = asking;
    const entries = await this.view(claim);
    for (const omission of omissionsToTry(fault.kind, entries)) {
      const { id: sessionId, nextSeq: seq } = claim.session;
      const fewer = applyOmissions([
        ...entries.filter(({ type }) => type !== 'omit'),
        { ...omission, sessionId, seq, at: 0 },
      ]);
      const reply = await this.call(asking, fewer, roomChars).catch((error: unknown) => {
        if (!(error instanceof ModelFault) || error.kind === 'outage') throw error;
      });
      if (!reply) continue;
      await claim.commit(async (tx, session, turn) => {
        transcript.append(tx, session, omission);
        const place = turn.audience ?? turn.place;
        if (omission.text) await outbox.say(tx, place, { text: `-# ⚠️ ${omission.text}` }, { sessionKey: session.key });
      });
      return reply;
    }
    throw fault;
  }

  private async call(asking: Asking, entries: Entry[], roomChars: number): Promise<StepReply> {
    const { claim, request, head, options } = asking;
    const maxChars = charsToFit(entries, roomChars, asking.maxChars);
    const images = new Map<StoredImage, Image>();
    for (const stored of imagesToSend(entries)) {
      const image = await this.parts.images.load(claim.session, stored);
      if (image) images.set(stored, image);
    }
    const { messages, basis } = buildMessages(entries, { head, maxChars, images });
    const sentChars = head.length * HEAD_WEIGHT + weightOfAll(entries, maxChars);
    return { ...(await this.send({ ...request, messages }, sentChars, options)), basis };
  }

  private async send(request: ModelRequest, sentChars: number, { signal, onText }: CallOptions): Promise<ModelReply> {
    const { models } = this.parts;
    signal.throwIfAborted();
    let saidChars = 0;
    const count = (text: string): void => {
      saidChars = text.length;
      onText?.(text);
    };
    try {
      return await models.call(request, { signal, onText: count });
    } catch (error) {
      if (!signal.aborted) throw error;
      const tokens = (chars: number): number => Math.ceil(chars / CHARS_PER_TOKEN);
      throw new CutOff(models.usageOf(request.agentId, request.models[0] ?? '', tokens(sentChars), tokens(saidChars)));
    }
  }

  /** Replaces the older part of a transcript of this weight with a summary. */
  private async compact(asking: Asking, entries: Entry[], weight: number): Promise<void> {
    const { transcript, context, models, budgets } = this.parts;
    const { claim, request, options, maxChars } = asking;
    const cut = cutFor(entries, weight * KEPT_SHARE, maxChars);
    if (cut === 0) return;
    const limit = Math.max(Math.min(maxChars, weight / 2), SHORTEST_MESSAGE_CHARS);
    const text = digestOf(entries, cut, limit, models.secrets());
    const summarising: ModelRequest = {
      ...request,
      thinking: undefined,
      system: SUMMARISE,
      tools: [],
      messages: [{ role: 'user', text }],
    };
    const reply = await this.send(summarising, text.length, { signal: options.signal });
    const summary = wordsOf(reply.parts).trim() || text;
    await claim.commit(async (tx, session, turn) => {
      transcript.append(tx, session, { type: 'summary', text: cutMiddle(summary, Math.floor(limit / 2)) });
      session.firstSeq = (entries[cut] as Entry).seq;
      session.told = undefined;
      await context.refresh(tx, session, turn);
      await budgets.charge(tx, session, turn, reply.usage);
    });
    await budgets.require(claim.session, claim.turn);
  }
}
