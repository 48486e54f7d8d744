// Bounds what a server channel carries over from earlier turns, so that nobody pays for all who came before. Touches no state.
import { cutMiddle } from '../../base/text/shorten.js';
import type { Entry, Session, Turn } from '../../infra/store/records.js';
import { newestThatFit, quotedRows } from '../sessions/history.js';
import { weightOf, weightOfAll } from './request.js';

/** Providers forget a prefix about this long after its last use. From then on a roll-over loses no cache. */
const CACHE_MS = 5 * 60_000;
/** For this long, somebody who goes on from their own last turn keeps the whole of it. */
const FOLLOW_UP_MS = 30 * 60_000;
/** Shares of the limit: what is worth dropping while the cache is cold, what stays whole, and what stays in short. */
const COLD_SHARE = 0.5;
const KEPT_SHARE = 0.2;
const DIGEST_SHARE = 0.1;
const DIGEST_LINE_CHARS = 300;

const HEADING = 'Older messages have left your view, and these are the last of them, cut short.';
const HOW_TO_READ = ' To read or search them all, call sessions_history with no target.';

interface Carried {
  session: Session;
  turn: Turn;
  entries: Entry[];
  /** `limits.carriedChars`. */
  limit: number;
  maxChars: number;
  now: number;
}

/** Where something new was said after the model had last been at work. No call is parted from its result there. */
function turnStarts(entries: Entry[]): number[] {
  const starts = [0];
  let hasWorked = false;
  for (const [i, entry] of entries.entries()) {
    if (entry.type === 'assistant' || (entry.type === 'input' && entry.from === 'fault')) hasWorked = true;
    else if (hasWorked && entry.type === 'input' && entry.from !== 'note' && entry.from !== 'context') {
      starts.push(i);
      hasWorked = false;
    }
  }
  return starts;
}

/** The index of the first entry that stays in view: 0 unless it is time to roll over. */
export function rollOverAt({ session, turn, entries, limit, maxChars, now }: Carried): number {
  // A turn that is set aside comes back to its request.
  if (session.child || session.origin.kind !== 'channel' || session.setAside || turn.steps > 0) return 0;
  // So does one that a sub-agent's result has started.
  if (turn.round) return 0;
  if (limit === 0 || weightOfAll(entries, maxChars) <= limit * COLD_SHARE) return 0;
  const last = entries.findLast(({ type }) => type === 'assistant');
  const idleMs = now - (last?.at ?? 0);
  const starts = turnStarts(entries);

  const isFollowUp = last?.personId === turn.requester.id && idleMs < FOLLOW_UP_MS;
  const end = starts.at(isFollowUp ? -2 : -1) ?? 0;

  const earlier = entries.slice(0, end);
  // The latest notes would only be told again.
  const retold = earlier.map((entry) =>
    entry.type === 'input' && entry.from === 'context' ? weightOf(entry, maxChars) : 0,
  );
  const carried = weightOfAll(earlier, maxChars) - Math.max(0, ...retold);
  if (carried <= limit * (idleMs > CACHE_MS ? COLD_SHARE : 1)) return 0;
  return starts.find((start) => weightOfAll(entries.slice(start, end), maxChars) <= limit * KEPT_SHARE) ?? end;
}

/** The index at which the turn that was under way at this time starts. */
export const startOfTurnAt = (entries: Entry[], at: number): number =>
  turnStarts(entries).findLast((start) => (entries[start] as Entry).at <= at) ?? 0;

/** What stands in for the entries that leave. It costs no model call, so nobody waits for it. */
export function digestOfDropped(dropped: Entry[], limit: number, secrets: readonly string[], canRead: boolean): string {
  const said = dropped.filter(({ type }) => type !== 'summary');
  const lines = quotedRows(said, secrets, false).map(
    ({ role, text }) => `${role}: ${cutMiddle(text, DIGEST_LINE_CHARS)}`,
  );
  return [HEADING + (canRead ? HOW_TO_READ : ''), ...newestThatFit(lines, limit * DIGEST_SHARE)].join('\n');
}
