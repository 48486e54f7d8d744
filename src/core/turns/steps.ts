import { Refusal } from '../../base/errors.js';
import { cleanPreview, cleanReply, isSilent } from '../../base/text/clean.js';
import type { Agent, Config } from '../../infra/config/config.js';
import { jobFor, type Scheduler } from '../../infra/queue/scheduler.js';
import type { Session, Turn } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Copies } from '../copies/copies.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from '../policy/access.js';
import type { Budgets } from '../policy/budgets.js';
import { keptFrom } from '../policy/privacy.js';
import { runOf } from '../sessions/create.js';
import { describeActivity } from '../sessions/history.js';
import type { Inbox } from '../sessions/inbox.js';
import { callsOf, hasCallToRun, type Step } from '../sessions/open-calls.js';
import { setState } from '../sessions/states.js';
import { type Transcript, wordsOf } from '../sessions/transcript.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Workbenches } from '../sessions/workbenches.js';
import { recordAbortedCall } from './aborted-call.js';
import type { Calls } from './calls.js';
import { type Claim, Superseded } from './claim.js';
import type { Context } from './context.js';
import { CutOff, type Engine, type StepReply } from './engine.js';
import type { Lifecycle, Outcome, TurnAnswer } from './lifecycle.js';
import { collectOutputs, makeOutputFolder } from './outputs.js';
import type { TurnSettings } from './settings.js';
import { noteProgress } from './suspects.js';
import type { TurnOutput } from './turn-output.js';
import { flawOf, withCutNotice } from './unusable.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  files: TranscriptFiles;
  inbox: Inbox;
  context: Context;
  access: Access;
  budgets: Budgets;
  calls: Calls;
  workbenches: Workbenches;
  outbox: Outbox;
  turnOutput: TurnOutput;
  lifecycle: Lifecycle;
  scheduler: Scheduler;
  copies: Copies;
  settingsOf(claim: Claim): Promise<TurnSettings>;
  engineFor(agent: Agent): Promise<Engine>;
  config: Config;
  secrets: readonly string[];
}

/** What a turn does next. */
export type Phase = 'think' | 'call' | 'submit' | 'over';

/** The phases of a claimed turn. Each ends in a commit that also decides the next. */
export class Steps {
  constructor(private readonly parts: Parts) {}

  async runPhase(claim: Claim, phase: Exclude<Phase, 'over'>): Promise<Phase> {
    const { store, access, calls } = this.parts;
    claim.signal.throwIfAborted();
    const settings = await this.parts.settingsOf(claim);
    await access.require(store, claim.turn.requester, claim.turn.place, settings.agent);
    await makeOutputFolder(claim, settings, phase === 'call');
    switch (phase) {
      case 'think':
        return this.think(claim, settings);
      case 'submit':
        return this.submit(claim, settings);
      case 'call':
        await calls.runOpen(claim, settings);
        return claim.commit((tx, session, turn) => this.nextPhase(tx, claim, session, turn, { mayGiveWay: true }));
    }
  }

  /** With `mayGiveWay`, the turn queues again if somebody else is waiting for a slot. */
  async nextPhase(
    tx: Transaction,
    claim: Claim,
    session: Session,
    turn: Turn,
    { mayGiveWay = false } = {},
  ): Promise<Phase> {
    const { inbox, context, lifecycle, scheduler } = this.parts;
    if (hasCallToRun(turn)) return 'call';
    const hasOpenCalls = Object.keys(turn.calls).length > 0;
    if ((hasOpenCalls || turn.ending) && !(await this.isSteered(tx, session))) {
      if (hasOpenCalls) return this.park(tx, session);
      if (turn.ending?.kind === 'submit') return 'submit';
      // The spawn that a yield counted on may have failed since.
      if (turn.ending && (await lifecycle.awaitsChildren(tx, session, turn)))
        return this.end(tx, session, turn, turn.ending);
    }
    if (hasOpenCalls) await lifecycle.interrupt(tx, session, turn, 'new guidance arrived');
    turn.ending = undefined;
    turn.follows = undefined;
    if (mayGiveWay && (await scheduler.othersWait(tx, jobFor(session, turn.requester.id)))) {
      await inbox.ready(tx, session, turn);
      return 'over';
    }
    // What it is about to read may be private, wherever the turn began.
    const home = keptFrom(session, turn.audience ?? turn.place);
    if (home) await this.parts.turnOutput.moveTo(tx, session, turn, home);
    claim.resetModelCall();
    this.parts.workbenches.noteRestart(tx, session);
    await context.refresh(tx, session, turn);
    const reason = await inbox.take(tx, session, turn);
    if (reason) return this.end(tx, session, turn, { kind: 'failed', status: 'error', reason });
    return 'think';
  }

  private async park(tx: Transaction, session: Session): Promise<Phase> {
    setState(session, 'parked');
    await this.parts.lifecycle.waiting(tx, session);
    await this.parts.inbox.settle(tx, session);
    return 'over';
  }

  private async end(tx: Transaction, session: Session, turn: Turn, outcome: Outcome): Promise<Phase> {
    await this.parts.lifecycle.ended(tx, session, turn, outcome);
    return 'over';
  }

  private async submit(claim: Claim, settings: TurnSettings): Promise<Phase> {
    const { ending } = claim.turn;
    if (ending?.kind !== 'submit') throw new Error('Nothing has been submitted.');
    const answer = await this.answerOf(claim, settings, ending.text);
    const outcome: Outcome = ending.failed
      ? { kind: 'failed', status: 'error', reason: `It could not do its task: ${answer.text}`, files: answer.files }
      : answer;
    return claim.commit(async (tx, session, turn) =>
      (await this.isSteered(tx, session))
        ? this.nextPhase(tx, claim, session, turn)
        : this.end(tx, session, turn, outcome),
    );
  }

  private async think(claim: Claim, settings: TurnSettings): Promise<Phase> {
    await this.parts.budgets.require(claim.session, claim.turn);
    const reply = await this.streamReply(claim, settings);
    if (!reply) return claim.commit((tx, session, turn) => this.nextPhase(tx, claim, session, turn));
    return this.storeReply(claim, settings, reply).catch(async (error: unknown) => {
      if (error instanceof Superseded || error instanceof Refusal) {
        await recordAbortedCall(this.parts, claim, wordsOf(reply.parts), reply.usage);
      }
      throw error;
    });
  }

  /** Nothing if steering cut the call short. */
  private async streamReply(claim: Claim, settings: TurnSettings): Promise<StepReply | undefined> {
    const { turnOutput, secrets } = this.parts;
    const engine = await this.parts.engineFor(settings.agent);
    const previewer = turnOutput.previewer(claim);
    const signal = claim.modelCallSignal;
    try {
      return await engine.respond(claim, settings, { signal, onText: previewer.onText }).finally(previewer.stop);
    } catch (error) {
      if (!signal.aborted) throw error;
      const usage = error instanceof CutOff ? error.usage : undefined;
      await recordAbortedCall(this.parts, claim, cleanPreview(previewer.text(), secrets), usage);
      claim.signal.throwIfAborted();
      return undefined;
    }
  }

  /** Stores a reply with all that follows from it, in one commit. */
  private async storeReply(claim: Claim, settings: TurnSettings, reply: StepReply): Promise<Phase> {
    const { transcript, budgets, calls, turnOutput, lifecycle, secrets } = this.parts;
    const { model, parts, usage, basis } = reply;
    const words = cleanReply(wordsOf(parts), secrets).trim();
    const hasCalls = parts.some(({ type }) => type === 'call');
    const answer = hasCalls ? undefined : await this.answerOf(claim, settings, withCutNotice(reply));
    return claim.commit(async (tx, session, turn) => {
      const step = transcript.append(
        tx,
        session,
        { type: 'assistant', parts, model, basis },
        turn.requester.id,
      ) as Step;
      await budgets.charge(tx, session, turn, usage);
      noteProgress(turn);
      if (turn.outage) {
        turn.outage = undefined;
        await lifecycle.working(tx, session);
      }
      const final = answer && !(await this.isSteered(tx, session)) ? answer : undefined;
      const flaw = final && flawOf(reply, words, final);
      // A sub-agent that has nothing to say while its own children work is waiting for them.
      const isWaiting = flaw?.isBlank && session.child && (await lifecycle.awaitsChildren(tx, session, turn));
      if (final && (!flaw || isWaiting)) return this.end(tx, session, turn, final);
      if (flaw && turn.askedAgain)
        return this.end(tx, session, turn, { kind: 'failed', status: 'error', reason: flaw.reason });
      turn.askedAgain = flaw ? true : undefined;
      if (flaw) transcript.append(tx, session, { type: 'input', from: 'note', text: flaw.advice });

      await turnOutput.sayBetweenCalls(tx, session, turn, flaw ? '' : words);
      const called = callsOf(step);
      for (const { callRef } of called) turn.calls[callRef] = 'new';
      await calls.noteActivity(
        tx,
        session,
        called.map(({ call }) => describeActivity(call.name, call.input)),
      );
      turn.steps += 1;
      return this.nextPhase(tx, claim, session, turn);
    });
  }

  private async answerOf(claim: Claim, { agent, workspace }: TurnSettings, raw: string): Promise<TurnAnswer> {
    const { session } = claim;
    await this.parts.copies.beforeAnswer(claim, workspace);
    const { store, config, secrets } = this.parts;
    const mayHaveFiles = session.runId && (agent.runtime ?? (await runOf(store, session))?.toolCalls);
    const outputs = mayHaveFiles ? await collectOutputs(config.stateDir, session, workspace) : undefined;
    const text = (cleanReply(raw, secrets) + (outputs?.note ?? '')).trim();
    return { kind: 'answer', text, silent: isSilent(raw), files: outputs?.files ?? [] };
  }

  private async isSteered(tx: Transaction, { key }: Session): Promise<boolean> {
    return (await tx.inbox.of(key)).some(({ kind }) => kind === 'steer');
  }
}
