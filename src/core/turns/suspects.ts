// Finds the turn that crashes the bot. Turns that were cut off twice with no progress are tried one at a time.

import type { Session, Turn } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import type { Claim } from './claim.js';

const SUSPECT_AFTER_RESUMES = 2;
/** While other turns are at work, one crash during its trial may be chance. */
const STRIKES_AMONG_OTHERS = 3;
/** What a crash counts for before the turn's call has started. It may yet have crashed while preparing that. */
const EARLY_STRIKE = 0.25;
/** How long the others wait for a first trial that neither makes progress nor crashes. */
const TRIAL_MS = 5000;
const LOOK_AGAIN_MS = 250;
const TRIAL_KEY = 'trial';

interface Trial {
  sessionKey: string;
  since: number;
  /** Another suspect has had to wait for it. */
  contested?: boolean;
}

async function currentTrial(tx: Transaction): Promise<Trial | undefined> {
  const row = await tx.settings.get(TRIAL_KEY);
  return row && (JSON.parse(row.value) as Trial);
}

/** A model's reply or a tool's result clears a turn. */
export function noteProgress(turn: Turn): void {
  turn.resumes = 0;
  turn.suspicion = undefined;
}

export function isGuilty({ suspicion }: Turn): boolean {
  return Boolean(suspicion && suspicion.strikes >= (suspicion.amongOthers ? STRIKES_AMONG_OTHERS : 1));
}

/** Call it just before a model or a tool is called. Only a suspect pays for a commit. */
export async function noteCallStart(claim: Claim): Promise<void> {
  if (!claim.turn.suspicion?.onTrial || claim.turn.suspicion.hasCalled) return;
  await claim.commit((_tx, _session, { suspicion }) => {
    if (suspicion) suspicion.hasCalled = true;
  });
}

/** The bot crashed while this turn ran. */
export async function noteCrash(tx: Transaction, { key }: Session, turn: Turn): Promise<void> {
  turn.resumes += 1;
  const suspicion = (turn.suspicion ??= { strikes: 0, onTrial: false, amongOthers: false });
  suspicion.amongOthers ||= (await tx.sessions.someAwake(2)).some((other) => other.key !== key);
  if (!suspicion.onTrial) return;
  const trial = await currentTrial(tx);
  suspicion.strikes += suspicion.hasCalled ? 1 : EARLY_STRIKE;
  suspicion.amongOthers ||= trial?.sessionKey !== key || trial.contested === true;
}

/** How long a turn must wait before it may run: 0 unless it is a suspect and another is being tried. */
export async function waitForTrial(tx: Transaction, { key }: Session, turn: Turn, now: number): Promise<number> {
  if (turn.resumes < SUSPECT_AFTER_RESUMES) return 0;
  const suspicion = (turn.suspicion ??= { strikes: 0, onTrial: false, amongOthers: false });
  suspicion.hasCalled = undefined;
  const hasJustBeenTried = suspicion.onTrial && suspicion.amongOthers;
  suspicion.onTrial = false;
  if (hasJustBeenTried) return 4 * LOOK_AGAIN_MS;
  const save = (trial: Trial): void => tx.settings.put({ key: TRIAL_KEY, value: JSON.stringify(trial) });
  const trial = await currentTrial(tx);
  const other = trial && trial.sessionKey !== key && (await tx.sessions.get(trial.sessionKey))?.turn?.suspicion;
  if (other && other.onTrial) {
    suspicion.amongOthers = true;
    if (Math.abs(now - trial.since) < TRIAL_MS * 4 ** Math.floor(other.strikes)) {
      save({ ...trial, contested: true });
      return LOOK_AGAIN_MS;
    }
  }
  suspicion.onTrial = true;
  save({ sessionKey: key, since: now });
  return 0;
}
