import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readableTables } from '../../../src/channels/discord/tables.js';

const NARROW = '| Yarn | Metres |\n|:--|--:|\n| wool | 120 |\n| linen | |';

it('aligns a narrow table in a code block', () => {
  expect(readableTables(`Stock:\n${NARROW}\n\nThat is all.`)).toBe(
    'Stock:\n```\nYarn   Metres\n-----  ------\nwool   120\nlinen\n```\n\nThat is all.',
  );
});

it('lists the rows of a table that is wide or has formatting', () => {
  expect(
    readableTables(
      'Name | Use | Note\r\n--- | --- | ---\r\n`a|b` | this \\| that | \r\n**c** | [d](https://e.f) | g | h',
    ),
  ).toBe('**Name: `a|b`**\n- Use: this | that\n\nName: **c**\n- Use: [d](https://e.f)\n- Note: g\n- h');
  expect(readableTables(`|A|B|\n|-|-|\n|a|${'long '.repeat(9)}|`)).toMatch(/^\*\*A: a\*\*\n- B: long/);
});

it.each([`\`\`\`md\n${NARROW}\n\`\`\``, 'a | b\n---\nc | d', 'ls -l | wc\n||spoiler||', '| A | B |\n|---|---|'])(
  'leaves %j alone',
  (text) => {
    expect(readableTables(text)).toBe(text);
  },
);

it('keeps every cell', () => {
  const row = fc.array(fc.stringMatching(/^[a-z0-9]{1,14}$/), { minLength: 3, maxLength: 3 });
  fc.assert(
    fc.property(row, fc.array(row, { minLength: 1 }), (header, rows) => {
      const shown = readableTables(
        [header, ['-', '-', '-'], ...rows].map((cells) => `|${cells.join('|')}|`).join('\n'),
      );
      expect(shown).not.toContain('|');
      expect(shown.split(/\W+/)).toEqual(expect.arrayContaining([...header, ...rows.flat()]));
    }),
    { seed: 7 },
  );
});
