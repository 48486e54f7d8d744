import type { OutFile, Session, Turn } from '../../infra/store/records.js';

/** How a turn ended. */
export type Outcome =
  /** `silent` is a deliberate silence; an empty text is the mere lack of an answer. */
  | { kind: 'answer'; text: string; silent: boolean; files: OutFile[] }
  | { kind: 'yield'; until: 'any' | 'all' }
  | { kind: 'failed'; status: 'error' | 'unknown'; reason: string };

/** What a turn's ups and downs mean for runs. Each method runs in the turn's transaction. */
export interface Lifecycle {
  working(session: Session): Promise<void>;
  waiting(session: Session): Promise<void>;
  /** Closes the turn's open calls, with whatever they wait for. */
  interrupt(session: Session, turn: Turn, why: string): Promise<void>;
  /** Whether a result is still to come that would wake the session. */
  awaitsChildren(session: Session, turn: Turn): Promise<boolean>;
  ended(session: Session, turn: Turn, outcome: Outcome): Promise<void>;
}
