// What is stored, with its session, about a sub-agent's copy of a repository.
import type { Branch } from '../git/checkout.js';
import type { Checkpoint } from '../git/copy.js';
import type { ObjectId } from '../git/git.js';
import type { Person, PersonId, Place, RunId, SessionKey } from './records.js';

/** How a copy differed from its base when it was last looked at. */
export interface Change {
  files: ObjectId;
  fileCount: number;
  added: number;
  removed: number;
}

/** The files and the transcript as they were before a run. */
export interface UndoPoint {
  runId: RunId;
  checkpoint: Checkpoint;
  /** The run's first transcript entry. */
  fromSeq: number;
  /** The session's `firstSeq`, which a summary during the run has moved on. */
  firstSeq: number;
}

/** What an undo took away. */
export interface RedoPoint {
  undone: UndoPoint;
  checkpoint: Checkpoint;
  /** The `omit` entry that lists the hidden entries. */
  omitSeq: number;
  firstSeq: number;
}

/** Who asked for a job, and where it answers. */
export interface JobRequest {
  by: Person;
  place: Place;
}

export interface LandJob extends JobRequest {
  kind: 'land';
  id: string;
  at: number;
  onto: string;
  files: ObjectId;
  message: string;
  stoppedBy?: PersonId;
}

/** Work on a copy's folder. One is done at a time, each is safe to repeat, and the sub-agent's turns wait for it. */
export type CopyJob =
  | { kind: 'make' }
  | { kind: 'restore'; to: Checkpoint }
  | LandJob
  /** Saves the work as a branch, and goes on to `remove`. */
  | { kind: 'free'; at: number; quiet?: boolean }
  | ({ kind: 'discard'; at: number } & JobRequest)
  | { kind: 'remove' };

export interface CopyRecord {
  /** The checkout's folder. */
  root: string;
  branch: string;
  /** The checkout's branch when the copy was made. A detached head has none. */
  onto?: string;
  /** The sub-agent whose copy this one starts from, and which is offered its work. */
  parentKey?: SessionKey;
  /** A copy is `made` until `repo.setup` has run in it. */
  state: 'absent' | 'made' | 'ready';
  /** The commit that its change is measured from. */
  base?: ObjectId;
  job?: CopyJob;
  /** Why the last job failed. */
  fault?: string;
  change?: Change;
  /** The run whose work `change` includes. */
  measuredRunId?: RunId;
  /** The version of the change that each person saw last. */
  shown: Record<PersonId, string>;
  /** The first transcript entry of the latest run. */
  runSeq: number;
  undo: UndoPoint[];
  redo: RedoPoint[];
  /** The commit message of a landing that went back to the sub-agent. */
  message?: string;
  landed?: ObjectId;
  pushed?: Branch & { files: ObjectId; url?: string };
  kept?: Branch;
  /** The branches of the checkout that keep what was on the copy's other branches when it was last freed. */
  keptBeside?: string[];
  discarded?: boolean;
}
