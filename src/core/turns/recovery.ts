import { formatDuration } from '../../base/text/duration.js';
import type { Session, Turn } from '../../infra/store/records.js';

import { isGuilty } from './suspects.js';

const STALE_MS = 2 * 3_600_000;

export const MAY_HAVE_RUN =
  '[recovery] This call was cut off after it had started. It may have run in whole, in part or not at all, and it ' +
  'was not repeated. Verify its effect before you call it again.';

/** Why an interrupted turn is not resumed, if it is not. */
export function reasonToRetire({ child }: Session, turn: Turn, now: number): string | undefined {
  if (isGuilty(turn)) return `It was interrupted ${turn.resumes} times in a row and made no progress.`;
  const goneMs = now - turn.aliveAt;
  const isStale = child && goneMs > Math.max(STALE_MS, child.timeoutMs + 60_000);
  return isStale ? `It was interrupted, and last alive ${formatDuration(goneMs)} ago.` : undefined;
}

/** Tells the model what is known to have happened, so that it verifies and does not repeat. */
export function recoveryNote(cause: string, { changes, calls }: Turn): string {
  const unsure = Object.values(calls).filter((state) => state === 'started').length;
  return [
    `[recovery] ${cause}`,
    changes.length > 0 && `These calls had been started. Each one with a result above has had its effect:`,
    ...changes.map((change) => `- ${change}`),
    unsure > 0 && `${unsure} of them had no result, and may or may not have taken effect.`,
    changes.length > 0 && 'Do not repeat them blindly: verify what they did, and go on from there.',
  ]
    .filter(Boolean)
    .join('\n');
}
