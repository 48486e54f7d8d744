import type { Logger } from 'pino';
import { unlessAborted } from '../../base/clock.js';
import { messageOf, Refusal } from '../../base/errors.js';
import { redact } from '../../base/text/clean.js';
import { codeBlock } from '../../base/text/markdown.js';
import { cutMiddle } from '../../base/text/shorten.js';
import type { Agent, Config } from '../../infra/config/config.js';
import type { ToolCall } from '../../infra/models/types.js';
import type { CallRef, Session, Turn } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Workspaces } from '../../infra/workspace/workspaces.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Asks } from '../policy/asks.js';
import { modesInForce } from '../policy/modes.js';
import { HARMLESS, names } from '../policy/tool-names.js';
import { runOf } from '../sessions/create.js';
import { briefly } from '../sessions/history.js';
import type { CallResult, Inbox } from '../sessions/inbox.js';
import type { Transcript } from '../sessions/transcript.js';
import { parseArguments } from './arguments.js';
import { type Claim, Superseded } from './claim.js';
import { callRefOf } from './request.js';
import { type Need, PARKED, type Tool, type ToolContext, type ToolOutput } from './tool.js';
import type { Toolbox } from './toolbox.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  inbox: Inbox;
  outbox: Outbox;
  toolbox: Toolbox;
  asks: Asks;
  workspaces: Workspaces;
  config: Config;
  secrets: readonly string[];
  log: Logger;
}

const RECENT_CALLS = 3;
const REMEMBERED_CHANGES = 20;

const isDelegate = ({ child }: Session): boolean => child?.role === 'explore' || child?.role === 'plan';

/** Runs the tool calls of a step: checks policy, asks for approval, journals, and stores each result. */
export class Calls {
  constructor(private readonly parts: Parts) {}

  /** Resolves when each call has a result or is parked. */
  async runOpen(claim: Claim, agent: Agent): Promise<void> {
    const { transcript, toolbox } = this.parts;
    const { session, turn } = claim;
    const step = (await transcript.read(session)).findLast((entry) => entry.type === 'assistant');
    const tools = await toolbox.allowed(session, turn.requester, turn.place);
    const reads: Promise<void>[] = [];
    let ordered: Promise<void> = Promise.resolve();
    for (const [index, call] of step?.parts.entries() ?? []) {
      const callRef = callRefOf(step?.seq ?? 0, index);
      const state = turn.calls[callRef];
      if (call.type !== 'call' || !state || state === 'parked') continue;
      const run = (): Promise<void> => this.run(claim, agent, tools, call, callRef);
      // Only reads overlap, so that two edits don't undo each other and a yield sees the spawns before it.
      const effect = tools.find(({ name }) => name === call.name)?.effect;
      if (effect === 'read') reads.push(ordered.then(run));
      else if (effect === 'change') ordered = Promise.all([...reads, ordered]).then(run);
      else ordered = ordered.then(run);
    }
    await Promise.all([...reads, ordered]);
  }

  /** Shows on the run's card what it is doing. Needs a transaction. */
  async noteActivity(session: Session, lines: string[]): Promise<void> {
    const { store, outbox, secrets } = this.parts;
    const run = await runOf(store, session);
    if (!run) return;
    run.recent = [...run.recent, ...lines.map((line) => briefly(line, secrets))].slice(-RECENT_CALLS);
    run.toolCalls += lines.length;
    store.runs.put(run);
    await outbox.refreshCard(run);
  }

  /** Parks a call until somebody allows it. Needs a transaction. */
  askApproval(session: Session, turn: Turn, callRef: CallRef, name: string, detail: string, need: Need): Promise<void> {
    const who = session.child ? titleOf(session.child) : 'The assistant';
    const text = `🔐 ${who} needs approval because ${need.reason}.\n${codeBlock(redact(`${name} ${detail}`, this.parts.secrets))}`;
    return this.parts.asks.open(session, turn, callRef, { kind: 'approval', from: need.from, grant: need.grant, text });
  }

  private async run(claim: Claim, agent: Agent, tools: Tool[], call: ToolCall, callRef: CallRef): Promise<void> {
    const { inbox, toolbox, workspaces, secrets, log } = this.parts;
    const { session, turn, signal } = claim;
    const record = (fresh: Session, freshTurn: Turn, output: ToolOutput): void => {
      freshTurn.resumes = 0;
      if (output === PARKED) freshTurn.calls[callRef] = 'parked';
      else inbox.recordResult(fresh, callRef, this.resultOf(output));
    };
    const remember = (freshTurn: Turn): void => {
      if (names(HARMLESS, call.name)) return;
      const change = briefly(`${call.name} ${call.input}`, secrets);
      freshTurn.changes = [...freshTurn.changes, change].slice(-REMEMBERED_CHANGES);
    };
    let output: ToolOutput;
    try {
      const tool = tools.find(({ name }) => name === call.name) ?? (await this.refuseTool(claim, tools, call.name));
      const args = parseArguments(tool, toolbox.specOf(tool), call.input);
      const context: ToolContext = {
        signal,
        session,
        turn,
        callRef,
        delegated: isDelegate(session),
        scope: session.runId ?? session.id,
        agent: session.child?.requireSandbox ? { ...agent, sandbox: { ...agent.sandbox, mode: 'require' } } : agent,
        workspace: await workspaces.of(agent, session.conversationId),
        commit: (work) => claim.commit(work),
      };
      const need = turn.calls[callRef] === 'approved' ? undefined : await this.needOf(tool, args, context);
      if (need) {
        const detail = JSON.stringify(args, undefined, 1);
        return await claim.commit((fresh, freshTurn) =>
          this.askApproval(fresh, freshTurn, callRef, tool.name, detail, need),
        );
      }
      if (tool.effect === 'store') {
        return await claim.commit(async (fresh, freshTurn) => {
          record(fresh, freshTurn, await tool.run(args, { ...context, session: fresh, turn: freshTurn }));
          remember(freshTurn);
        });
      }
      if (tool.effect === 'change') {
        const start = (_: Session, freshTurn: Turn): void => {
          freshTurn.calls[callRef] = 'started';
          remember(freshTurn);
        };
        await claim.commit(start, { durable: true });
      }
      // A tool that ignores its signal must not hold up a stop.
      output = await unlessAborted<ToolOutput>(
        signal,
        (resolve, reject) => void tool.run(args, context).then(resolve, reject),
      );
    } catch (error) {
      if (signal.aborted || error instanceof Superseded) throw error;
      if (!(error instanceof Refusal)) log.error({ err: error, tool: call.name }, 'a tool failed');
      output = { text: messageOf(error), isError: true };
    }
    await claim.commit((fresh, freshTurn) => record(fresh, freshTurn, output));
  }

  private async refuseTool({ session, turn }: Claim, tools: Tool[], name: string): Promise<never> {
    const rule = await this.parts.toolbox.ruleAgainst(session, turn.requester, turn.place, name);
    const offered = tools.map((tool) => tool.name).join(', ') || 'none';
    throw new Refusal(`You have no tool "${name}"${rule ? ` (${rule})` : ''}. Your tools are: ${offered}.`);
  }

  private async needOf(tool: Tool, args: unknown, context: ToolContext): Promise<Need | undefined> {
    const { session, turn } = context;
    const need = await tool.needs?.(args, context);
    const granted = need?.grant && (await runOf(this.parts.store, session))?.grants.includes(need.grant);
    if (need && !granted) return need;
    const asking =
      (await modesInForce(this.parts, session, turn.place)).permission === 'ask' &&
      !names([...HARMLESS, 'todo_write'], tool.name);
    return asking ? { from: 'requester', reason: 'the permission mode is ask' } : undefined;
  }

  private resultOf(output: ToolOutput): CallResult {
    const { config, secrets } = this.parts;
    const { text, isError = false, images } = typeof output === 'string' ? { text: output } : output;
    return {
      text: cutMiddle(redact(text, secrets), config.limits.toolOutputChars) || '(no output)',
      isError,
      images: images?.map(({ mediaType, data }) => ({ mediaType, data: Buffer.from(data).toString('base64') })),
    };
  }
}
