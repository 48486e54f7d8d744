import type { OutFile, Session, Turn } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';

export interface TurnAnswer {
  kind: 'answer';
  text: string;
  /** The model chose to say nothing. */
  silent: boolean;
  files: OutFile[];
}

/** How a turn ended. */
export type Outcome =
  | TurnAnswer
  | { kind: 'yield'; until: 'any' | 'all' }
  | { kind: 'failed'; status: 'error' | 'unknown'; reason: string; files?: OutFile[] };

/** How the turn loop tells runs that a turn has started, paused or ended. */
export interface Lifecycle {
  working(tx: Transaction, session: Session): Promise<void>;
  waiting(tx: Transaction, session: Session): Promise<void>;
  /** Its model has just been found to be down. */
  outageBegan(tx: Transaction, session: Session, turn: Turn, reason: string): Promise<void>;
  /** Closes the turn's open calls, with whatever they wait for. */
  interrupt(tx: Transaction, session: Session, turn: Turn, why: string): Promise<void>;
  /** Whether a result is still to come that would wake the session. */
  awaitsChildren(tx: Transaction, session: Session, turn: Turn): Promise<boolean>;
  /** A model call has been charged after it was cut off, so the session's run may have ended. */
  chargedLate(tx: Transaction, session: Session): Promise<void>;
  ended(tx: Transaction, session: Session, turn: Turn, outcome: Outcome): Promise<void>;
}
