// When a schedule fires.

import { messageOf, Refusal } from '../../base/errors.js';
import { formatDuration, parseDuration } from '../../base/text/duration.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Timing } from '../../infra/store/schedule-table.js';

export type TimingWords = Partial<Record<'at' | 'every' | 'cron' | 'tz', string>>;

const SHORTEST_MS = 5 * 60_000;
/** More than two hours of the busiest pattern that is allowed. */
const CHECKED_FIRINGS = 30;
const ISO_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;

/** The next times of a cron pattern, or the one time that an ISO date names. */
async function timesAfter(now: number, pattern: string, timezone: string, count: number): Promise<number[]> {
  const { Cron } = await import('croner');
  try {
    return new Cron(pattern, { timezone, mode: '5-part' }).nextRuns(count, new Date(now)).map(Number);
  } catch (error) {
    throw new Refusal(
      `"${oneLine(pattern, 60)}" can't be read (${oneLine(messageOf(error), 200)}). ` +
        'Write cron like "0 9 * * 1-5", and at like 2030-01-31T09:00.',
    );
  }
}

function zoneNamed(timeZone: string): string {
  try {
    new Date().toLocaleString('en', { timeZone });
    return timeZone;
  } catch {
    throw new Refusal(`"${oneLine(timeZone, 60)}" is no time zone. Give an IANA name, such as Europe/Paris.`);
  }
}

function requireGap(ms: number): void {
  if (ms < SHORTEST_MS) throw new Refusal(`Firings must be at least ${formatDuration(SHORTEST_MS)} apart.`);
}

/** Refuses a timing that is unclear, never fires, or fires too often. */
export async function parseTiming(words: TimingWords, now: number): Promise<{ timing: Timing; firstAt: number }> {
  const [at = '', every, cron] = [words.at, words.every, words.cron].map((text) => text?.trim());
  if ([at, every, cron].filter(Boolean).length !== 1) throw new Refusal('Give exactly one of at, every and cron.');
  const timeZone = zoneNamed(words.tz ?? 'UTC');
  if (every) {
    const everyMs = parseDuration(every);
    requireGap(everyMs);
    return { timing: { kind: 'every', everyMs, from: now }, firstAt: now + everyMs };
  }
  if (cron) {
    const times = await timesAfter(now, cron, timeZone, CHECKED_FIRINGS);
    if (!times[0]) throw new Refusal(`"${oneLine(cron, 60)}" never comes. Check its day and month.`);
    requireGap(Math.min(...times.map((time, i) => (times[i + 1] ?? Infinity) - time)));
    return { timing: { kind: 'cron', pattern: oneLine(cron, 200), timeZone }, firstAt: times[0] };
  }
  const [firstAt = now] = ISO_TIME.test(at) ? await timesAfter(now, at, timeZone, 1) : [now + delayOf(at)];
  if (firstAt <= now) throw new Refusal(`That time has passed. It is now ${new Date(now).toISOString()}.`);
  return { timing: { kind: 'at', at: firstAt }, firstAt };
}

function delayOf(text: string): number {
  try {
    return parseDuration(text);
  } catch {
    throw new Refusal(`"${oneLine(text, 60)}" is no time. Write at like 2030-01-31T09:00, or a delay like 20m.`);
  }
}

/** The first firing after `now`, so that any number of missed ones count as one. */
export async function nextAfter(timing: Timing, now: number): Promise<number | undefined> {
  switch (timing.kind) {
    case 'at':
      return undefined;
    case 'every':
      return timing.from + (Math.floor((now - timing.from) / timing.everyMs) + 1) * timing.everyMs;
    case 'cron':
      return (await timesAfter(now, timing.pattern, timing.timeZone, 1))[0];
  }
}

export function describeTiming(timing: Timing): string {
  switch (timing.kind) {
    case 'at':
      return 'once';
    case 'every':
      return `every ${formatDuration(timing.everyMs)}`;
    case 'cron':
      return `${timing.pattern} (${timing.timeZone})`;
  }
}
