// Where a sub-agent stands, as its card, the lists and `info` all tell it.
import { formatDuration } from '../../base/text/duration.js';
import type { Run, RunId, Session, SubAgentSession } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';
import { spendOf } from '../delivery/markup.js';

/** A sub-agent with its run, or its last one. */
export interface SubAgent {
  session: SubAgentSession;
  run: Run;
}

export async function subAgentOf(db: StoreReader, session: Session | undefined): Promise<SubAgent | undefined> {
  if (!session?.child || !session.lastRunId) return undefined;
  const run = await db.runs.get(session.lastRunId);
  return run && { session, run };
}

/** The sub-agent that this run is or was one of. */
export async function subAgentBehind(db: StoreReader, runId: RunId): Promise<SubAgent | undefined> {
  const run = await db.runs.get(runId);
  return run && subAgentOf(db, await db.sessions.get(run.sessionKey));
}

export const isAtWork = ({ run }: SubAgent): boolean => run.endedAt === undefined;

/** It was ended from outside, perhaps in the middle of a model call. */
export const wasCutOff = ({ status }: Pick<Run, 'status'>): boolean => status === 'killed' || status === 'timeout';

export const canResume = (subAgent: SubAgent): boolean =>
  !isAtWork(subAgent) &&
  !subAgent.run.forgotten &&
  (subAgent.run.status !== 'success' || subAgent.session.unfinished !== undefined);

/** It has answered a message since its task was stopped or failed. */
export const hasOnlyAnswered = (subAgent: SubAgent): boolean =>
  canResume(subAgent) && subAgent.run.status === 'success';

export function workedTime({ session, run }: SubAgent, now: number): string {
  const soFarMs = run.endedAt === undefined ? now - (run.startedAt ?? now) : 0;
  return formatDuration(session.totals.workedMs + soFarMs);
}

export const totalsOf = (subAgent: SubAgent, now: number): string =>
  `${workedTime(subAgent, now)} · ${spendOf(subAgent.session.totals.usage)}`;

export const statusWords = (subAgent: SubAgent): string =>
  hasOnlyAnswered(subAgent) ? 'answered, task cut short earlier' : subAgent.run.status;
