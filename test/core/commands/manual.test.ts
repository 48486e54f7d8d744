import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { commands } from '../../../commands/index.js';

test('the manual has every command with its options, and no other', () => {
  const pages = ['commands', 'repositories'].map((name) => new URL(`../../../docs/${name}.md`, import.meta.url));
  const manual = pages.map((page) => readFileSync(page, 'utf8')).join('\n');
  const documented = [...manual.matchAll(/^\| `\/(.*?)` +\|/gm)].map(([, usage]) => usage);
  const real = commands
    .filter(({ hidden }) => !hidden)
    .map(({ name, options }) =>
      [name, ...Object.entries(options).map(([key, { required }]) => (required ? key : `[${key}]`))].join(' '),
    );
  expect(new Set(documented)).toEqual(new Set(real));
});
