import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { commands } from '../../../commands/index.js';

test('the manual has every command with its options, and no other', () => {
  const manual = readFileSync(new URL('../../../docs/commands.md', import.meta.url), 'utf8');
  const documented = [...manual.matchAll(/^\| `\/(.*?)` +\|/gm)].map(([, usage]) => usage);
  const real = commands
    .filter(({ hidden }) => !hidden)
    .map(({ name, options }) =>
      [name, ...Object.entries(options).map(([key, { required }]) => (required ? key : `[${key}]`))].join(' '),
    );
  expect(new Set(documented)).toEqual(new Set(real));
});
