import { Readable, Writable } from 'node:stream';
// Token counts are not yet in the stable part of the protocol.
import * as acp from '@agentclientprotocol/sdk/unstable';
import type { Logger } from 'pino';
import { abortable, type Clock } from '../../base/clock.js';
import { messageOf, Refusal } from '../../base/errors.js';
import { cleanHistory } from '../../base/text/clean.js';
import { cutMiddle } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import type { Usage } from '../../infra/models/types.js';
import { type Exit, type ProcessGroup, startProcess } from '../../infra/workspace/processes.js';
import { fixForCrash, lastWords } from './crash.js';
import { type Launch, launchOf } from './presets.js';
import { Progress } from './progress.js';
import type { HarnessReply, HarnessTurn } from './types.js';

const START_MS = 60_000;
const CANCEL_GRACE_MS = 5_000;
const EXIT_GRACE_MS = 2_000;
const KEPT_STDERR_CHARS = 32_000;
const SHOWN_CHARS = 500;
const AUTH_REQUIRED = acp.RequestError.authRequired().code;
const CUT_SHORT: Partial<Record<acp.StopReason, HarnessReply['cutShort']>> = {
  max_tokens: 'length',
  max_turn_requests: 'length',
  refusal: 'filter',
};

/** One harness process, with the one session that it holds. */
export class Harness {
  private readonly launch: Launch;
  private readonly process: ProcessGroup;
  private readonly connection: acp.ClientConnection;
  private sessionId?: string;
  private contextLost = false;
  /** Set only during a prompt, so the history that a loaded session replays goes nowhere. */
  private progress?: Progress;
  private working: Promise<unknown> = Promise.resolve();
  private ending?: Promise<Exit>;
  /** Why we ended it. */
  private verdict?: string;
  private stderr = '';
  /** A harness reports the cost of the whole session. */
  private usd?: number;
  private countedUsd?: number;

  constructor(
    { agent, cwd, spentUsd }: HarnessTurn,
    private readonly config: Config,
    private readonly log: Logger,
    private readonly clock: Clock,
  ) {
    this.countedUsd = spentUsd;
    this.launch = launchOf(agent, config, cwd);
    this.process = startProcess(this.launch);
    const { stdin, stdout, stderr } = this.process;
    stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-KEPT_STDERR_CHARS);
    });
    this.connection = acp
      .client({ name: 'heddle' })
      .onNotification('session/update', ({ params }) => this.update(params))
      .onRequest('session/request_permission', async ({ params }) => ({
        outcome: (await this.progress?.permit(params)) ?? { outcome: 'cancelled' },
      }))
      .connect(acp.ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream<Uint8Array>));
    void this.connection.closed.then(() => this.end());
  }

  get alive(): boolean {
    return !this.ending;
  }

  /** Resolves when an aborted prompt has wound down, and the process, if it is ending, has gone. */
  async quiet(): Promise<void> {
    await this.working;
    await this.ending;
  }

  /** An abort rejects at once. The harness then has a few seconds to stop, or it is ended. */
  prompt(turn: HarnessTurn): Promise<HarnessReply> {
    let cancelGrace: (() => void) | undefined;
    const interrupt = (): void => {
      const { sessionId } = this;
      if (sessionId) this.connection.agent.notify('session/cancel', { sessionId }).catch(() => {});
      cancelGrace = this.clock.after(CANCEL_GRACE_MS, () => void this.end());
    };
    turn.signal.addEventListener('abort', interrupt);
    const reply = this.converse(turn).finally(() => {
      turn.signal.removeEventListener('abort', interrupt);
      cancelGrace?.();
      this.progress = undefined;
    });
    this.working = reply.catch(() => {});
    return abortable(turn.signal, () => reply);
  }

  /** Ends the process and all that it started. `verdict` is told to a prompt under way. */
  end(verdict?: string): Promise<Exit> {
    if (!this.ending) {
      this.verdict = verdict;
      this.ending = this.process.end(EXIT_GRACE_MS);
      this.connection.close();
    }
    return this.ending;
  }

  private async converse(turn: HarnessTurn): Promise<HarnessReply> {
    const explained = async (error: unknown): Promise<never> => {
      throw new Refusal(`The harness of the agent "${turn.agent.id}" ${await this.explain(error)}`);
    };
    this.sessionId ??= await this.open(turn.resumeId).catch(explained);
    const { sessionId } = this;
    turn.signal.throwIfAborted();
    if (sessionId !== turn.resumeId) await turn.onSession(sessionId);
    turn.signal.throwIfAborted();
    const progress = new Progress(turn, this.config.secrets);
    this.progress = progress;
    const { stopReason, usage } = await this.connection.agent
      .request('session/prompt', { sessionId, prompt: [{ type: 'text', text: turn.text }] })
      .catch(explained);
    turn.signal.throwIfAborted();
    if (stopReason === 'cancelled') await explained(new Error('it broke off its work. Send the message again.'));
    if (progress.failed) await explained(new Error(progress.lastMessage || 'it gave no reason'));
    const { contextLost } = this;
    this.contextLost = false;
    return { text: progress.text, usage: this.spend(usage), contextLost, cutShort: CUT_SHORT[stopReason] };
  }

  private async open(resumeId: string | undefined): Promise<string> {
    const { agent } = this.connection;
    const late = 'did not start within a minute. Check that its command and args start an ACP server.';
    const cancelLimit = this.clock.after(START_MS, () => void this.end(late));
    try {
      // It uses its own files and terminal, so none of ours are offered.
      const { protocolVersion, agentCapabilities } = await agent.request('initialize', {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: {},
      });
      if (protocolVersion !== acp.PROTOCOL_VERSION) {
        throw new Error(`it speaks version ${protocolVersion} of ACP, not ${acp.PROTOCOL_VERSION}`);
      }
      const place: acp.NewSessionRequest = { cwd: this.launch.cwd, mcpServers: [] };
      if (resumeId && (await this.resume({ ...place, sessionId: resumeId }, agentCapabilities))) return resumeId;
      this.contextLost = Boolean(resumeId);
      this.countedUsd = 0;
      return (await agent.request('session/new', place)).sessionId;
    } finally {
      cancelLimit();
    }
  }

  private async resume(request: acp.LoadSessionRequest, offers: acp.AgentCapabilities = {}): Promise<boolean> {
    const method = offers.loadSession ? 'session/load' : offers.sessionCapabilities?.resume && 'session/resume';
    if (!method) return false;
    try {
      await this.connection.agent.request(method, request);
      return true;
    } catch (error) {
      // A crash or a missing login says nothing about the session, so its id is not given up.
      if (!(error instanceof acp.RequestError) || error.code === AUTH_REQUIRED) throw error;
      this.log.warn({ code: error.code }, 'A harness refused to load its saved session');
      return false;
    }
  }

  private update({ sessionId, update }: acp.SessionNotification): void {
    if (this.sessionId && sessionId !== this.sessionId) return;
    if (update.sessionUpdate === 'usage_update' && update.cost?.currency === 'USD') {
      this.usd = update.cost.amount;
      if (!this.sessionId) this.countedUsd = this.usd;
    }
    this.progress?.update(update);
    const limit = this.config.limits.modelStreamBytes;
    if (this.progress && this.progress.text.length > limit) {
      void this.end(`was stopped: its answer ran past ${limit} bytes (limits.modelStreamBytes).`);
    }
  }

  private spend(tokens: acp.Usage | null | undefined): Usage | undefined {
    const { usd: total, countedUsd: counted } = this;
    const usd = total === undefined || counted === undefined ? undefined : Math.max(0, total - counted);
    this.countedUsd = total ?? counted;
    if (!tokens && usd === undefined) return undefined;
    const input = (tokens?.inputTokens ?? 0) + (tokens?.cachedWriteTokens ?? 0);
    return { input, output: tokens?.outputTokens ?? 0, cached: tokens?.cachedReadTokens ?? 0, usd };
  }

  /** The cause and the fix. Ends the process unless it still has a session to go on with. */
  private async explain(error: unknown): Promise<string> {
    const shown = (text: string): string => cutMiddle(cleanHistory(text, this.config.secrets).trim(), SHOWN_CHARS);
    const wasCut = this.connection.signal.aborted;
    if (wasCut) {
      const { code, signal } = await this.end();
      const said = shown(lastWords(this.stderr));
      const fix = fixForCrash(this.launch, this.stderr);
      return this.verdict ?? `exited (${signal ?? `code ${code}`}). ${fix}${said && ` It said: ${said}`}`;
    }
    if (!this.sessionId) await this.end();
    const { code, data } = error instanceof acp.RequestError ? error : { code: undefined, data: undefined };
    if (code === AUTH_REQUIRED) return `is not signed in. ${this.launch.signIn}`;
    return `failed: ${shown(`${messageOf(error)} ${data ? JSON.stringify(data) : ''}`)}`;
  }
}
