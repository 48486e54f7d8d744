import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { previewOf, splitMessage } from '../../../src/channels/discord/split.js';

const FAMILY = '👨‍👩‍👧‍👦';
const fenced = (body) => `\`\`\`js\n${body}\n\`\`\``;
const contentOf = (text) => text.replace(/```(?:js)?|[\s`]/g, '');

function expectSound(parts, limit) {
  for (const part of parts) {
    expect(part.length).toBeLessThanOrEqual(limit);
    expect(part.trim()).not.toBe('');
    expect((part.match(/```/g)?.length ?? 0) % 2).toBe(0);
    expect(part.replaceAll(FAMILY, '').replaceAll('🇳🇱', '')).not.toMatch(/[\ud800-\udfff\u200d]/);
  }
}

function expectSplitsWell(text, limit = 2000) {
  const parts = splitMessage(text, limit);
  expectSound(parts, limit);
  expect(parts.map(contentOf).join('')).toBe(contentOf(text));
  return parts;
}

const unit = fc.constantFrom('word', ' ', '\n', '\n\n', '. ', 'x'.repeat(70), FAMILY, '🇳🇱', ' `a b` ', '**a b**');
const prose = fc.string({ unit, maxLength: 30, size: 'max' });
const answer = fc.array(fc.oneof(prose, prose.map(fenced)), { maxLength: 6 }).map((blocks) => blocks.join('\n'));
const limits = fc.integer({ min: 80, max: 300 });
const seeded = { seed: 7, numRuns: 200 };

describe('splitMessage', () => {
  it('gives short text as it is, and nothing for blank text', () => {
    expect(splitMessage('a'.repeat(2000))).toEqual(['a'.repeat(2000)]);
    expect(splitMessage(' \n')).toEqual([]);
  });

  it('cuts at a paragraph before a line, and at a line before a space', () => {
    const start = 'a '.repeat(30);
    expect(splitMessage(`${start}\n\nb\n${start}`, 100)[0]).toBe(`${start}\n\n`);
    expect(splitMessage(`${start}\n${start}`, 100)[0]).toBe(`${start}\n`);
  });

  it.each([
    `\n${fenced('line\n'.repeat(10))}`,
    '`a b c d e f g h i j k l m n o p`',
    '[a b c d e f](https://example.com/a)',
  ])('moves %j to the next part whole', (piece) => {
    expect(splitMessage(`${'a '.repeat(38)}${piece}`, 100)[1]).toBe(piece.trim());
  });

  it('opens a long block again in its language, with its indentation', () => {
    const parts = expectSplitsWell(fenced('    indented();\n'.repeat(400)));
    expect(parts).toHaveLength(4);
    for (const part of parts) expect(part).toMatch(/^```js\n {4}indented/);
  });

  it('holds at every length around the limit', () => {
    for (let length = 1975; length <= 2015; length++) {
      expectSplitsWell(fenced('x'.repeat(length)));
      expectSplitsWell(fenced(`${'x'.repeat(length)}${FAMILY}${'y'.repeat(4000)}`));
      expectSplitsWell(`\`\`\`${'x'.repeat(length)}\nbody\n\`\`\``);
      expectSplitsWell(`\`\`\`${'x'.repeat(length)}\`\`\` and on`);
    }
  });

  it('keeps a block of exactly the limit whole', () => {
    expect(splitMessage(`${fenced('x'.repeat(1990))}\nafter`)[0]).toBe(fenced('x'.repeat(1990)));
  });

  it('closes a block that the model left open', () => {
    expect(expectSplitsWell(`\`\`\`js\n${'line\n'.repeat(500)}`).at(-1)).toMatch(/line\n```$/);
  });

  it('splits a megabyte', () => {
    const text = 'A sentence with `code`. '.repeat(44_000);
    expect(splitMessage(text).join('') === text).toBe(true);
  });

  it('loses no character and breaks no limit, fence or emoji', () => {
    fc.assert(
      fc.property(answer, limits, (text, limit) => {
        expectSplitsWell(text, limit);
      }),
      seeded,
    );
  });

  it('keeps to the limit and loses nothing in malformed Markdown', () => {
    const marks = fc.constantFrom(
      '`',
      '```',
      '`'.repeat(10),
      '~~~',
      '\n',
      '\r\n',
      ' ',
      '**',
      '||',
      '\\',
      '😀',
      'é é é é',
    );
    fc.assert(
      fc.property(fc.string({ unit: marks, maxLength: 200, size: 'max' }), limits, (text, limit) => {
        const parts = splitMessage(text, limit);
        expect(Math.max(previewOf(text, limit).length, ...parts.map((part) => part.length))).toBeLessThanOrEqual(limit);
        expect(parts.join('').replace(/[\s`~]/g, '')).toBe(text.replace(/[\s`~]/g, ''));
      }),
      seeded,
    );
  });
});

describe('previewOf', () => {
  it.each([
    ['```js\nlet a', '```js\nlet a\n```'],
    ['```js\nlet a\n``', '```js\nlet a\n```'],
    ['Run `npm te', 'Run `npm te`'],
    ['**Use `a**b', '**Use `a**b`**'],
    ['It is ||a ~~secr', 'It is ||a ~~secr~~||'],
    ['Next: **', 'Next: '],
    ['**Done**, and 2 ** 3 is `a || b`', '**Done**, and 2 ** 3 is `a || b`'],
  ])('shows %j as %j', (text, shown) => {
    expect(previewOf(text)).toBe(shown);
  });

  it('shows the start of a long answer, and that there is more', () => {
    expect(previewOf(`\`\`\`js\n${'line\n'.repeat(2000)}`)).toMatch(/^```js\n(line\n){300,}```\n…$/);
  });

  it('is one sound message wherever the answer has got to', () => {
    fc.assert(
      fc.property(answer, fc.nat(), limits, (text, at, limit) => {
        const pieces = text.match(new RegExp(`${FAMILY}|🇳🇱|[^]`, 'g')) ?? [];
        expectSound([previewOf(`So\n${pieces.slice(0, at % (pieces.length + 1)).join('')}`, limit)], limit);
      }),
      seeded,
    );
  });
});
