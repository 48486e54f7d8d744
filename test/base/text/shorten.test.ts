import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compact, cutMiddle, oneLine, plural, shorten } from '../../../src/base/text/shorten.js';

it('shortens with an ellipsis, and only when it must', () => {
  expect(shorten('weave', 5)).toBe('weave');
  expect(shorten('weave it', 7)).toBe('weave…');
  expect(oneLine(' a\r\n\tb\u0007\u2028c ', 10)).toBe('a b c');
});

it('keeps both ends and counts what it cut', () => {
  const [head, count, tail] = cutMiddle(`START${'x'.repeat(992)}END`, 100).split(/\n\[… (\d+) characters cut …\]\n/);
  expect(head).toMatch(/^START/);
  expect(tail).toMatch(/END$/);
  expect(head.length + Number(count) + tail.length).toBe(1000);
});

it('never passes the limit or splits a surrogate pair', () => {
  const text = fc.string({ unit: fc.constantFrom('a', ' ', '😀'), maxLength: 120, size: 'max' });
  fc.assert(
    fc.property(text, fc.nat(80), fc.constantFrom(shorten, oneLine, cutMiddle), (input, max, cut) => {
      expect(cut(input, max).length).toBeLessThanOrEqual(max);
      expect(cut(input, max)).not.toMatch(/\p{Surrogate}/u);
    }),
    { seed: 7, numRuns: 500 },
  );
});

it('words counts', () => {
  expect([plural(0, 'run'), plural(1, 'run'), plural(2, 'child', 'children')]).toEqual([
    '0 runs',
    '1 run',
    '2 children',
  ]);
  expect([0, 999, 1000, 1234, 999_999, 2_500_000, 3e9].map(compact).join(' ')).toBe('0 999 1k 1.2k 1M 2.5M 3B');
});
