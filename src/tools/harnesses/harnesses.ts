import type { Logger } from 'pino';
import { abortable, type Clock, systemClock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import type { Harness } from './harness.js';
import type { HarnessReply, HarnessTurn } from './types.js';

export type { HarnessReply, HarnessTurn };

/** Runs outside coding agents over the Agent Client Protocol: one process for each session. */
export class Harnesses {
  private readonly bySession = new Map<string, Harness>();
  private closed = false;

  constructor(
    private readonly config: Config,
    private readonly log: Logger,
    private readonly clock: Clock = systemClock,
  ) {}

  /**
   * Starts the session's process if it has none. One prompt at a time for each session.
   * Rejects with a `Refusal`, or at once with the signal's reason, and the session can be prompted again after either.
   */
  async prompt(turn: HarnessTurn): Promise<HarnessReply> {
    const { Harness } = await import('./harness.js');
    let harness = this.bySession.get(turn.sessionKey);
    const quiet = harness?.quiet();
    if (quiet) await abortable(turn.signal, () => quiet);
    turn.signal.throwIfAborted();
    if (this.closed) throw new Refusal('The bot is shutting down. Try again when it is back.');
    if (!harness?.alive) {
      harness = new Harness(turn, this.config, this.log.child({ sessionKey: turn.sessionKey }), this.clock);
      this.bySession.set(turn.sessionKey, harness);
    }
    return harness.prompt(turn);
  }

  /** Ends the session's process, if it has one, and all that it started. */
  async release(sessionKey: string): Promise<void> {
    const harness = this.bySession.get(sessionKey);
    await harness?.end('was stopped.');
    if (this.bySession.get(sessionKey) === harness) this.bySession.delete(sessionKey);
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.bySession.keys()].map((sessionKey) => this.release(sessionKey)));
  }
}
