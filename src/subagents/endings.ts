import type { Voice } from '../agent/voice.js';
import type { Bindings } from '../bindings/bindings.js';
import type { Clock } from '../config/clock.js';
import type { Config } from '../config/config.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Asks } from '../policy/asks.js';
import type { Archive } from '../sessions/archive.js';
import type { Inbox } from '../sessions/inbox.js';
import type { Transcript } from '../sessions/transcript.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { FinalStatus, PersonId, Place, Run, Session, SessionKey, Turn } from '../store/records.js';
import type { Store } from '../store/store.js';
import type { Announcer } from './announcer.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  inbox: Inbox;
  outbox: Outbox;
  voice: Voice;
  asks: Asks;
  bindings: Bindings;
  archive: Archive;
  files: TranscriptFiles;
  announcer: Announcer;
  config: Config;
  clock: Clock;
}

export type Verdict = { status: FinalStatus } & Pick<Run, 'result' | 'silent' | 'files' | 'reason' | 'stoppedBy'>;

/** `quiet` wakes no parent. `none` tells nobody, because whoever waited for the run has ended too. */
export type Telling = 'usual' | 'quiet' | 'none';

export const threadKey = (key: SessionKey, place: Place): string => `thread:${key}:${place.id}`;

/** The only place where turns are cut off and runs get their final status. Needs a transaction. */
export class Endings {
  constructor(private readonly parts: Parts) {}

  /** Ends a run, unless it has ended. Returns how many runs that ended, with its descendants. */
  async finish(run: Run, verdict: Verdict, telling: Telling = 'usual'): Promise<number> {
    if (run.endedAt !== undefined) return 0;
    const { store, outbox, archive, announcer, config, clock } = this.parts;
    const session = await store.sessions.get(run.sessionKey);
    const turn = session?.turn;
    const cascades = verdict.status === 'killed' || verdict.status === 'timeout';
    if (cascades && telling !== 'none') await this.abortTree(run);
    store.runs.put(Object.assign(run, verdict, { endedAt: clock.now() }));
    if (session?.child?.timeoutMs) store.deadlines.clear('timeout', run.id);
    if (session && verdict.status !== 'success') {
      await this.halt(
        session,
        `The run ended (${verdict.status}). ${verdict.reason}`,
        verdict.status === 'killed' ? run.requester.id : undefined,
      );
      if (verdict.stoppedBy) session.sealed = 'stopped';
      if (verdict.status === 'unknown') session.sealed = 'tombstone';
    }
    if (session) session.runId = undefined;
    const ended = 1 + (verdict.status === 'success' ? 0 : await this.handleChildren(run, cascades, verdict));

    if (telling === 'none') run.live = false;
    else if (
      config.hooks &&
      run.parent &&
      run.lineage.length === 0 &&
      run.deliver !== 'call' &&
      run.status !== 'killed'
    ) {
      if (session && turn) await this.parts.voice.say(session, turn);
      store.deadlines.set({ kind: 'route', subject: run.id, dueAt: clock.now() });
    } else await announcer.announce(run, session, { turn, quiet: telling === 'quiet' });

    await outbox.refreshCard(run);
    store.signal({ kind: 'release', sessionKey: run.sessionKey, scope: run.id });
    store.signal({ kind: 'run-ended', runId: run.id, status: verdict.status });
    if (run.deliver === 'call' && run.parent && telling !== 'none') await this.releaseDelegate(run.parent.key);
    if (session) {
      archive.schedule(session);
      await this.closeTurn(session);
    }
    return ended;
  }

  /** Ends the session's turn in good order, and starts the next if something waits. */
  async closeTurn(session: Session): Promise<void> {
    const { inbox, bindings, files, announcer, clock } = this.parts;
    Object.assign(session, { turn: undefined, state: 'idle', activeAt: clock.now() });
    if (session.thread) await bindings.touch(session.thread.id);
    files.schedule(session.id);
    await inbox.settle(session);
    await announcer.settleDebts(session);
  }

  /**
   * Cuts off whatever a session is doing, so that its turn can commit nothing more. What `silenced` has queued
   * becomes mere context. The caller closes the turn.
   */
  async halt(session: Session, why: string, silenced?: PersonId): Promise<void> {
    const { store, transcript, inbox, voice } = this.parts;
    const { turn, key } = session;
    if (session.state === 'running') store.signalNow({ kind: 'abort', sessionKey: key, epoch: session.epoch });
    store.sessions.put(Object.assign(session, { epoch: session.epoch + 1 }));
    if (session.state === 'held') await this.cancelThread(session);
    if (turn) {
      await this.interrupt(session, turn, 'the turn was stopped');
      await voice.say(session, turn);
      transcript.append(session, { type: 'input', from: 'fault', text: `[system] ${why}` });
    }
    for (const item of await store.inbox.of(key)) {
      const ofThisRun = session.child ? item.kind !== 'message' && item.kind !== 'send' : item.kind === 'steer';
      if (!ofThisRun && item.person.id !== silenced) continue;
      store.inbox.put(Object.assign(item, { wakes: false }));
      const result = { text: 'It was stopped before it could answer.', isError: true };
      if (item.caller) await inbox.answer(item.caller.key, item.caller.callRef, result);
    }
  }

  /** Gives each open call of a turn its result, and stops the delegations that they wait for. */
  async interrupt(session: Session, turn: Turn, why: string): Promise<void> {
    const { store, inbox, asks } = this.parts;
    const open = Object.entries(turn.calls);
    if (open.length === 0) return;
    await asks.cancelAll(session);
    for (const [callRef, state] of open) {
      const effect = state === 'started' ? ' It had started, so verify what it did.' : '';
      inbox.recordResult(session, callRef, { text: `Interrupted: ${why}.${effect}`, isError: true });
    }
    for (const run of await store.runs.liveUnder(session.key)) {
      if (run.delegated) await this.finish(run, { status: 'killed', reason: 'Its parent was interrupted.' }, 'none');
    }
  }

  /** Stops a whole tree's streams first: storing the end of each run takes longer. */
  async abortTree({ sessionKey }: Run): Promise<void> {
    const { store } = this.parts;
    const session = await store.sessions.get(sessionKey);
    if (session?.state === 'running') store.signalNow({ kind: 'abort', sessionKey, epoch: session.epoch });
    if (session?.child?.role !== 'orchestrator') return;
    for (const child of await store.runs.liveUnder(sessionKey)) await this.abortTree(child);
  }

  /** Calls off the thread that a spawn was waiting for, and tells whoever waited with it. */
  private async cancelThread({ key, origin }: Session): Promise<void> {
    const { store, inbox, outbox } = this.parts;
    const order = (await store.outbox.get(threadKey(key, origin)))?.body;
    if (order?.kind !== 'thread') return;
    const text = 'It was stopped before its thread was ready.';
    await outbox.withdraw(threadKey(key, origin));
    store.signal({ kind: 'thread', sessionKey: key, refusal: text });
    if (order.caller) await inbox.answer(order.caller.key, order.caller.callRef, { text, isError: true });
  }

  /** Stops a run's children with it, or hands them to whoever waited for it. */
  private async handleChildren(run: Run, cascades: boolean, { stoppedBy }: Verdict): Promise<number> {
    const { store } = this.parts;
    const deliver = !run.parent ? 'send' : run.deliver === 'call' ? 'relay' : run.deliver;
    let ended = 0;
    for (const child of await store.runs.liveUnder(run.sessionKey)) {
      if (cascades)
        ended += await this.finish(child, { status: 'killed', reason: 'Its parent ended.', stoppedBy }, 'none');
      else store.runs.put(Object.assign(child, { parent: run.parent, deliver, awaited: run.awaited }));
    }
    return ended;
  }

  /** Gives a free place in a session's pool to the delegation that has waited longest. */
  private async releaseDelegate(parentKey: SessionKey): Promise<void> {
    const { store, inbox, config } = this.parts;
    const runs = (await store.runs.liveUnder(parentKey)).filter(({ delegated }) => delegated);
    const sessions = (await Promise.all(runs.map(({ sessionKey }) => store.sessions.get(sessionKey)))).filter(
      (s) => s !== undefined,
    );
    const held = sessions
      .filter(({ state }) => state === 'held')
      .sort((a, b) => (a.child?.number ?? 0) - (b.child?.number ?? 0));
    if (held[0] && sessions.length - held.length < config.agents.defaults.delegate.maxConcurrent) {
      await inbox.settle(Object.assign(held[0], { state: 'idle' }));
    }
  }
}
