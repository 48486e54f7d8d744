// Usage, deadlines, receipts and settings.
import type { Place } from './places.js';

export interface DailyUsage {
  day: string;
  /**
   * Budgets go by `person:<id>` and `guild:<id>`. For reports, a server also has `operators:<guild>`, which its budget
   * leaves out, `member:<guild>:<person>` and `session:<guild>:<key>`.
   */
  subject: string;
  tokens: number;
  usd: number;
  /** Input tokens that were not, and that were, read from a cache. Store format 1 kept neither. */
  input?: number;
  cached?: number;
  /** Calls that `usd` leaves out, because their model has no price. */
  unpriced?: number;
}

type Chore = 'access' | 'archive' | 'copy' | 'export' | 'housekeeping' | 'landing' | 'release' | 'workbench';
export type DeadlineKind =
  | Chore
  | 'ask'
  | 'binding'
  | 'command'
  | 'read'
  | 'route'
  | 'schedule'
  | 'thread'
  | 'timeout'
  | 'voice'
  | 'wait'
  | 'wake';

export interface Deadline {
  kind: DeadlineKind;
  subject: string;
  dueAt: number;
  place?: Place;
}

/** Says that something has been handled, so that it is not handled again. */
export interface Receipt {
  key: string;
  at: number;
}

export interface Setting {
  key: string;
  value: string;
}
