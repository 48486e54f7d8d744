import type { Clock } from '../../base/clock.js';
import { formatDuration } from '../../base/text/duration.js';
import { literal } from '../../base/text/markdown.js';
import { plural } from '../../base/text/shorten.js';
import type { InboxItem, Run, RunId, Session, Turn } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import type { Outbox } from '../delivery/outbox.js';
import { runOf } from '../sessions/create.js';
import { setStatus } from '../sessions/states.js';
import type { Transcript } from '../sessions/transcript.js';
import type { Lifecycle, Outcome } from '../turns/lifecycle.js';
import { recoveryNote } from '../turns/recovery.js';
import type { TurnOutput } from '../turns/turn-output.js';
import type { Announcer } from './announcer.js';
import type { Endings } from './endings.js';

interface Parts {
  transcript: Transcript;
  outbox: Outbox;
  turnOutput: TurnOutput;
  announcer: Announcer;
  endings: Endings;
  clock: Clock;
}

/** What a turn's requester is still to hear of: children at work, and results that the model has not read. */
async function pendingFor(
  tx: Transaction,
  session: Session,
  turn: Turn,
): Promise<{ runs: Run[]; unread: InboxItem[] }> {
  if (session.child && session.child.role !== 'orchestrator') return { runs: [], unread: [] };
  const runs = await tx.runs.liveUnder(session.key);
  const unread = (await tx.inbox.of(session.key)).filter(({ kind }) => kind === 'announce');
  if (session.child) return { runs, unread };
  const own = {
    runs: runs.filter(({ requester }) => requester.id === turn.requester.id),
    unread: unread.filter(({ person }) => person.id === turn.requester.id),
  };
  // A request that has no children of its own, such as "wait for those", means the person's earlier ones.
  if (!turn.hasSpawned && !turn.round) return own;
  const isOfRequest = ({ requestId }: Run | InboxItem): boolean => requestId === turn.requestId;
  return { runs: own.runs.filter(isOfRequest), unread: own.unread.filter(isOfRequest) };
}

export async function hasPending(tx: Transaction, session: Session, turn: Turn): Promise<boolean> {
  const { runs, unread } = await pendingFor(tx, session, turn);
  // A guest's answer can't end a run whose requester's own turn is set aside.
  const requesterId = session.setAside && (await runOf(tx, session))?.requester.id;
  return (
    runs.length + unread.length > 0 || Boolean(session.setAside?.some(({ requester }) => requester.id === requesterId))
  );
}

/** Moves runs through `queued → running ⇄ waiting →` a final status, as their turns come and go. */
export class RunStates implements Lifecycle {
  constructor(private readonly parts: Parts) {}

  async working(tx: Transaction, session: Session): Promise<void> {
    const { clock } = this.parts;
    const run = await this.setStatus(tx, session, 'running');
    if (!run || run.startedAt !== undefined) return;
    run.startedAt = clock.now();
    const timeoutMs = session.child?.timeoutMs;
    if (timeoutMs) tx.deadlines.set({ kind: 'timeout', subject: run.id, dueAt: run.startedAt + timeoutMs });
  }

  async waiting(tx: Transaction, session: Session): Promise<void> {
    await this.setStatus(tx, session, 'waiting');
  }

  async outageBegan(tx: Transaction, session: Session, turn: Turn, reason: string): Promise<void> {
    const { outbox, turnOutput } = this.parts;
    const run = await this.setStatus(tx, session, 'waiting');
    await turnOutput.sayBetweenCalls(tx, session, turn, '');
    if (run && session.cardKey) return;
    const text = `⏳ ${reason}`;
    const footer = 'I will go on when the model is back. `/stop` cancels.';
    await outbox.say(tx, turn.audience ?? turn.place, { text, footer }, { sessionKey: session.key });
  }

  interrupt(tx: Transaction, session: Session, turn: Turn, why: string): Promise<void> {
    return this.parts.endings.interrupt(tx, session, turn, why);
  }

  awaitsChildren(tx: Transaction, session: Session, turn: Turn): Promise<boolean> {
    return hasPending(tx, session, turn);
  }

  async chargedLate(tx: Transaction, session: Session): Promise<void> {
    await this.parts.outbox.refreshCard(tx, session);
    await this.parts.announcer.updateSpend(tx, session);
  }

  async ended(tx: Transaction, session: Session, turn: Turn, outcome: Outcome): Promise<void> {
    const { turnOutput, announcer, endings } = this.parts;
    const run = await runOf(tx, session);
    if (outcome.kind === 'failed') return this.fail(tx, session, turn, run, outcome);
    if (outcome.kind === 'answer') {
      const { text, silent, files } = outcome;
      if (run && !(await hasPending(tx, session, turn))) {
        await endings.finish(tx, run, { status: 'success', result: text, silent, files });
        return;
      }
      await turnOutput.say(tx, session, turn, text ? { text } : undefined);
    }
    if (run || outcome.kind === 'yield') await this.awaitResults(tx, session, turn, outcome);
    if (turn.shown) await announcer.relayed(tx, session, turn);
    await this.waiting(tx, session);
    await endings.closeTurn(tx, session);
  }

  async timeOut(tx: Transaction, id: RunId): Promise<void> {
    const { endings } = this.parts;
    const run = await tx.runs.get(id);
    if (!run) return;
    const limit = formatDuration((await tx.sessions.get(run.sessionKey))?.child?.timeoutMs ?? 0);
    const last = run.recent.length > 0 ? `, the latest: ${run.recent.map(literal).join('; ')}` : '';
    const reason = `It reached its limit of ${limit} after ${plural(run.toolCalls, 'tool call')}${last}.`;
    await endings.finish(tx, run, { status: 'timeout', reason });
  }

  /** Arranges for the session to wake when its children have reported. */
  private async awaitResults(tx: Transaction, session: Session, turn: Turn, outcome: Outcome): Promise<void> {
    const { runs, unread } = await pendingFor(tx, session, turn);
    if (outcome.kind === 'yield') {
      for (const run of runs) {
        run.awaited = outcome.until;
        run.requestId = turn.requestId;
      }
    }
    const waitsForMore = runs.some(({ awaited }) => awaited === 'all');
    for (const item of unread) item.wakes = !waitsForMore;
  }

  private async fail(
    tx: Transaction,
    session: Session,
    turn: Turn,
    run: Run | undefined,
    outcome: Outcome & { kind: 'failed' },
  ): Promise<void> {
    const { status, reason, files } = outcome;
    const { transcript, outbox, announcer, endings } = this.parts;
    if (turn.changes.length > 0) {
      transcript.append(tx, session, { type: 'input', from: 'note', text: recoveryNote('This turn failed.', turn) });
    }
    // Somebody who speaks to another person's waiting run can't end it, by being out of budget, say.
    if (run && (run.requester.id === turn.requester.id || !(await hasPending(tx, session, turn)))) {
      await endings.finish(tx, run, { status, reason, files });
      return;
    }
    await endings.halt(tx, session, `The turn failed. ${reason}`);
    if (run) {
      await this.awaitResults(tx, session, turn, outcome);
      await this.waiting(tx, session);
    }
    const unrelayedBefore = session.unrelayed.length;
    await announcer.postUnrelayedResults(tx, session, { now: true });
    // A relay that failed at once has just been made good, which is notice enough.
    const didWork = turn.steps > (turn.askedAgain ? 1 : 0);
    if (turn.hasUserMessage || didWork || session.unrelayed.length === unrelayedBefore) {
      await outbox.say(tx, turn.place, { text: `⚠️ I could not answer. ${reason}` }, { sessionKey: session.key });
    }
    await endings.closeTurn(tx, session);
  }

  private async setStatus(tx: Transaction, session: Session, status: 'running' | 'waiting'): Promise<Run | undefined> {
    const { outbox } = this.parts;
    const run = await runOf(tx, session);
    if (!run) return undefined;
    setStatus(run, status);
    if (status === 'waiting') await outbox.showSlowRun(tx, session);
    await outbox.refreshCard(tx, session);
    return run;
  }
}
