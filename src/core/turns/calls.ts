import type { Logger } from 'pino';
import { abortable } from '../../base/clock.js';
import { messageOf, Refusal } from '../../base/errors.js';
import { redact } from '../../base/text/clean.js';
import { cutMiddle } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import type { ToolCall } from '../../infra/models/types.js';
import type { CallRef, CallResult, Session, StoredImage, Turn } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Asks } from '../policy/asks.js';
import type { MemberWords } from '../policy/member-words.js';
import { isDelegate, runOf, scopeOf } from '../sessions/create.js';
import { briefly } from '../sessions/history.js';
import type { Images } from '../sessions/images.js';
import type { Inbox } from '../sessions/inbox.js';
import { callsOf } from '../sessions/open-calls.js';
import type { Transcript } from '../sessions/transcript.js';
import { openWorkbench } from '../sessions/workbenches.js';
import { askApproval, needOf } from './approvals.js';
import { parseArguments } from './arguments.js';
import { type Claim, Superseded } from './claim.js';
import type { TurnSettings } from './settings.js';
import { noteCallStart, noteProgress } from './suspects.js';
import { PARKED, type Tool, type ToolContext, type ToolOutput } from './tool.js';
import type { Toolbox } from './toolbox.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  images: Images;
  inbox: Inbox;
  outbox: Outbox;
  toolbox: Toolbox;
  asks: Asks;
  memberWords: MemberWords;
  config: Config;
  secrets: readonly string[];
  log: Logger;
}

/** A call that policy allows, with its arguments checked. */
interface ReadyCall {
  call: ToolCall;
  tool: Tool;
  args: unknown;
  context: ToolContext;
}

/** An earlier call of the step that has no result. It has started if it is parked on anything but its approval. */
interface OpenCall {
  callRef: CallRef;
  name: string;
  isRead: boolean;
  hasStarted: boolean;
}

const RECENT_CALLS = 3;
const REMEMBERED_CHANGES = 20;

/** Reads overlap, and so do the calls of one tool that wait for others, such as delegations. All else keeps its order. */
const mayOvertake = (tool: Tool, earlier: OpenCall): boolean =>
  (tool.effect === 'read' && earlier.isRead) || (earlier.hasStarted && earlier.name === tool.name);

/** Runs the tool calls of a step: checks policy, asks for approval, journals, and stores each result. */
export class Calls {
  constructor(private readonly parts: Parts) {}

  /** Resolves when each call has a result, is parked, or waits for an earlier one. */
  async runOpen(claim: Claim, settings: TurnSettings): Promise<void> {
    const step = (await this.parts.transcript.read(claim.session)).findLast((entry) => entry.type === 'assistant');
    const reads: Promise<void>[] = [];
    const open: OpenCall[] = [];
    for (const { call, callRef } of step ? callsOf(step) : []) {
      if (!claim.turn.calls[callRef]) continue;
      const isRead = (await this.toolsOf(claim)).find(({ name }) => name === call.name)?.effect === 'read';
      if (!isRead) await Promise.all(reads);
      const isParked = claim.turn.calls[callRef] === 'parked';
      const ready = isParked
        ? undefined
        : await this.recordingFailure(claim, callRef, () => this.prepare(claim, settings, call, callRef));
      const earlier = ready && open.find((other) => !mayOvertake(ready.tool, other));
      if (earlier) {
        await claim.commit((_tx, _, turn) => void (turn.follows = { ...turn.follows, [callRef]: earlier.callRef }));
      } else if (ready) {
        const running = this.recordingFailure(claim, callRef, () => this.execute(claim, ready));
        if (isRead) {
          // Its failure is met further down.
          running.catch(() => {});
          reads.push(running);
          continue;
        }
        await running;
      }
      if (claim.turn.calls[callRef])
        open.push({ callRef, name: call.name, isRead, hasStarted: await this.hasStarted(claim, callRef) });
    }
    await Promise.all(reads);
  }

  /** Shows on the run's card what it is doing. */
  async noteActivity(tx: Transaction, session: Session, lines: string[]): Promise<void> {
    const { outbox, secrets } = this.parts;
    const run = await runOf(tx, session);
    if (!run) return;
    run.recent = [...run.recent, ...lines.map((line) => briefly(line, secrets))].slice(-RECENT_CALLS);
    run.toolCalls += lines.length;
    await outbox.showSlowRun(tx, session);
    await outbox.refreshCard(tx, session);
  }

  /** Asked anew for each call, since a mode may have changed during the one before. */
  private toolsOf({ session, turn }: Claim): Promise<Tool[]> {
    return this.parts.toolbox.allowed(session, turn.requester, turn.place);
  }

  private hasStarted(claim: Claim, callRef: CallRef): Promise<boolean> {
    return claim.commit(async (tx, { key }, turn) => {
      const asks = await tx.asks.of(key);
      return (
        turn.calls[callRef] === 'parked' && !asks.some((ask) => ask.callRef === callRef && ask.kind === 'approval')
      );
    });
  }

  /** Nothing if the call has been parked for an approval. */
  private async prepare(
    claim: Claim,
    { agent, workspace }: TurnSettings,
    call: ToolCall,
    callRef: CallRef,
  ): Promise<ReadyCall | undefined> {
    const { toolbox } = this.parts;
    const { session, turn, signal } = claim;
    const tools = await this.toolsOf(claim);
    const tool = tools.find(({ name }) => name === call.name) ?? (await this.refuseTool(claim, tools, call.name));
    const args = parseArguments(tool, toolbox.specOf(tool), call.input);
    const context: ToolContext = {
      signal,
      session,
      turn,
      callRef,
      agent,
      workspace,
      delegated: isDelegate(session),
      scope: scopeOf(session),
      commit: (work) => claim.commit(work),
    };
    const need = turn.calls[callRef] === 'approved' ? undefined : await needOf(this.parts, tool, args, context);
    if (!need) return { call, tool, args, context };
    const detail = (await tool.describe?.(args)) ?? { text: `${tool.name} ${JSON.stringify(args, undefined, 1)}` };
    await askApproval(this.parts, claim, callRef, { ...detail, tool: tool.name }, need);
    return undefined;
  }

  private async execute(claim: Claim, { call, tool, args, context }: ReadyCall): Promise<void> {
    const { callRef, signal } = context;
    await noteCallStart(claim);
    if (tool.effect === 'store') {
      return claim.commit(async (tx, session, turn) => {
        const output = await tool.run(args, { ...context, tx, session, turn });
        if (output === PARKED) turn.calls[callRef] = 'parked';
        else this.record(tx, session, turn, callRef, this.resultOf(output));
        this.rememberChange(turn, tool, call);
      });
    }
    const { memberWords } = this.parts;
    const usesFiles = tool.group === 'fs' || tool.group === 'runtime';
    if (tool.effect === 'change') {
      const start = async (tx: Transaction, session: Session, turn: Turn): Promise<void> => {
        if (usesFiles) await memberWords.noteFileUse(tx, session, 'change');
        if (tool.usesWorkbench) openWorkbench(session);
        turn.calls[callRef] = 'started';
        this.rememberChange(turn, tool, call);
      };
      await claim.commit(start, { durable: true });
    } else if (usesFiles && !claim.session.hasUsedFiles) {
      await claim.commit((tx, session) => memberWords.noteFileUse(tx, session, 'read'));
    }
    // A tool that ignores its signal must not hold up a stop.
    const output = await abortable(signal, () => tool.run(args, context));
    const result = this.resultOf(output, await this.keepImages(claim, output));
    await claim.commit((tx, session, turn) => this.record(tx, session, turn, callRef, result));
  }

  /** Makes a failure the call's result, unless the turn has been stopped. */
  private async recordingFailure<T>(claim: Claim, callRef: CallRef, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (claim.signal.aborted || error instanceof Superseded) throw error;
      if (!(error instanceof Refusal)) this.parts.log.error({ err: error, callRef }, 'a tool failed');
      const result = this.resultOf({ text: messageOf(error), isError: true });
      await claim.commit((tx, session, turn) => this.record(tx, session, turn, callRef, result));
      return undefined;
    }
  }

  private record(tx: Transaction, session: Session, turn: Turn, callRef: CallRef, result: CallResult): void {
    noteProgress(turn);
    this.parts.inbox.recordResult(tx, session, callRef, result);
  }

  private rememberChange(turn: Turn, tool: Tool, { name, input }: ToolCall): void {
    if (tool.safety) return;
    turn.changes = [...turn.changes, briefly(`${name} ${input}`, this.parts.secrets)].slice(-REMEMBERED_CHANGES);
  }

  private async refuseTool({ session, turn }: Claim, tools: Tool[], name: string): Promise<never> {
    const rule = await this.parts.toolbox.ruleAgainst(session, turn.requester, turn.place, name);
    const offered = tools.map((tool) => tool.name).join(', ') || 'none';
    throw new Refusal(`You have no tool "${name}"${rule ? ` (${rule})` : ''}. Your tools are: ${offered}.`);
  }

  /** Each image as it is stored, or why it is not. */
  private keepImages({ session }: Claim, output: ToolOutput): Promise<(StoredImage | string)[]> {
    const images = (typeof output === 'string' ? undefined : output.images) ?? [];
    return Promise.all(images.map(({ data }) => this.parts.images.keep(session, data).catch(messageOf)));
  }

  private resultOf(output: ToolOutput, kept: (StoredImage | string)[] = []): CallResult {
    const { config, secrets } = this.parts;
    const { text, isError = false } = typeof output === 'string' ? { text: output } : output;
    const images = kept.filter((image) => typeof image !== 'string');
    const problems = kept.flatMap((why) => (typeof why === 'string' ? `\n[An image can't be shown: ${why}]` : []));
    return {
      text: (cutMiddle(redact(text, secrets), config.limits.toolOutputChars) || '(no output)') + problems.join(''),
      isError,
      images: images.length > 0 ? images : undefined,
    };
  }
}
