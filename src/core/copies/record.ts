// Changes to a sub-agent's `copy` record. Each function runs in its caller's transaction.
import { Refusal } from '../../base/errors.js';
import type { Agent } from '../../infra/config/config.js';
import { isCheckout } from '../../infra/git/checkout.js';
import type { ObjectId } from '../../infra/git/git.js';
import type { Change, CopyJob, CopyRecord } from '../../infra/store/copy-record.js';
import type { Child, Place, Session, SessionKey, SubAgentSession } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';

/** A sub-agent that has a copy. */
export type CopyOwner = SubAgentSession & { copy: CopyRecord };

/** Stores what a job came to. Its `job` has been cleared, and this may set the next. */
export type JobResult = (tx: Transaction, session: CopyOwner) => Promise<void> | void;

const MAX_LABEL_CHARS = 40;

export const ownsCopy = (session: Partial<Session> | undefined): session is CopyOwner => Boolean(session?.copy);

export async function copyOwner(store: StoreReader, key: SessionKey): Promise<CopyOwner> {
  const session = await store.sessions.get(key);
  if (!ownsCopy(session)) throw new Refusal('That sub-agent no longer exists.');
  return session;
}

/** The checkout of which this agent's sub-agents get copies, if there is one. */
export function isolatedCheckout({ runtime, workspace, repo }: Agent): string | undefined {
  const root = runtime?.cwd ?? workspace;
  return repo.isolate && root && isCheckout(root) ? root : undefined;
}

export function branchFor({ number, label }: Pick<Child, 'number' | 'label'>): string {
  const words =
    label
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  return `heddle/${[number, ...words].join('-').slice(0, MAX_LABEL_CHARS).replace(/-$/, '')}`;
}

/** The checkout's branches that keep the work of a freed copy. */
export const keptBranches = ({ kept, keptBeside = [] }: CopyRecord): string[] =>
  kept ? [kept.name, ...keptBeside] : keptBeside;

/** Where people hear of a job that nobody asked for. */
export const noticePlace = ({ privateTo, thread, origin }: CopyOwner): Place => privateTo ?? thread ?? origin;

/** Landings can take minutes, and must not hold up the other jobs. */
export const deadlineKindOf = (job: CopyJob | undefined): 'copy' | 'landing' =>
  job?.kind === 'land' ? 'landing' : 'copy';

/** Has the copy's job done. With none, its change is measured. */
export function scheduleCopy(tx: Transaction, { key, copy }: CopyOwner): void {
  tx.deadlines.set({ kind: deadlineKindOf(copy.job), subject: key, dueAt: 0 });
}

export function startJob(tx: Transaction, session: CopyOwner, job: CopyJob): void {
  session.copy.job = job;
  session.copy.fault = undefined;
  scheduleCopy(tx, session);
}

/** Gives a new sub-agent a copy of its own, or a delegation its parent's. */
export function planCopy(
  tx: Transaction,
  session: SubAgentSession,
  parent: Session,
  agent: Agent,
  delegated: boolean,
): void {
  const root = isolatedCheckout(agent);
  if (delegated) session.sharesCopyOf = parent.copy ? parent.key : parent.sharesCopyOf;
  if (delegated || !root) return;
  const parentKey = parent.copy?.root === root ? parent.key : undefined;
  const branch = branchFor(session.child);
  session.copy = { root, branch, parentKey, state: 'absent', shown: {}, runSeq: 0, undo: [], redo: [] };
  if (ownsCopy(session)) startJob(tx, session, { kind: 'make' });
}

/** A run that was stopped or has failed may have changed files too. */
export function measureAfterRun(tx: Transaction, session: Session): void {
  if (ownsCopy(session) && !session.copy.job && session.copy.measuredRunId !== session.lastRunId) {
    scheduleCopy(tx, session);
  }
}

/** Starts to free the copy's disk, if nothing else is being done to it. Returns whether it is free already. */
export function freeCopy(tx: Transaction, session: Session, at: number, quiet = false): boolean {
  if (!ownsCopy(session)) return true;
  if (session.copy.job) return false;
  if (session.copy.state === 'absent') return true;
  startJob(tx, session, { kind: 'free', at, quiet });
  return false;
}

/** Refuses while the sub-agent is at work or its copy is busy. */
export function requireAtRest({ child, runId, copy }: CopyOwner): void {
  if (runId) throw new Refusal(`${titleOf(child)} is at work. Wait for it, or stop it first.`);
  if (copy.job?.kind === 'land') throw new Refusal(`${titleOf(child)} is being landed. Wait for the result.`);
  if (copy.job) throw new Refusal(`The files of ${titleOf(child)} are being changed just now. Try again.`);
}

/** The sub-agent, if it is still at rest and has been told nothing since it was `seen`. */
export async function stillAtRest(tx: Transaction, seen: CopyOwner): Promise<CopyOwner> {
  const now = await copyOwner(tx, seen.key);
  requireAtRest(now);
  if (now.nextSeq !== seen.nextSeq) throw new Refusal(`${titleOf(now.child)} has just moved on. Try again.`);
  return now;
}

export function baseOf({ base }: CopyRecord): ObjectId {
  if (!base) throw new Error('A copy was used before it was made.');
  return base;
}

/** The change, unless it is empty or has been pushed as it is. */
export function unlanded({ change, pushed }: CopyRecord): Change | undefined {
  return change?.fileCount && change.files !== pushed?.files ? change : undefined;
}
