import { randomUUID } from 'node:crypto';
import type { Calls } from '../agent/calls.js';
import type { Claim } from '../agent/claim.js';
import type { Engine } from '../agent/thinker.js';
import { unlessAborted } from '../config/clock.js';
import type { Agent } from '../config/config.js';
import { Refusal } from '../config/errors.js';
import type { Outbox } from '../delivery/outbox.js';
import type { CallOptions, ModelReply } from '../models/types.js';
import type { Asks } from '../policy/asks.js';
import { modesOf } from '../policy/modes.js';
import type { Transcript } from '../sessions/transcript.js';
import type { Store } from '../store/store.js';
import { harnessKey } from '../subagents/spawner.js';
import { titleOf } from '../text/chat.js';
import { literal } from '../text/markdown.js';
import { oneLine } from '../text/shorten.js';
import type { Workspaces } from '../workspace/workspaces.js';
import type { Harnesses } from './harnesses.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  outbox: Outbox;
  calls: Calls;
  asks: Asks;
  workspaces: Workspaces;
  harnesses: Harnesses;
}

/** Has an external harness take a turn's step, so that its run is like any other. */
export class HarnessEngine implements Engine {
  constructor(private readonly parts: Parts) {}

  async think(claim: Claim, agent: Agent, { signal, onText }: CallOptions): Promise<ModelReply> {
    const { store, transcript, outbox, calls, workspaces, harnesses } = this.parts;
    const { session } = claim;
    const entries = await transcript.read(session);
    const unanswered = entries.slice(entries.findLastIndex(({ type }) => type === 'assistant') + 1);
    let approvals: Promise<unknown> = Promise.resolve();
    const reply = await harnesses
      .prompt({
        ...{ agent, signal, sessionKey: session.key, resumeId: session.harnessId, spentUsd: session.harnessUsd },
        cwd: await (await workspaces.of(agent, session.conversationId)).realRoot(),
        text: unanswered.flatMap((entry) => (entry.type === 'input' ? entry.text : [])).join('\n\n'),
        onText: (text) => onText?.(text),
        onActivity: (line) => void claim.commit((fresh) => calls.noteActivity(fresh, [line])).catch(() => {}),
        onSession: (harnessId) =>
          claim.commit((fresh) => {
            if (fresh.harnessId !== harnessId) Object.assign(fresh, { harnessId, harnessUsd: undefined });
            store.settings.put({ key: harnessKey(fresh.conversationId, harnessId), value: fresh.key });
          }),
        approve: (request) => {
          const approved = approvals.then(() => this.approve(claim, agent, request, signal));
          approvals = approved.catch(() => {});
          return approved;
        },
      })
      .finally(() => this.closeAsks(claim));
    await claim.commit(async (fresh, turn) => {
      if (reply.usage?.usd) fresh.harnessUsd = (fresh.harnessUsd ?? 0) + reply.usage.usd;
      const text = `⚠️ ${titleOf(fresh.child)} could not resume its earlier session, so it started afresh without that context.`;
      if (reply.contextLost) await outbox.say(turn.audience ?? turn.place, { text }, { sessionKey: fresh.key });
    });
    const usage = reply.usage ?? { input: 0, output: 0, cached: 0 };
    return { model: `acp/${agent.id}`, parts: [{ type: 'text', text: reply.text }], usage, cutShort: reply.cutShort };
  }

  /** The harness waits in its own process, so the turn keeps its slot meanwhile. */
  private async approve(
    claim: Claim,
    agent: Agent,
    { title, detail }: { title: string; detail: string },
    signal: AbortSignal,
  ): Promise<boolean> {
    const { store, calls } = this.parts;
    if (modesOf(claim.session, agent).work !== 'build') return false;
    const callRef = randomUUID();
    const need = { from: 'requester', reason: `its harness asks to: ${literal(oneLine(title, 200))}` } as const;
    try {
      await unlessAborted<void>(signal, (resolve, reject) => {
        claim
          .commit((session, turn) => calls.askApproval(session, turn, callRef, '', detail || title, need))
          .catch(reject);
        return store.listen(
          (heard) => heard.kind === 'answered' && heard.sessionKey === claim.session.key && resolve(),
        );
      });
    } catch (error) {
      if (error instanceof Refusal || signal.aborted) return false;
      throw error;
    }
    return claim.commit((_, turn) => turn.calls[callRef] === 'approved' && delete turn.calls[callRef]);
  }

  private async closeAsks(claim: Claim): Promise<void> {
    await claim.commit(async (session, turn) => {
      await this.parts.asks.cancelAll(session);
      turn.calls = {};
    });
  }
}
