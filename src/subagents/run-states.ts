import type { Lifecycle, Outcome } from '../agent/lifecycle.js';
import { recoveryNote } from '../agent/recovery.js';
import type { Voice } from '../agent/voice.js';
import type { Clock } from '../config/clock.js';
import type { Outbox } from '../delivery/outbox.js';
import { runOf } from '../sessions/create.js';
import type { Transcript } from '../sessions/transcript.js';
import type { InboxItem, Run, RunId, Session, Turn } from '../store/records.js';
import type { Store } from '../store/store.js';
import { formatDuration } from '../text/duration.js';
import { literal } from '../text/markdown.js';
import { plural } from '../text/shorten.js';
import type { Announcer } from './announcer.js';
import type { Endings } from './endings.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  outbox: Outbox;
  voice: Voice;
  announcer: Announcer;
  endings: Endings;
  clock: Clock;
}

/** What a turn's requester is still to hear of: children at work, and results that the model has not read. */
export async function pendingFor(
  store: Store,
  session: Session,
  turn: Turn,
): Promise<{ runs: Run[]; unread: InboxItem[] }> {
  if (session.child && session.child.role !== 'orchestrator') return { runs: [], unread: [] };
  const isOwn = (id: string): boolean => Boolean(session.child) || id === turn.requester.id;
  return {
    runs: (await store.runs.liveUnder(session.key)).filter(({ requester }) => isOwn(requester.id)),
    unread: (await store.inbox.of(session.key)).filter(({ kind, person }) => kind === 'announce' && isOwn(person.id)),
  };
}

/** Moves runs through `queued → running ⇄ waiting →` a final status, as their turns come and go. */
export class RunStates implements Lifecycle {
  constructor(private readonly parts: Parts) {}

  async working(session: Session): Promise<void> {
    const { store, clock } = this.parts;
    const run = await this.setStatus(session, 'running');
    if (!run || run.startedAt !== undefined) return;
    run.startedAt = clock.now();
    const timeoutMs = session.child?.timeoutMs;
    if (timeoutMs) store.deadlines.set({ kind: 'timeout', subject: run.id, dueAt: run.startedAt + timeoutMs });
  }

  async waiting(session: Session): Promise<void> {
    await this.setStatus(session, 'waiting');
  }

  interrupt(session: Session, turn: Turn, why: string): Promise<void> {
    return this.parts.endings.interrupt(session, turn, why);
  }

  async ended(session: Session, turn: Turn, outcome: Outcome): Promise<void> {
    const { store, voice, announcer, endings } = this.parts;
    const run = await runOf(store, session);
    if (outcome.kind === 'failed') return this.fail(session, turn, run, outcome);
    const { runs, unread } =
      run || outcome.kind === 'yield' ? await pendingFor(store, session, turn) : { runs: [], unread: [] };
    if (outcome.kind === 'answer') {
      const { text, silent, files } = outcome;
      if (run && runs.length + unread.length === 0) {
        return void (await endings.finish(run, { status: 'success', result: text, silent, files }));
      }
      await voice.say(session, turn, text ? { text } : undefined);
    } else for (const pending of runs) store.runs.put(Object.assign(pending, { awaited: outcome.until }));

    const waitsForMore = runs.some(({ awaited }) => awaited === 'all');
    for (const item of unread) store.inbox.put(Object.assign(item, { wakes: !waitsForMore }));
    if (turn.shown && session.owed.length > 0) session.owed = await announcer.unread(session, { waking: false });
    await this.waiting(session);
    await endings.closeTurn(session);
  }

  async timeOut(id: RunId): Promise<void> {
    const { store, endings } = this.parts;
    const run = await store.runs.get(id);
    if (!run) return;
    const limit = formatDuration((await store.sessions.get(run.sessionKey))?.child?.timeoutMs ?? 0);
    const last = run.recent.length > 0 ? `, the latest: ${run.recent.map(literal).join('; ')}` : '';
    const reason = `It reached its limit of ${limit} after ${plural(run.toolCalls, 'tool call')}${last}.`;
    await endings.finish(run, { status: 'timeout', reason });
  }

  private async fail(
    session: Session,
    turn: Turn,
    run: Run | undefined,
    { status, reason }: Outcome & { kind: 'failed' },
  ): Promise<void> {
    const { transcript, outbox, announcer, endings } = this.parts;
    if (turn.changes.length > 0) {
      transcript.append(session, { type: 'input', from: 'note', text: recoveryNote('This turn failed.', turn) });
    }
    if (run) return void (await endings.finish(run, { status, reason }));
    await endings.halt(session, `The turn failed. ${reason}`);
    const owedBefore = session.owed.length;
    await announcer.settleDebts(session, { now: true });
    // A relay that failed has just been made good, which is notice enough.
    if (turn.spoken || session.owed.length === owedBefore) {
      await outbox.say(turn.place, { text: `⚠️ I could not answer. ${reason}` }, { sessionKey: session.key });
    }
    await endings.closeTurn(session);
  }

  private async setStatus(session: Session, status: 'running' | 'waiting'): Promise<Run | undefined> {
    const { store, outbox } = this.parts;
    const run = await runOf(store, session);
    if (!run) return undefined;
    store.runs.put(Object.assign(run, { status }));
    await outbox.refreshCard(run);
    return run;
  }
}
