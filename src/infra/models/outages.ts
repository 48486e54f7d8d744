import { type Clock, msLeft } from '../../base/clock.js';
import { ModelFault } from './types.js';

/** The pause before each probe grows by this much, up to the longest. */
const PAUSE_STEP_MS = 5_000;
const LONGEST_PAUSE_MS = 15_000;
/** Bounds on a time that the provider names. */
const SHORTEST_NAMED_MS = 1_000;
const LONGEST_NAMED_MS = 60 * 60_000;
/** When to come back while another call is probing. */
const PROBE_WAIT_MS = 3_000;

interface Outage {
  why: string;
  failures: number;
  probeAt: number;
  /** How far off `probeAt` was when it was set. */
  pauseMs: number;
  isProbing: boolean;
  /** Set while the fault may lie with this session's request alone, so that it holds up no other. */
  onlySession?: string;
}

export interface PassingFault {
  why: string;
  retryAfterMs?: number;
  /** One bad request could have caused it, unlike a rate limit or a refused connection. */
  mayBeTheRequest?: boolean;
}

/** Which models are down, so that one call at a time finds out whether they are back. */
export class Outages {
  private readonly byModel = new Map<string, Outage>();

  constructor(private readonly clock: Clock) {}

  has(model: string): boolean {
    return this.byModel.has(model);
  }

  /** The reason to wait. Without one the call may go ahead, as the probe if the model is down. */
  admit(model: string, session: string): ModelFault | undefined {
    const outage = this.byModel.get(model);
    if (!outage || (outage.onlySession ?? session) !== session) return undefined;
    const now = this.clock.now();
    if (msLeft(this.clock, outage.probeAt, outage.pauseMs) > 0) {
      return new ModelFault('outage', outage.why, outage.isProbing ? now + PROBE_WAIT_MS : outage.probeAt);
    }
    // A probe that hangs or is stopped gives way to the next.
    outage.probeAt = now + LONGEST_PAUSE_MS;
    outage.pauseMs = LONGEST_PAUSE_MS;
    outage.isProbing = true;
    return undefined;
  }

  record(model: string, session: string, { why, retryAfterMs, mayBeTheRequest }: PassingFault): ModelFault {
    const now = this.clock.now();
    const known = this.byModel.get(model);
    // Calls that were under way together count as one failure, and none cuts short a time that was named.
    const isPaused = known !== undefined && !known.isProbing && msLeft(this.clock, known.probeAt, known.pauseMs) > 0;
    const failures = (known?.failures ?? 0) + (isPaused ? 0 : 1);
    const pauseMs =
      retryAfterMs === undefined
        ? Math.min(failures * PAUSE_STEP_MS, LONGEST_PAUSE_MS)
        : Math.min(Math.max(retryAfterMs, SHORTEST_NAMED_MS), LONGEST_NAMED_MS);
    const probeAt = Math.max(now + pauseMs, isPaused ? known.probeAt : 0);
    const isAlone = mayBeTheRequest && (!known || known.onlySession === session);
    this.byModel.set(model, {
      why,
      failures,
      probeAt,
      pauseMs: probeAt - now,
      isProbing: false,
      onlySession: isAlone ? session : undefined,
    });
    return new ModelFault('outage', why, probeAt);
  }

  /** The model has answered, if only with a refusal. */
  end(model: string): void {
    this.byModel.delete(model);
  }
}
