import fc from 'fast-check';
import { expect, it } from 'vitest';
import { codeBlock, literal } from '../../../src/base/text/markdown.js';

it.each([
  ['**a** _b_ ~c~ `d` ||e||', '\\*\\*a\\*\\* \\_b\\_ \\~c\\~ \\`d\\` \\|\\|e\\|\\|'],
  ['<@1> <t:1:R> @everyone', '\\<@1> \\<t:1:R> @\u200beveryone'],
  ['[bank](https://example.com/a_b)', '\\[bank\\](https://example.com/a_b)'],
  ['# a\n> b\n - c\n-# d\n1. e', '\\# a\n\\> b\n \\- c\n\\-# d\n1\\. e'],
  ['#3 is a well-made run, 2 > 1.', '#3 is a well-made run, 2 > 1.'],
])('shows %j as it is written', (text, escaped) => {
  expect(literal(text)).toBe(escaped);
});

it('leaves no mark unescaped, and loses nothing', () => {
  const marks = fc.string({ unit: fc.constantFrom(...'\\*_~`|<>[]#-1. \na'.split('')), size: 'medium' });
  fc.assert(
    fc.property(marks, (text) => {
      expect(literal(text).replace(/\\./g, 'x')).not.toMatch(/[\\*_~`|<[\]]|^ *(>|#{1,3} |-#? |\d+\. )/m);
      expect(literal(text).replace(/\\(.)/g, '$1')).toBe(text);
    }),
    { seed: 7, numRuns: 300 },
  );
});

it('makes a block that neither its text nor its language can end', () => {
  expect(codeBlock('ls\n', 'sh')).toBe('```sh\nls\n```');
  const backticks = fc.string({ unit: fc.constantFrom('`', '```', '\n', 'a') });
  fc.assert(
    fc.property(backticks, backticks, (text, language) => {
      expect(codeBlock(text, language).match(/`{3,}/g)).toEqual(['```', '```']);
      expect(codeBlock(text, language).replaceAll('\u200b', '')).toContain(text);
    }),
    { seed: 7 },
  );
});
