import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type {
  FinalStatus,
  PersonId,
  Place,
  Run,
  Session,
  SessionKey,
  SubAgentSession,
  Turn,
} from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { measureAfterRun } from '../copies/record.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Asks } from '../policy/asks.js';
import type { Archive } from '../sessions/archive.js';
import type { Inbox } from '../sessions/inbox.js';
import { withoutMarkers } from '../sessions/markers.js';
import { removeSetAside } from '../sessions/set-aside.js';
import { setState, setStatus } from '../sessions/states.js';
import type { Transcript } from '../sessions/transcript.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Workbenches } from '../sessions/workbenches.js';
import type { TurnOutput } from '../turns/turn-output.js';
import type { ParentNotification } from './address.js';
import type { Announcer } from './announcer.js';
import { wasCutOff } from './standing.js';
import { quotedResult } from './wording.js';

interface Parts {
  transcript: Transcript;
  inbox: Inbox;
  outbox: Outbox;
  turnOutput: TurnOutput;
  asks: Asks;
  archive: Archive;
  files: TranscriptFiles;
  announcer: Announcer;
  workbenches: Workbenches;
  config: Config;
  clock: Clock;
}

export type Verdict = { status: FinalStatus } & Pick<
  Run,
  'result' | 'silent' | 'files' | 'reason' | 'stoppedBy' | 'byModerator'
>;

export const threadKey = (key: SessionKey, place: Place): string => `thread:${key}:${place.id}`;

/** The only place where turns are cut off and runs get their final status. */
export class Endings {
  constructor(private readonly parts: Parts) {}

  /** Ends a run, unless it has ended. Returns how many runs that ended, with its descendants. */
  async finish(
    tx: Transaction,
    run: Run,
    verdict: Verdict,
    notification: ParentNotification = 'usual',
  ): Promise<number> {
    if (run.endedAt !== undefined) return 0;
    tx.include({ tree: run.treeId });
    const { outbox, archive, clock } = this.parts;
    const { status } = verdict;
    const session = await tx.sessions.get(run.sessionKey);
    const cascades = wasCutOff(verdict);
    if (cascades && notification !== 'none') await this.abortTree(tx, run);
    setStatus(run, status);
    Object.assign(run, verdict, { endedAt: clock.now() });
    if (session?.child) await this.leaveRun(tx, session, run);
    const descendants = cascades && session ? await this.killChildren(tx, session, run) : 0;
    if (status === 'error' || status === 'unknown') await this.handChildrenUp(tx, run);
    await this.report(tx, run, session, notification);
    if (session) await outbox.refreshCard(tx, session, { urgent: true });
    tx.signal({ kind: 'run-ended', runId: run.id, status });
    if (run.delegated && run.parent && notification !== 'none') await this.refillPool(tx, run.parent.key);
    if (session) {
      measureAfterRun(tx, session);
      archive.schedule(tx, session);
      await this.closeTurn(tx, session);
    }
    return 1 + descendants;
  }

  /** Brings a sub-agent up to date with the end of its run. */
  private async leaveRun(tx: Transaction, session: SubAgentSession, run: Run): Promise<void> {
    const { outbox, workbenches, clock } = this.parts;
    const { status, reason, requester } = run;
    if (session.child.timeoutMs) tx.deadlines.clear('timeout', run.id);
    session.totals.workedMs += clock.now() - (run.startedAt ?? clock.now());
    await outbox.hideStatus(tx, session);
    for (const turn of session.setAside ?? []) await this.dropSetAside(tx, session, turn);
    if (status !== 'success') {
      if (run.followUp === undefined) session.unfinished ??= run.id;
      if (run.stoppedBy) session.sealed = 'stopped';
      if (status === 'unknown') session.sealed = 'tombstone';
      if (run.byModerator) session.barred = [...new Set([...(session.barred ?? []), requester.id])];
      await this.halt(
        tx,
        session,
        `The run ended (${status}). ${reason}`,
        status === 'killed' ? requester.id : undefined,
      );
    }
    workbenches.afterRun(tx, session, run);
    session.runId = undefined;
  }

  /** Ends the session's turn in good order, and starts the next if something waits. */
  async closeTurn(tx: Transaction, session: Session): Promise<void> {
    const { inbox, turnOutput, files, announcer, clock } = this.parts;
    if (session.turn) await turnOutput.closeInterim(tx, session.turn);
    session.turn = undefined;
    session.activeAt = clock.now();
    setState(session, 'idle');
    files.schedule(tx, session.id);
    await inbox.settle(tx, session);
    await announcer.postUnrelayedResults(tx, session);
  }

  /**
   * Cuts off whatever a session is doing, so that its turn can commit nothing more. What `silenced` has queued
   * no longer starts a turn. The caller closes the turn.
   */
  async halt(tx: Transaction, session: Session, why: string, silenced?: PersonId): Promise<void> {
    const { transcript, inbox, turnOutput } = this.parts;
    const { turn, key } = session;
    if (session.state === 'running') tx.signalNow({ kind: 'abort', sessionKey: key, epoch: session.epoch });
    session.epoch += 1;
    if (session.state === 'held') await this.cancelThread(tx, session);
    if (turn) {
      if (turn.opener) await inbox.take(tx, session, turn);
      await this.interrupt(tx, session, turn, 'the turn was stopped');
      await turnOutput.say(tx, session, turn);
      transcript.append(tx, session, { type: 'input', from: 'fault', text: `[system] ${why}` });
    }
    for (const item of await tx.inbox.of(key)) {
      const ofThisRun = session.child ? item.kind !== 'message' && item.kind !== 'send' : item.kind === 'steer';
      const wouldRevive = item.caller && session.sealed;
      if (!ofThisRun && !wouldRevive && item.person.id !== silenced) continue;
      item.wakes = false;
      const result = { text: 'It was stopped before it could answer.', isError: true };
      if (item.caller) await inbox.answer(tx, item.caller.key, item.caller.callRef, result);
    }
  }

  /** Gives each open call of a turn its result, and stops the delegations that they wait for. */
  async interrupt(tx: Transaction, session: Session, turn: Turn, why: string): Promise<void> {
    const open = Object.entries(turn.calls);
    if (open.length === 0) return;
    await this.cancelWaits(tx, session, turn);
    for (const [callRef, state] of open) {
      const effect = state === 'started' ? ' It had started, so verify what it did.' : '';
      this.parts.inbox.recordResult(tx, session, callRef, { text: `Interrupted: ${why}.${effect}`, isError: true });
    }
  }

  /** Ends a turn that is set aside. The session's next turn hears that its calls will not run. */
  async dropSetAside(tx: Transaction, session: Session, turn: Turn): Promise<void> {
    const { inbox, turnOutput } = this.parts;
    const { requester: person, place } = turn;
    removeSetAside(session, turn);
    await this.cancelWaits(tx, session, turn);
    await turnOutput.closeInterim(tx, turn);
    const text = `[system] The request of ${person.name} that was waiting has been stopped. Its calls will not run.`;
    inbox.note(tx, session, { text, person, place });
    for (const result of Object.values(turn.answers ?? {})) {
      const late = `[announce] Before that, one of its calls had this result.\n${withoutMarkers(quotedResult(result.text))}`;
      inbox.note(tx, session, { text: late, person, place }, 'announce');
    }
  }

  private async cancelWaits(tx: Transaction, session: Session, turn: Turn): Promise<void> {
    const { asks } = this.parts;
    await asks.cancelAll(tx, session, turn);
    for (const run of await tx.runs.liveUnder(session.key)) {
      if (!run.delegated || !turn.calls[run.callRef ?? '']) continue;
      await this.finish(tx, run, { status: 'killed', reason: 'Its parent was interrupted.' }, 'none');
    }
  }

  /** Stops a whole tree's streams first: storing the end of each run takes longer. */
  async abortTree(tx: Transaction, { sessionKey }: Run): Promise<void> {
    const session = await tx.sessions.get(sessionKey);
    if (session?.state === 'running') tx.signalNow({ kind: 'abort', sessionKey, epoch: session.epoch });
    if (session?.child?.role !== 'orchestrator') return;
    for (const child of await tx.runs.liveUnder(sessionKey)) await this.abortTree(tx, child);
  }

  /** Calls off the thread that a spawn was waiting for, and tells whoever waited with it. */
  private async cancelThread(tx: Transaction, { key, origin }: Session): Promise<void> {
    const { inbox, outbox } = this.parts;
    const order = (await tx.outbox.get(threadKey(key, origin)))?.body;
    if (order?.kind !== 'thread') return;
    const text = 'It was stopped before its thread was ready.';
    await outbox.withdraw(tx, threadKey(key, origin));
    tx.signal({ kind: 'thread', sessionKey: key, refusal: text });
    if (order.caller) await inbox.answer(tx, order.caller.key, order.caller.callRef, { text, isError: true });
  }

  /** Announces now, or leaves that to a deadline when the hook has a say, since it can't run in a transaction. */
  private async report(
    tx: Transaction,
    run: Run,
    session: Session | undefined,
    notification: ParentNotification,
  ): Promise<void> {
    const { turnOutput, announcer, config, clock } = this.parts;
    const isForPeople = run.parent && run.lineage.length === 0 && run.deliver !== 'call' && run.status !== 'killed';
    if (!config.hooks || !isForPeople)
      return announcer.announce(tx, run, session, { turn: session?.turn, notification });
    if (session?.turn) await turnOutput.say(tx, session, session.turn);
    tx.deadlines.set({ kind: 'route', subject: run.id, dueAt: clock.now() });
  }

  private async killChildren(tx: Transaction, session: Session, run: Run): Promise<number> {
    const { stoppedBy, byModerator, requester: person, place } = run;
    const verdict = { status: 'killed', reason: 'Its parent ended.', stoppedBy, byModerator } as const;
    const numbers: string[] = [];
    let ended = 0;
    for (const child of await tx.runs.liveUnder(session.key)) {
      ended += await this.finish(tx, child, verdict, 'none');
      numbers.push(`#${(await tx.sessions.get(child.sessionKey))?.child?.number}`);
    }
    const text = `[system] Your sub-agents ${numbers.join(', ')} were stopped with you, and will not report.`;
    if (ended > 0) this.parts.inbox.note(tx, session, { text, person, place });
    return ended;
  }

  /** The children of a run that has failed go on, and report to whoever waited for it. */
  private async handChildrenUp(
    tx: Transaction,
    { sessionKey, parent, deliver: own, awaited, requestId }: Run,
  ): Promise<void> {
    const { runs } = tx;
    // The call or the message that the failed run was to answer has had its answer.
    const instead: Partial<Record<Run['deliver'], Run['deliver']>> = { call: 'relay', reply: 'send' };
    const deliver = instead[own] ?? own;
    for (const child of await runs.liveUnder(sessionKey)) {
      child.parent = parent;
      child.deliver = deliver;
      child.awaited = awaited;
      child.requestId = requestId;
    }
  }

  /** Gives a free place in a session's pool to the delegation that has waited longest. */
  private async refillPool(tx: Transaction, parentKey: SessionKey): Promise<void> {
    const { inbox, config } = this.parts;
    const held: Session[] = [];
    let free = config.agents.defaults.delegate.maxConcurrent;
    for (const { delegated, sessionKey } of await tx.runs.liveUnder(parentKey)) {
      const session = delegated && (await tx.sessions.get(sessionKey));
      if (session && session.state === 'held') held.push(session);
      else if (session) free--;
    }
    const [next] = held.sort((a, b) => (a.child?.number ?? 0) - (b.child?.number ?? 0));
    if (next && free > 0) await inbox.release(tx, next);
  }
}
