// The only writers of a session's state and a run's status.
import type { Run, RunStatus, Session, SessionState } from '../../infra/store/records.js';

const SESSION_MOVES: Record<SessionState, SessionState[]> = {
  idle: ['idle', 'held', 'ready'],
  held: ['idle'],
  ready: ['running', 'idle'],
  // A turn that a crash cut off is claimed again, and one that gives up its slot is ready again.
  running: ['running', 'ready', 'parked', 'idle'],
  parked: ['ready', 'idle'],
};

const FINAL: RunStatus[] = ['success', 'error', 'timeout', 'killed', 'unknown'];
const RUN_MOVES: Record<RunStatus, RunStatus[]> = {
  queued: ['running', ...FINAL],
  running: ['running', 'waiting', ...FINAL],
  waiting: ['running', 'waiting', ...FINAL],
  success: [],
  error: [],
  timeout: [],
  killed: [],
  unknown: [],
};

export function setState(session: Session, state: SessionState): void {
  if (!SESSION_MOVES[session.state].includes(state)) {
    throw new Error(`A session can't go from ${session.state} to ${state}.`);
  }
  session.state = state;
}

export function setStatus(run: Run, status: RunStatus): void {
  if (!RUN_MOVES[run.status].includes(status)) throw new Error(`A run can't go from ${run.status} to ${status}.`);
  run.status = status;
}
