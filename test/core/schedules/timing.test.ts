import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nextAfter, parseTiming, type TimingWords } from '../../../src/core/schedules/timing.js';

const tz = 'America/New_York';

async function firings(words: TimingWords, from: string, count: number) {
  const { timing, firstAt } = await parseTiming(words, Date.parse(from));
  const times: string[] = [];
  for (let at: number | undefined = firstAt; at && times.length < count; at = await nextAfter(timing, at))
    times.push(new Date(at).toISOString().slice(5, 16));
  return times;
}

test('a daily time fires once on the days when the clocks change', async () => {
  expect(await firings({ cron: '30 2 * * *', tz }, '2027-03-13', 3)).toEqual([
    '03-13T07:30',
    '03-14T07:00',
    '03-15T06:30',
  ]);
  expect(await firings({ cron: '30 1 * * *', tz }, '2027-11-06', 3)).toEqual([
    '11-06T05:30',
    '11-07T05:30',
    '11-08T06:30',
  ]);
});

test.each([
  [{ at: '2027-07-01T09:00', tz }, '07-01T13:00'],
  [{ at: '2027-07-01T09:00+02:00', tz }, '07-01T07:00'],
  [{ at: '2027-07-01 09:00' }, '07-01T09:00'],
  [{ at: '20m' }, '01-01T00:20'],
])('%o fires once', async (words, time) => {
  expect(await firings(words, '2027-01-01', 2)).toEqual([time]);
});

test.each([
  [{}, 'exactly one'],
  [{ at: '1h', every: '1h' }, 'exactly one'],
  [{ at: 'tomorrow' }, 'is no time'],
  [{ at: '2020-01-01T00:00' }, 'has passed'],
  [{ at: '2030-02-30T00:00' }, "can't be read"],
  [{ every: '4m' }, 'at least 5m'],
  [{ every: 'off' }, 'at least 5m'],
  [{ cron: '0,1 9 * * *' }, 'at least 5m'],
  [{ cron: '* * * * * *' }, "can't be read"],
  [{ cron: '0 0 30 2 *' }, 'never comes'],
  [{ cron: '0 9 * * *', tz: 'Mars/Base' }, 'no time zone'],
])('%o is refused', async (words, reason) => {
  await expect(parseTiming(words, Date.parse('2027-01-01'))).rejects.toThrow(reason);
});

test('an interval keeps its beat, however late a firing is', async () => {
  const property = fc.asyncProperty(fc.integer({ min: 300_000, max: 1e9 }), fc.nat(), async (everyMs, lateMs) => {
    const waitMs = ((await nextAfter({ kind: 'every', everyMs, from: 7 }, 7 + lateMs)) ?? 0) - 7 - lateMs;
    expect([(lateMs + waitMs) % everyMs, waitMs > 0, waitMs <= everyMs]).toEqual([0, true, true]);
  });
  await fc.assert(property, { seed: 1 });
});
