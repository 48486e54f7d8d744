import fc from 'fast-check';
import { expect, test } from 'vitest';
import { literal } from '../../../src/base/text/markdown.js';
import { readable, readableAnswer, settledPart } from '../../../src/channels/terminal/text.js';
import { mention, timestamp } from '../../../src/core/delivery/markup.js';

const options = { seed: 7, numRuns: 300 };
const textOf = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 30 }).map((chosen) => chosen.join(''));
const bold = (words: string) => `«${words}»`;

test("Discord's own markup becomes words, and code is left alone", () => {
  const text = `-# **a\\_b** for ${mention('terminal')} ${timestamp(86_400_000, 'f')} \`a\\_b **c**\``;
  expect(readable(text, bold)).toBe(`«a_b» for you ${new Date(86_400_000).toLocaleString()} \`a\\_b **c**\``);
});

test("a model's backslashes stay, also under the title of a result", () => {
  const words = String.raw`^\d+\.\[a\-z\]$ C:\\temp`;
  expect(readableAnswer(words)).toBe(words);
  expect(readableAnswer(`✅ **#1 ${literal('a_b')}**\n${words}`)).toBe(`✅ **#1 a_b**\n${words}`);
});

test('literal text reads as it was written', () => {
  const texts = textOf('a', ' ', '\n', '*', '**', '_', '\\', '`', '<t:1:R>', '-# ', '1. ', '> ', '[', '|');
  fc.assert(
    fc.property(texts, (text) => {
      expect(readable(literal(text), bold)).toBe(text);
    }),
    options,
  );
});

test('no control character but tab and line feed gets through', () => {
  const texts = textOf('a', '`', '```\n', '\r', '\n', '\u001b[2J', '\u009b', '\u0007', '\b', '\u007f', '\u202e');
  fc.assert(
    fc.property(texts, (text) => {
      expect(readable(text)).toMatch(/^[\n -~\ufffd]*$/);
    }),
    options,
  );
});

test('what has been streamed is the start of what comes', () => {
  const texts = textOf('word', ' ', '\n', '**b**', '`c`', '\\_', '<t:1:f>', '\n-# small', '\n```js\n\\_\n```\n');
  const property = fc.property(texts, fc.nat(100), (text, cut) => {
    const shown = readableAnswer(settledPart(text.slice(0, cut)), bold);
    expect(readableAnswer(text, bold).slice(0, shown.length)).toBe(shown);
  });
  fc.assert(property, options);
});
