import parse from 'parse-duration';
import { Refusal } from '../errors.js';
import { literal } from './markdown.js';
import { oneLine } from './shorten.js';

const UNIT_SECONDS = { d: 86_400, h: 3600, m: 60, s: 1 };
const LONGEST_DAYS = 3650;
const LONGEST_TEXT = 60;
/** The library finds a duration in nearly anything ("10" is 10 ms to it), so the shape is checked first. */
const SHAPE = /^(?:(?:\d+(?:\.\d+)?|\.\d+)\s*(?:[smhdw]|(?:sec|second|min|minute|hr|hour|day|week)s?)\s*)+$/;

/** In milliseconds. "off" and "0" give 0. */
export function parseDuration(text: string): number {
  const words = text.trim().toLowerCase();
  if (words === 'off' || words === '0') return 0;
  const ms = words.length <= LONGEST_TEXT && SHAPE.test(words) ? parse(words) : null;
  const shown = `"${literal(oneLine(text, LONGEST_TEXT))}"`;
  if (ms === null) throw new Refusal(`${shown} is not a duration. Write it like 90s, 30m, 1h30m, 1.5h, 7d or off.`);
  if ((ms > 0 && ms < 1000) || ms > LONGEST_DAYS * UNIT_SECONDS.d * 1000) {
    throw new Refusal(`${shown} is out of range. Give a duration from 1s to ${LONGEST_DAYS}d, or off.`);
  }
  return Math.round(ms);
}

/** "5m12s", "1h30m", "7d": to the nearest second, in a form that `parseDuration` reads back. */
export function formatDuration(ms: number): string {
  let seconds = Math.max(0, Math.round(ms / 1000));
  let text = '';
  for (const [unit, size] of Object.entries(UNIT_SECONDS)) {
    if (seconds >= size) text += `${Math.floor(seconds / size)}${unit}`;
    seconds %= size;
  }
  return text || '0s';
}
