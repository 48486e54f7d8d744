import { cutMiddle } from '../../base/text/shorten.js';
import type { Agent, Config } from '../../infra/config/config.js';
import type { Models } from '../../infra/models/models.js';
import {
  type CallOptions,
  ModelFault,
  type ModelReply,
  type ModelRequest,
  type Usage,
} from '../../infra/models/types.js';
import type { Entry, Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Budgets } from '../policy/budgets.js';
import { modesInForce } from '../policy/modes.js';
import { type Transcript, wordsOf } from '../sessions/transcript.js';
import type { Claim } from './claim.js';
import { charsToFit, cutFor, digestOf, SHORTEST_MESSAGE_CHARS, SUMMARISE } from './compaction.js';
import type { Prompts } from './prompts.js';
import { buildMessages, CHARS_PER_TOKEN, messageCharsFor, weightOfAll } from './request.js';
import { modelsOf, type Toolbox } from './toolbox.js';

/** Produces the next step of a turn: a model, or an external harness. */
export interface Engine {
  think(claim: Claim, agent: Agent, options: CallOptions): Promise<ModelReply>;
}

/** A model call was aborted. Its provider bills it all the same, and `usage` is an estimate of that. */
export class CutOff extends Error {
  override name = 'CutOff';
  constructor(readonly usage: Usage) {
    super('The model call was cut off.');
  }
}

interface Parts {
  store: Store;
  transcript: Transcript;
  models: Models;
  toolbox: Toolbox;
  prompts: Prompts;
  budgets: Budgets;
  config: Config;
}

const UNKNOWN_WINDOW = 128_000;
/** Shares of the window: where compaction starts, and how much of the newest transcript it leaves as it is. */
const FULL_SHARE = 0.8;
const KEPT_SHARE = 0.25;
/** About what one tool's description takes. */
const TOOL_CHARS = 400;

export function windowOf(models: Models, names: string[]): number {
  return models.find(names[0] ?? '')?.contextWindow ?? UNKNOWN_WINDOW;
}

/** Asks the session's model, and compacts its transcript first when that no longer fits. */
export class Thinker implements Engine {
  constructor(private readonly parts: Parts) {}

  async think(claim: Claim, agent: Agent, options: CallOptions): Promise<ModelReply> {
    const { transcript, models, toolbox, prompts } = this.parts;
    const { session, turn } = claim;
    const base = { agentId: agent.id, models: modelsOf(session, agent), cacheKey: session.id };
    const system = await prompts.system(session, agent, await modesInForce(this.parts, session, turn.place));
    const tools = (await toolbox.allowed(session, turn.requester, turn.place)).map((tool) => toolbox.specOf(tool));
    const thinking = session.child ? session.child.thinking : agent.thinking;
    const window = windowOf(models, base.models);
    const maxChars = messageCharsFor(window);
    const fixedChars = system.length + tools.length * TOOL_CHARS;
    const roomChars = window * CHARS_PER_TOKEN * FULL_SHARE - fixedChars;

    const call = async (entries: Entry[], room: number): Promise<ModelReply> => {
      const chars = charsToFit(entries, room, maxChars);
      const [messages, tail] = [buildMessages(entries, chars), await this.liveChildren(session)];
      const request = { ...base, thinking, system, tools, messages, tail };
      return this.ask(request, fixedChars + weightOfAll(entries, chars), options);
    };
    const compact = async (entries: Entry[], weight: number): Promise<Entry[]> => {
      const cut = cutFor(entries, weight * KEPT_SHARE, maxChars);
      if (cut > 0) await this.summarise(claim, base, entries, cut, Math.min(maxChars, weight / 2), options.signal);
      return transcript.read(claim.session);
    };

    const stored = await transcript.read(session);
    const entries = weightOfAll(stored, maxChars) > roomChars ? await compact(stored, roomChars) : stored;
    try {
      return await call(entries, roomChars);
    } catch (error) {
      if (!(error instanceof ModelFault && error.kind === 'overflow')) throw error;
      // Our measure is a guess, and the provider's is the one that counts.
      const refused = Math.min(weightOfAll(entries, maxChars), roomChars);
      return call(await compact(entries, refused), refused * 0.6);
    }
  }

  private async ask(request: ModelRequest, sentChars: number, { signal, onText }: CallOptions): Promise<ModelReply> {
    const { models } = this.parts;
    signal.throwIfAborted();
    let saidChars = 0;
    const hear = (text: string): void => {
      saidChars = text.length;
      onText?.(text);
    };
    try {
      return await models.call(request, { signal, onText: hear });
    } catch (error) {
      if (!signal.aborted) throw error;
      const tokens = (chars: number): number => Math.ceil(chars / CHARS_PER_TOKEN);
      throw new CutOff(models.usageOf(request.agentId, request.models[0] ?? '', tokens(sentChars), tokens(saidChars)));
    }
  }

  /** Read from the store for each call, so that no summary can forget a child. */
  private async liveChildren(session: Session): Promise<string | undefined> {
    const { store } = this.parts;
    const lines: string[] = [];
    for (const run of await store.runs.liveUnder(session.key)) {
      const child = (await store.sessions.get(run.sessionKey))?.child;
      if (child) lines.push(`#${child.number} ${JSON.stringify(child.label)}: ${run.status}`);
    }
    return lines.length > 0 ? `[your sub-agents that have yet to report]\n${lines.join('\n')}` : undefined;
  }

  private async summarise(
    claim: Claim,
    base: Pick<ModelRequest, 'agentId' | 'models' | 'cacheKey'>,
    entries: Entry[],
    cut: number,
    maxChars: number,
    signal: AbortSignal,
  ): Promise<void> {
    const { transcript, models, budgets } = this.parts;
    const limit = Math.max(maxChars, SHORTEST_MESSAGE_CHARS);
    const text = digestOf(entries, cut, limit, models.secrets());
    const request: ModelRequest = { ...base, system: SUMMARISE, tools: [], messages: [{ role: 'user', text }] };
    const reply = await this.ask(request, text.length, { signal });
    const summary = wordsOf(reply.parts).trim() || text;
    await claim.commit(async (session, turn) => {
      transcript.append(session, { type: 'summary', text: cutMiddle(summary, Math.floor(limit / 2)) });
      session.firstSeq = (entries[cut] as Entry).seq;
      await budgets.charge(session, turn, reply.usage);
    });
    await budgets.require(claim.session, claim.turn);
  }
}
