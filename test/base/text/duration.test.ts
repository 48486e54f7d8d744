import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Refusal } from '../../../src/base/errors.js';
import { formatDuration, parseDuration } from '../../../src/base/text/duration.js';

it.each(
  Object.entries({
    '90s': 90,
    '30m': 1800,
    '1h30m': 5400,
    '1.5h': 5400,
    '2 hours': 7200,
    '7d': 604_800,
    ' 1 Hr 5 MINS ': 3900,
    '5M': 300,
    '1 week': 604_800,
    '2 secs': 2,
    Off: 0,
    '0': 0,
    '0m': 0,
  }),
)('reads %j as %d seconds', (text, seconds) => {
  expect(parseDuration(text)).toBe(seconds * 1000);
});

it.each(['', '10', '1h30', '-5m', 'abc 5m', '5m later', '1,5h', '5ms', '1e3s', '1:30', '2 months', '1s'.repeat(40)])(
  'refuses %j with examples',
  (text) => {
    expect(() => parseDuration(text)).toThrow(/is not a duration.*1h30m/);
  },
);

it.each(['0.0001s', '99999999d'])('refuses %s, giving the range', (text) => {
  expect(() => parseDuration(text)).toThrow('from 1s to 3650d');
});

it('writes durations that it reads back', () => {
  expect([-5, 400, 59_600, 312_000, 90_000_000].map(formatDuration)).toEqual(['0s', '0s', '1m', '5m12s', '1d1h']);
  fc.assert(
    fc.property(fc.nat(300_000_000), (seconds) => {
      expect(parseDuration(formatDuration(seconds * 1000))).toBe(seconds * 1000);
    }),
    { seed: 7 },
  );
});

it('answers any text with whole milliseconds or a refusal', () => {
  const unit = fc.constantFrom('1', '9', '0', '.', ' ', 'h', 'm', 's', 'day', '-', ',', 'e');
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 6 }), (text) => {
      try {
        const ms = parseDuration(text);
        return Number.isSafeInteger(ms) && (ms === 0 || ms >= 1000);
      } catch (error) {
        return error instanceof Refusal;
      }
    }),
    { seed: 7, numRuns: 2000 },
  );
});
