import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { formatDuration } from '../../base/text/duration.js';
import type { Config } from '../../infra/config/config.js';
import { ModelFault } from '../../infra/models/types.js';
import type { Signal } from '../../infra/store/driver.js';
import type { ConversationId, Session, SessionKey, Turn } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Inbox } from '../sessions/inbox.js';
import { setState } from '../sessions/states.js';
import type { Transcript } from '../sessions/transcript.js';
import { Claim, Superseded } from './claim.js';
import type { Lifecycle } from './lifecycle.js';
import { MAY_HAVE_RUN, reasonToRetire, recoveryNote } from './recovery.js';
import type { Phase, Steps } from './steps.js';
import { noteCrash, noteProgress, waitForTrial } from './suspects.js';
import type { TurnOutput } from './turn-output.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  inbox: Inbox;
  steps: Steps;
  turnOutput: TurnOutput;
  lifecycle: Lifecycle;
  config: Config;
  clock: Clock;
}

const HEARTBEAT_MS = 5 * 60_000;
const OUTAGE_RETRY_MS = 10_000;
/** A provider that names a time further past our limit than this is not waited for at all. */
const OUTAGE_GRACE_MS = 60_000;

/** The turn loop: claim a session, then think and call tools until the turn ends or parks. */
export class Turns {
  private readonly claims = new Map<SessionKey, Claim>();
  private suspending = false;

  constructor(private readonly parts: Parts) {
    parts.store.listen((signal) => this.onSignal(signal));
  }

  /** Only the scheduler calls this. If it throws, it is called again, and recovers as it would from a crash. */
  async run(key: SessionKey, tree?: ConversationId): Promise<void> {
    const claimed = await this.parts.store.transaction(tree ? { tree } : 'shared', (tx) => this.claim(tx, key));
    if (!claimed) return;
    const { claim } = claimed;
    if (this.suspending) claim.abort();
    const stops = [this.parts.turnOutput.keepTyping(claim), this.keepAlive(claim)];
    try {
      for (let { phase } = claimed; phase !== 'over'; ) phase = await this.parts.steps.runPhase(claim, phase);
    } catch (error) {
      await this.handleFailure(claim, error).catch((failure: unknown) => {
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

  private onSignal(signal: Signal): void {
    if (signal.kind === 'steer') this.claims.get(signal.sessionKey)?.abortModelCall();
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

  private async claim(tx: Transaction, key: SessionKey): Promise<{ claim: Claim; phase: Phase } | undefined> {
    const { inbox, steps, lifecycle, clock } = this.parts;
    const session = await tx.sessions.get(key);
    const turn = session?.turn;
    if (!turn || (session.state !== 'ready' && session.state !== 'running')) return undefined;
    tx.include({ tree: session.treeId });
    const crashed = session.state === 'running';
    setState(session, 'running');
    session.epoch += 1;
    if (crashed) await noteCrash(tx, session, turn);
    if (crashed || turn.suspended) {
      const reason = reasonToRetire(session, turn, clock.now());
      if (reason) {
        await lifecycle.ended(tx, session, turn, { kind: 'failed', status: 'unknown', reason });
        return undefined;
      }
      await this.recover(tx, session, turn);
    }
    turn.suspended = undefined;
    turn.aliveAt = clock.now();
    const waitMs = await waitForTrial(tx, session, turn, clock.now());
    if (waitMs > 0) {
      inbox.sleep(tx, session, clock.now() + waitMs);
      return undefined;
    }
    // Until its model answers again, it shows as waiting.
    if (!turn.outage) await lifecycle.working(tx, session);
    const claim = new Claim(this.parts, session, turn);
    tx.afterCommit(() => this.claims.set(key, claim));
    return { claim, phase: await steps.nextPhase(tx, claim, session, turn) };
  }

  private async recover(tx: Transaction, session: Session, turn: Turn): Promise<void> {
    const { transcript, inbox, lifecycle, config } = this.parts;
    const isHarness = Boolean(config.agentsById.get(session.agentId)?.runtime);
    if (turn.changes.length > 0 || isHarness) {
      const text = recoveryNote('The bot restarted during this turn. Go on with the work.', turn);
      transcript.append(tx, session, { type: 'input', from: 'note', text });
    }
    if (isHarness) await lifecycle.interrupt(tx, session, turn, 'the bot restarted');
    for (const [callRef, state] of Object.entries(turn.calls)) {
      if (state === 'started') inbox.recordResult(tx, session, callRef, { text: MAY_HAVE_RUN, isError: true });
    }
  }

  private async handleFailure(claim: Claim, error: unknown): Promise<void> {
    const { inbox, lifecycle } = this.parts;
    const wasAborted = claim.signal.aborted;
    claim.abort();
    if (wasAborted) {
      // After a kill this commit is refused. Otherwise the bot is shutting down.
      return claim.commit((tx, session, turn) => {
        turn.suspended = true;
        return inbox.ready(tx, session, turn);
      });
    }
    if (error instanceof ModelFault && error.kind === 'outage') {
      return claim.commit((tx, session, turn) => this.waitOut(tx, session, turn, error));
    }
    if (!(error instanceof Refusal || error instanceof ModelFault)) throw error;
    const outcome = { kind: 'failed', status: 'error', reason: error.message } as const;
    return claim.commit((tx, session, turn) => lifecycle.ended(tx, session, turn, outcome));
  }

  /** Gives up the slot until the model is worth another call, or fails if that would be too late. */
  private async waitOut(
    tx: Transaction,
    session: Session,
    turn: Turn,
    { message, retryAt }: ModelFault,
  ): Promise<void> {
    const { inbox, lifecycle, config, clock } = this.parts;
    const now = clock.now();
    const patienceMs = config.models.outageMinutes * 60_000;
    const giveUpAt = (turn.outage?.since ?? now) + patienceMs;
    const wakeAt = retryAt ?? now + OUTAGE_RETRY_MS;
    if (now >= giveUpAt || wakeAt > giveUpAt + OUTAGE_GRACE_MS) {
      const limit = `I wait ${formatDuration(patienceMs)} at most (models.outageMinutes). `;
      const reason = `${message} ${patienceMs > 0 ? limit : ''}Try again later.`;
      return lifecycle.ended(tx, session, turn, { kind: 'failed', status: 'error', reason });
    }
    noteProgress(turn);
    if (!turn.outage) {
      turn.outage = { since: now, reason: message };
      await lifecycle.outageBegan(tx, session, turn, message);
    }
    inbox.sleep(tx, session, Math.min(wakeAt, giveUpAt));
  }
}
