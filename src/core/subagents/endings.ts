import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type { FinalStatus, PersonId, Place, Run, Session, SessionKey, Turn } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Bindings } from '../bindings/bindings.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Asks } from '../policy/asks.js';
import type { Archive } from '../sessions/archive.js';
import type { Inbox } from '../sessions/inbox.js';
import { removeSetAside } from '../sessions/set-aside.js';
import { setState, setStatus } from '../sessions/states.js';
import type { Transcript } from '../sessions/transcript.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Voice } from '../turns/voice.js';
import type { Telling } from './address.js';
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

export const threadKey = (key: SessionKey, place: Place): string => `thread:${key}:${place.id}`;

/** The only place where turns are cut off and runs get their final status. Needs a transaction. */
export class Endings {
  constructor(private readonly parts: Parts) {}

  /** Ends a run, unless it has ended. Returns how many runs that ended, with its descendants. */
  async finish(run: Run, verdict: Verdict, telling: Telling = 'usual'): Promise<number> {
    if (run.endedAt !== undefined) return 0;
    const { store, outbox, archive, clock } = this.parts;
    const { status, reason, stoppedBy } = verdict;
    const session = await store.sessions.get(run.sessionKey);
    const cascades = status === 'killed' || status === 'timeout';
    if (cascades && telling !== 'none') await this.abortTree(run);
    setStatus(run, status);
    store.runs.put(Object.assign(run, verdict, { endedAt: clock.now() }));
    if (session?.child?.timeoutMs) store.deadlines.clear('timeout', run.id);
    if (session && status !== 'success') {
      if (stoppedBy) session.sealed = 'stopped';
      if (status === 'unknown') session.sealed = 'tombstone';
      for (const turn of session.setAside ?? []) await this.dropSetAside(session, turn);
      const silenced = status === 'killed' ? run.requester.id : undefined;
      await this.halt(session, `The run ended (${status}). ${reason}`, silenced);
    }
    if (session) session.runId = undefined;
    const descendants = cascades ? await this.killChildren(run) : 0;
    if (status === 'error' || status === 'unknown') await this.handChildrenUp(run);
    await this.report(run, session, telling);
    await outbox.refreshCard(run);
    const mayHoldSomething = run.toolCalls > 0 || this.parts.config.agentsById.get(session?.agentId ?? '')?.runtime;
    if (mayHoldSomething) store.signal({ kind: 'release', sessionKey: run.sessionKey, scope: run.id });
    store.signal({ kind: 'run-ended', runId: run.id, status });
    if (run.delegated && run.parent && telling !== 'none') await this.refillPool(run.parent.key);
    if (session) {
      archive.schedule(session);
      await this.closeTurn(session);
    }
    return 1 + descendants;
  }

  /** Ends the session's turn in good order, and starts the next if something waits. */
  async closeTurn(session: Session): Promise<void> {
    const { inbox, voice, bindings, files, announcer, clock } = this.parts;
    if (session.turn) await voice.closeInterim(session.turn);
    session.turn = undefined;
    session.activeAt = clock.now();
    setState(session, 'idle');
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
      if (turn.opener) await inbox.take(session, turn);
      await this.interrupt(session, turn, 'the turn was stopped');
      await voice.say(session, turn);
      transcript.append(session, { type: 'input', from: 'fault', text: `[system] ${why}` });
    }
    for (const item of await store.inbox.of(key)) {
      const ofThisRun = session.child ? item.kind !== 'message' && item.kind !== 'send' : item.kind === 'steer';
      const wouldRevive = item.caller && session.sealed;
      if (!ofThisRun && !wouldRevive && item.person.id !== silenced) continue;
      store.inbox.put(Object.assign(item, { wakes: false }));
      const result = { text: 'It was stopped before it could answer.', isError: true };
      if (item.caller) await inbox.answer(item.caller.key, item.caller.callRef, result);
    }
  }

  /** Gives each open call of a turn its result, and stops the delegations that they wait for. */
  async interrupt(session: Session, turn: Turn, why: string): Promise<void> {
    const open = Object.entries(turn.calls);
    if (open.length === 0) return;
    await this.cancelWaits(session, turn);
    for (const [callRef, state] of open) {
      const effect = state === 'started' ? ' It had started, so verify what it did.' : '';
      this.parts.inbox.recordResult(session, callRef, { text: `Interrupted: ${why}.${effect}`, isError: true });
    }
  }

  /** Ends a turn that is set aside. The session's next turn hears that its calls will not run. */
  async dropSetAside(session: Session, turn: Turn): Promise<void> {
    const { inbox, voice } = this.parts;
    const { requester: person, place } = turn;
    removeSetAside(session, turn);
    await this.cancelWaits(session, turn);
    await voice.closeInterim(turn);
    const text = `[system] The request of ${person.name} that was waiting has been stopped. Its calls will not run.`;
    inbox.note(session, { text, person, place });
  }

  private async cancelWaits(session: Session, turn: Turn): Promise<void> {
    const { store, asks } = this.parts;
    await asks.cancelAll(session, turn);
    for (const run of await store.runs.liveUnder(session.key)) {
      if (!run.delegated || !turn.calls[run.callRef ?? '']) continue;
      await this.finish(run, { status: 'killed', reason: 'Its parent was interrupted.' }, 'none');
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

  /** Announces now, or leaves that to a deadline when the hook has a say, since it can't run in a transaction. */
  private async report(run: Run, session: Session | undefined, telling: Telling): Promise<void> {
    const { store, voice, announcer, config, clock } = this.parts;
    const isForPeople = run.parent && run.lineage.length === 0 && run.deliver !== 'call' && run.status !== 'killed';
    if (!config.hooks || !isForPeople) return announcer.announce(run, session, { turn: session?.turn, telling });
    if (session?.turn) await voice.say(session, session.turn);
    store.deadlines.set({ kind: 'route', subject: run.id, dueAt: clock.now() });
  }

  private async killChildren({ sessionKey, stoppedBy }: Run): Promise<number> {
    let ended = 0;
    for (const child of await this.parts.store.runs.liveUnder(sessionKey)) {
      ended += await this.finish(child, { status: 'killed', reason: 'Its parent ended.', stoppedBy }, 'none');
    }
    return ended;
  }

  /** The children of a run that has failed go on, and report to whoever waited for it. */
  private async handChildrenUp({ sessionKey, parent, deliver: own, awaited }: Run): Promise<void> {
    const { runs } = this.parts.store;
    // The call or the message that the failed run was to answer has had its answer.
    const instead: Partial<Record<Run['deliver'], Run['deliver']>> = { call: 'relay', reply: 'send' };
    const deliver = instead[own] ?? own;
    for (const child of await runs.liveUnder(sessionKey)) runs.put(Object.assign(child, { parent, deliver, awaited }));
  }

  /** Gives a free place in a session's pool to the delegation that has waited longest. */
  private async refillPool(parentKey: SessionKey): Promise<void> {
    const { store, inbox, config } = this.parts;
    const held: Session[] = [];
    let free = config.agents.defaults.delegate.maxConcurrent;
    for (const { delegated, sessionKey } of await store.runs.liveUnder(parentKey)) {
      const session = delegated && (await store.sessions.get(sessionKey));
      if (session && session.state === 'held') held.push(session);
      else if (session) free--;
    }
    const [next] = held.sort((a, b) => (a.child?.number ?? 0) - (b.child?.number ?? 0));
    if (next && free > 0) await inbox.release(next);
  }
}
