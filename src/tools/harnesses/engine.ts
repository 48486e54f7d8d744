import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { unlessAborted } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { cutMiddle, oneLine } from '../../base/text/shorten.js';
import { copyFolder } from '../../core/copies/folders.js';
import { readInstructions } from '../../core/copies/guide.js';
import { type CopyOwner, ownsCopy } from '../../core/copies/record.js';
import { describeCopy } from '../../core/copies/wording.js';
import { titleOf } from '../../core/delivery/markup.js';
import type { Outbox } from '../../core/delivery/outbox.js';
import type { Asks } from '../../core/policy/asks.js';
import type { MemberWords } from '../../core/policy/member-words.js';
import { modesInForce } from '../../core/policy/modes.js';
import { newestThatFit, rowsOf } from '../../core/sessions/history.js';
import { applyOmissions } from '../../core/sessions/omissions.js';
import type { Transcript } from '../../core/sessions/transcript.js';
import { harnessKey } from '../../core/subagents/spawner.js';
import { askApproval } from '../../core/turns/approvals.js';
import type { Calls } from '../../core/turns/calls.js';
import type { Claim } from '../../core/turns/claim.js';
import type { Engine } from '../../core/turns/engine.js';
import type { TurnSettings } from '../../core/turns/settings.js';
import { noteCallStart } from '../../core/turns/suspects.js';
import type { Agent, Config } from '../../infra/config/config.js';
import type { CallOptions, ModelReply } from '../../infra/models/types.js';
import type { Entry, Modes, Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { READ_ONLY } from '../../infra/workspace/workspace.js';
import { OWN_FOLDER } from '../../infra/workspace/workspaces.js';
import type { Harnesses } from './harnesses.js';

const RECAP_CHARS = 60_000;

interface Parts {
  memberWords: MemberWords;
  store: Store;
  transcript: Transcript;
  outbox: Outbox;
  calls: Calls;
  secrets: readonly string[];
  asks: Asks;
  harnesses: Harnesses;
  config: Config;
}

/**
 * What the harness has not answered. A turn that was stopped or failed is in its own history already, and to send
 * that again would start it again.
 */
function promptOf({ harnessId }: Session, entries: Entry[]): string {
  const answered = entries.findLastIndex(({ type }) => type === 'assistant');
  const halted = harnessId ? entries.findLastIndex((entry) => entry.type === 'input' && entry.from === 'fault') : 0;
  const inputs = entries.slice(Math.max(answered + 1, halted)).filter((entry) => entry.type === 'input');
  const unseen = "\n[It came with an image, which can't be passed on to you. Say so.]";
  return inputs.map(({ text, images }) => text + (images?.length ? unseen : '')).join('\n\n');
}

/** Opens a harness's session in a copy. After an undo the session is a new one, and is told the turns that are left. */
async function introduction(session: CopyOwner, entries: Entry[], stateDir: string): Promise<string> {
  const earlier = entries.slice(0, entries.findLastIndex(({ type }) => type === 'assistant') + 1);
  const rows = rowsOf(earlier, [], false).map(({ role, text }) => `${role}: ${cutMiddle(text, RECAP_CHARS / 4)}`);
  const recap = rows.length > 0 && `# This conversation so far\n${newestThatFit(rows, RECAP_CHARS).join('\n')}`;
  const instructions = await readInstructions(copyFolder(stateDir, session));
  return [describeCopy(session, instructions), recap, '# What to do now'].filter(Boolean).join('\n\n');
}

/** Has an external harness take a turn's step, so that its run is like any other. */
export class HarnessEngine implements Engine {
  constructor(private readonly parts: Parts) {}

  async respond(
    claim: Claim,
    { agent, modes, workspace }: TurnSettings,
    { signal, onText }: CallOptions,
  ): Promise<ModelReply> {
    const { transcript, outbox, calls, harnesses } = this.parts;
    const { session } = claim;
    const cwd = await workspace.realRoot();
    if (workspace.isReadOnly) throw new Refusal(`A harness can't be kept from changing things. ${READ_ONLY}`);
    const entries = applyOmissions(await transcript.read(session));
    let text = promptOf(session, entries);
    await this.requirePermission(claim, agent, modes, text, signal);
    if (ownsCopy(session) && !session.harnessId)
      text = `${await introduction(session, entries, this.parts.config.stateDir)}\n\n${text}`;
    // A copy takes the place of `runtime.cwd`.
    const runtime = agent.runtime && { ...agent.runtime, cwd: session.copy ? undefined : agent.runtime.cwd };
    if (runtime?.cwd && text.includes(OWN_FOLDER)) text += `\n(${OWN_FOLDER}/ is in ${cwd}.)`;
    await claim.commit((tx, fresh) => this.parts.memberWords.noteFileUse(tx, fresh, 'change'));
    await noteCallStart(claim);
    const oneAtATime = pLimit(1);
    const reply = await harnesses
      .prompt({
        agent: { ...agent, runtime },
        signal,
        cwd,
        text,
        sessionKey: session.key,
        resumeId: session.harnessId,
        spentUsd: session.harnessUsd,
        onText: (soFar) => onText?.(soFar),
        onActivity: (line) => void claim.commit((tx, fresh) => calls.noteActivity(tx, fresh, [line])).catch(() => {}),
        onSession: (harnessId) =>
          claim.commit((tx, fresh) => {
            if (fresh.harnessId !== harnessId) fresh.harnessUsd = undefined;
            fresh.harnessId = harnessId;
            tx.settings.put({ key: harnessKey(fresh.treeId, harnessId), value: fresh.key });
          }),
        approve: ({ title, detail }) => {
          const reason = `its harness asks to: ${literal(oneLine(title, 200))}`;
          return oneAtATime(() => this.approve(claim, reason, detail || title, signal));
        },
      })
      .finally(() => this.closeAsks(claim));
    await claim.commit(async (tx, fresh, turn) => {
      if (reply.usage?.usd) fresh.harnessUsd = (fresh.harnessUsd ?? 0) + reply.usage.usd;
      const notice = `⚠️ ${titleOf(fresh.child)} could not resume its earlier session, so it started afresh without that context.`;
      if (reply.contextLost)
        await outbox.say(tx, turn.audience ?? turn.place, { text: notice }, { sessionKey: fresh.key });
    });
    const usage = reply.usage ?? { input: 0, output: 0, cached: 0 };
    return { model: `acp/${agent.id}`, parts: [{ type: 'text', text: reply.text }], usage, cutShort: reply.cutShort };
  }

  /** A harness asks only when its own settings say so. Modes can therefore be held to only before it is prompted. */
  private async requirePermission(
    claim: Claim,
    agent: Agent,
    { work, permission }: Modes,
    prompt: string,
    signal: AbortSignal,
  ): Promise<void> {
    if (work !== 'build') {
      throw new Refusal(
        `The work mode is ${work}, and the harness of "${agent.id}" can't be kept from changing things. ` +
          'Set `/mode build`, then ask again.',
      );
    }
    if (permission !== 'ask') return;
    const reason = 'the permission mode is ask, and its harness may change things for this prompt without asking again';
    const allowed = await this.approve(claim, reason, prompt, signal).finally(() => this.closeAsks(claim));
    signal.throwIfAborted();
    if (!allowed) throw new Refusal('The permission mode is ask, and its harness was not allowed to start.');
  }

  /** The harness waits in its own process, so the turn keeps its slot meanwhile. */
  private async approve(claim: Claim, reason: string, detail: string, signal: AbortSignal): Promise<boolean> {
    const { store } = this.parts;
    const callRef = randomUUID();
    const { key } = claim.session;
    // The work mode can change while the harness works, and while its request waits.
    const mayBuild = async (): Promise<boolean> =>
      (await modesInForce(store, this.parts, claim.session, claim.turn.place)).work === 'build';
    if (!(await mayBuild())) return false;
    const language = /^@@ -\d/m.test(detail) ? 'diff' : undefined;
    try {
      await askApproval(this.parts, claim, callRef, { text: detail, language }, { from: 'requester', reason });
      await unlessAborted<void>(signal, (resolve, reject) => {
        const look = (): void =>
          void store.sessions.get(key).then((now) => now?.turn?.calls[callRef] !== 'parked' && resolve(), reject);
        look();
        return store.listen((heard) => {
          if (heard.kind === 'resync' || (heard.kind === 'answered' && heard.sessionKey === key)) look();
        });
      });
    } catch (error) {
      if (error instanceof Refusal || signal.aborted) return false;
      throw error;
    }
    const approved = await claim.commit(
      (_tx, _, turn) => turn.calls[callRef] === 'approved' && delete turn.calls[callRef],
    );
    return approved && mayBuild();
  }

  private async closeAsks(claim: Claim): Promise<void> {
    await claim.commit(async (tx, session, turn) => {
      await this.parts.asks.cancelAll(tx, session, turn);
      turn.calls = {};
    });
  }
}
