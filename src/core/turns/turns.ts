import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { cleanPreview, cleanReply, isSilent } from '../../base/text/clean.js';
import type { Agent, Config } from '../../infra/config/config.js';
import { ModelFault, type ModelReply } from '../../infra/models/types.js';
import type { Signal } from '../../infra/store/driver.js';
import type { Session, SessionKey, Turn } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Workspaces } from '../../infra/workspace/workspaces.js';
import { agentNamed } from '../bindings/routing.js';
import type { Access } from '../policy/access.js';
import type { Budgets } from '../policy/budgets.js';
import { runOf } from '../sessions/create.js';
import { describeActivity } from '../sessions/history.js';
import type { Inbox } from '../sessions/inbox.js';
import { type Transcript, wordsOf } from '../sessions/transcript.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Calls } from './calls.js';
import { Claim, Superseded } from './claim.js';
import type { Lifecycle, Outcome } from './lifecycle.js';
import { collectOutputs } from './outputs.js';
import { MAY_HAVE_RUN, reasonToRetire, recoveryNote } from './recovery.js';
import { callRefOf } from './request.js';
import { salvage } from './salvage.js';
import { CutOff, type Engine } from './thinker.js';
import type { Voice } from './voice.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  files: TranscriptFiles;
  inbox: Inbox;
  access: Access;
  budgets: Budgets;
  calls: Calls;
  voice: Voice;
  workspaces: Workspaces;
  lifecycle: Lifecycle;
  engineFor(agent: Agent): Promise<Engine>;
  config: Config;
  secrets: readonly string[];
  clock: Clock;
}

/** What a turn does next. */
type Phase = 'think' | 'call' | 'submit' | 'over';

const HEARTBEAT_MS = 5 * 60_000;
const CUT_SHORT = {
  length: "\n\n⚠️ The answer was cut off at the model's output limit.",
  filter: "\n\n⚠️ The answer was cut off by the provider's content filter.",
};

/** The turn loop: claim a session, then think and call tools until the turn ends or parks. */
export class Turns {
  private readonly claims = new Map<SessionKey, Claim>();
  private suspending = false;

  constructor(private readonly parts: Parts) {
    parts.store.listen((signal) => this.hear(signal));
  }

  /** Only the scheduler calls this. If it throws, it is called again, and recovers as it would from a crash. */
  async run(key: SessionKey): Promise<void> {
    const claimed = await this.parts.store.transaction(() => this.claim(key));
    if (!claimed) return;
    const { claim } = claimed;
    if (this.suspending) claim.abort();
    const stops = [this.parts.voice.keepTyping(claim), this.keepAlive(claim)];
    try {
      for (let { phase } = claimed; phase !== 'over'; ) phase = await this.perform(claim, phase);
    } catch (error) {
      await this.giveUp(claim, error).catch((failure: unknown) => {
        if (!(failure instanceof Superseded)) throw failure;
      });
    } finally {
      for (const stop of stops) stop();
      if (this.claims.get(key) === claim) this.claims.delete(key);
    }
  }

  /** Cuts off the turns under way, and any that is being claimed. The next start-up goes on with them. */
  suspendAll(): void {
    this.suspending = true;
    for (const claim of this.claims.values()) claim.abort();
  }

  private hear(signal: Signal): void {
    if (signal.kind === 'steer') this.claims.get(signal.sessionKey)?.cutThought();
    if (signal.kind === 'abort') {
      const claim = this.claims.get(signal.sessionKey);
      if (claim && claim.epoch <= signal.epoch) claim.abort();
    }
    if (signal.kind === 'resync') for (const claim of this.claims.values()) this.confirm(claim);
  }

  private confirm(claim: Claim): void {
    claim.commit(() => {}).catch((error: unknown) => error instanceof Superseded && claim.abort());
  }

  private keepAlive(claim: Claim): () => void {
    const { clock } = this.parts;
    const beat = (): void => {
      this.confirm(claim);
      cancel = clock.after(HEARTBEAT_MS, beat);
    };
    let cancel = clock.after(HEARTBEAT_MS, beat);
    return () => cancel();
  }

  private async claim(key: SessionKey): Promise<{ claim: Claim; phase: Phase } | undefined> {
    const { store, lifecycle, clock } = this.parts;
    const session = await store.sessions.get(key);
    const turn = session?.turn;
    if (!turn || (session.state !== 'ready' && session.state !== 'running')) return undefined;
    const crashed = session.state === 'running';
    store.sessions.put(Object.assign(session, { state: 'running', epoch: session.epoch + 1 }));
    if (crashed) turn.resumes++;
    if (crashed || turn.suspended) {
      const reason = reasonToRetire(session, turn, clock.now());
      if (reason) {
        await lifecycle.ended(session, turn, { kind: 'failed', status: 'unknown', reason });
        return undefined;
      }
      await this.recover(session, turn);
    }
    Object.assign(turn, { suspended: undefined, aliveAt: clock.now() });
    await lifecycle.working(session);
    const claim = new Claim(this.parts, session, turn);
    store.afterCommit(() => this.claims.set(key, claim));
    return { claim, phase: await this.advance(claim, session, turn) };
  }

  private async recover(session: Session, turn: Turn): Promise<void> {
    const { transcript, inbox, lifecycle, config } = this.parts;
    const isHarness = Boolean(config.agentsById.get(session.agentId)?.runtime);
    if (turn.changes.length > 0 || isHarness) {
      const text = recoveryNote('The bot restarted during this turn. Go on with the work.', turn);
      transcript.append(session, { type: 'input', from: 'note', text });
    }
    if (isHarness) await lifecycle.interrupt(session, turn, 'the bot restarted');
    for (const [callRef, state] of Object.entries(turn.calls)) {
      if (state === 'started') inbox.recordResult(session, callRef, { text: MAY_HAVE_RUN, isError: true });
    }
  }

  /** Decides the next phase, in a transaction. */
  private async advance(claim: Claim, session: Session, turn: Turn): Promise<Phase> {
    const { inbox, lifecycle } = this.parts;
    const states = Object.values(turn.calls);
    if (states.some((state) => state !== 'parked')) return 'call';
    const mayRest = (states.length > 0 || turn.ending) && !(await this.isSteered(session));
    if (mayRest && states.length > 0) {
      session.state = 'parked';
      await lifecycle.waiting(session);
      return 'over';
    }
    if (mayRest && turn.ending?.kind === 'submit') return 'submit';
    // The spawn that a yield counted on may have failed since.
    if (mayRest && turn.ending?.kind === 'yield' && (await lifecycle.awaitsChildren(session, turn))) {
      await lifecycle.ended(session, turn, turn.ending);
      return 'over';
    }
    if (states.length > 0) await lifecycle.interrupt(session, turn, 'new guidance arrived');
    turn.ending = undefined;
    claim.nextThought();
    await inbox.take(session, turn);
    return 'think';
  }

  private async perform(claim: Claim, phase: Exclude<Phase, 'over'>): Promise<Phase> {
    const { access, budgets, calls, config } = this.parts;
    const { session, turn } = claim;
    const agent = agentNamed(config, session.agentId);
    claim.signal.throwIfAborted();
    await access.require(turn.requester, turn.place, agent);
    if (phase === 'submit') return this.submit(claim, agent);
    if (phase === 'call') await calls.runOpen(claim, agent);
    else {
      await budgets.require(session, turn);
      const reply = await this.think(claim, agent);
      if (reply) {
        return this.keep(claim, agent, reply).catch(async (error: unknown) => {
          if (error instanceof Superseded) await salvage(this.parts, claim, wordsOf(reply.parts), reply.usage);
          throw error;
        });
      }
    }
    return claim.commit((fresh, freshTurn) => this.advance(claim, fresh, freshTurn));
  }

  private async submit(claim: Claim, agent: Agent): Promise<Phase> {
    const { ending } = claim.turn;
    const outcome = await this.answer(claim, agent, ending?.kind === 'submit' ? ending.text : '');
    return claim.commit(async (session, turn) => {
      if (await this.isSteered(session)) return this.advance(claim, session, turn);
      await this.parts.lifecycle.ended(session, turn, outcome);
      return 'over';
    });
  }

  /** Nothing if steering cut the call short. */
  private async think(claim: Claim, agent: Agent): Promise<ModelReply | undefined> {
    const { voice, secrets } = this.parts;
    const engine = await this.parts.engineFor(agent);
    const [previewer, signal] = [voice.previewer(claim), claim.thought];
    try {
      return await engine.think(claim, agent, { signal, onText: previewer.onText }).finally(previewer.stop);
    } catch (error) {
      if (!signal.aborted) throw error;
      const usage = error instanceof CutOff ? error.usage : undefined;
      await salvage(this.parts, claim, cleanPreview(previewer.text(), secrets), usage);
      claim.signal.throwIfAborted();
      return undefined;
    }
  }

  /** Stores a reply with all that follows from it, in one commit. */
  private async keep(claim: Claim, agent: Agent, { model, parts, usage, cutShort }: ModelReply): Promise<Phase> {
    const { transcript, budgets, calls, voice, lifecycle, secrets } = this.parts;
    const raw = wordsOf(parts);
    const called = parts.filter((part) => part.type === 'call');
    const answer =
      called.length === 0 && (await this.answer(claim, agent, raw + (cutShort ? CUT_SHORT[cutShort] : '')));
    return claim.commit(async (session, turn) => {
      const { seq } = transcript.append(session, { type: 'assistant', parts, model }, turn.requester.id);
      await budgets.charge(session, turn, usage);
      if (answer && !(await this.isSteered(session))) {
        await lifecycle.ended(session, turn, answer);
        return 'over';
      }
      const text = cleanReply(raw, secrets).trim();
      await voice.say(session, turn, text ? { text } : undefined);
      for (const [index, part] of parts.entries()) if (part.type === 'call') turn.calls[callRefOf(seq, index)] = 'new';
      await calls.noteActivity(
        session,
        called.map(({ name, input }) => describeActivity(name, input)),
      );
      Object.assign(turn, { steps: turn.steps + 1, resumes: 0 });
      return this.advance(claim, session, turn);
    });
  }

  private async answer({ session }: Claim, agent: Agent, raw: string): Promise<Outcome> {
    const { store, workspaces, config, secrets } = this.parts;
    const mayHaveFiles = Boolean(agent.runtime ?? (await runOf(store, session))?.toolCalls) && session.runId;
    const outputs = mayHaveFiles
      ? await collectOutputs({ workspaces, stateDir: config.stateDir }, session, agent)
      : undefined;
    const text = (cleanReply(raw, secrets) + (outputs?.note ?? '')).trim();
    return { kind: 'answer', text, silent: isSilent(raw), files: outputs?.files ?? [] };
  }

  private async isSteered({ key }: Session): Promise<boolean> {
    return (await this.parts.store.inbox.of(key)).some(({ kind }) => kind === 'steer');
  }

  private async giveUp(claim: Claim, error: unknown): Promise<void> {
    const { inbox, lifecycle } = this.parts;
    const wasAborted = claim.signal.aborted;
    claim.abort();
    if (wasAborted) {
      // After a kill this commit is refused. Otherwise the bot is shutting down.
      await claim.commit((session, turn) => inbox.ready(session, Object.assign(turn, { suspended: true })));
    } else if (error instanceof Refusal || error instanceof ModelFault) {
      const outcome = { kind: 'failed', status: 'error', reason: error.message } as const;
      await claim.commit((session, turn) => lifecycle.ended(session, turn, outcome));
    } else throw error;
  }
}
