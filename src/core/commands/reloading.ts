import type { PersonId } from '../../infra/store/records.js';

/** Keys and variables, by name. */
export interface ReloadOutcome {
  processes: number;
  changed: string[];
  needRestart: string[];
  /** In `.env`, but set otherwise in the process's own environment. */
  overridden: string[];
}

/** What `/reload` asks of the application. */
export interface Reloading {
  /** Throws a `Refusal`, and changes nothing, unless every process can take its new config. */
  reload(by: PersonId): Promise<ReloadOutcome>;
}
