import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { configSchema } from '../../../src/infra/config/schema.js';
import { findProgram } from '../../../src/infra/workspace/processes.js';
import { search } from '../../../src/tools/files/search.js';
import { fileTools } from '../../../src/tools/files/toolset.js';
import { keepSwapping, scratchFolder } from '../../infra/workspace/support.js';
import { callTool, lacking, toolContext, toolNamed } from './support.js';

async function setUp(files: Record<string, string | Uint8Array>, env = process.env, toolOutputChars = 40_000) {
  const context = toolContext();
  const { workspace } = context;
  const tools = fileTools({ env, limits: configSchema.parse({ limits: { toolOutputChars } }).limits });
  for (const [path, data] of Object.entries(files)) await workspace.write(path, data);
  const call = (name: string, args: object) => callTool(tools, context, name, args);
  const content = (path: string) => fs.readFileSync(join(workspace.root, path), 'utf8');
  return { call, content, context, tools, workspace, root: await workspace.realRoot() };
}

describe('read', () => {
  test('pages by lines, and says how to go on', async () => {
    const { call } = await setUp({ a: 'one\ntwo\nthree' });
    expect(await call('read', { path: 'a', offset: 2, limit: 1 })).toBe('two\n[Lines 2-2. Go on with offset 3.]');
    expect(await call('read', { path: 'a', offset: 3, limit: 1 })).toBe('three');
    await expect(call('read', { path: 'a', offset: 9 })).rejects.toThrow('ends at line 3');
    await expect(call('read', { path: 'b' })).rejects.toThrow('does not exist');
  });

  test('following the notes gives the whole of any text', async () => {
    const { call, workspace } = await setUp({}, {}, 400);
    const piece = fc.constantFrom('\n', '\r\n', 'word ', 'é'.repeat(33), '🧵'.repeat(41), 'x'.repeat(99));
    const property = fc.asyncProperty(fc.array(piece, { minLength: 1, maxLength: 12 }), async (pieces) => {
      await workspace.write('a', pieces.join(''));
      let text = '';
      for (let next: object | null = {}; next; ) {
        const page = await call('read', { path: 'a', ...next });
        const note = /(?:\[Lines|\n\[Line) .* offset (\d+)(?:, column (\d+))?\.\]$/.exec(page);
        text += page.slice(0, note?.index);
        next = note && { offset: Number(note[1]), column: Number(note[2] ?? 0) };
      }
      expect(text).toBe(pieces.join(''));
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test('gives an image as an image, and only names other binary files', async () => {
    const png = Buffer.from('89504e470d0a1a0a0000', 'hex');
    const { call, tools, context } = await setUp({ picture: png, 'fake.png': Buffer.alloc(9) });
    const output = await (await toolNamed(tools, 'read')).run({ path: 'picture' }, context);
    expect(output).toMatchObject({ images: [{ mediaType: 'image/png', data: png }] });
    expect(await call('read', { path: 'fake.png' })).toContain('binary file of 9 bytes');
  });
});

describe('write and edit', () => {
  test('an edit keeps CRLF and the byte order mark, and takes its text literally', async () => {
    const { call, content } = await setUp({ a: '\ufeffone\r\ntwo\r\nthree\r\n' });
    await call('edit', { path: 'a', oldText: 'one\ntwo', newText: '$&\n2\n' });
    expect(content('a')).toBe('\ufeff$&\r\n2\r\n\r\nthree\r\n');
  });

  test('an unclear edit changes nothing', async () => {
    const { call, content } = await setUp({ a: 'x x', latin: Buffer.from('caf\xe9', 'latin1') });
    await expect(call('edit', { path: 'a', oldText: 'x', newText: 'y' })).rejects.toThrow('occurs 2 times');
    await expect(call('edit', { path: 'a', oldText: 'z', newText: 'y' })).rejects.toThrow('is not in');
    await expect(call('edit', { path: 'latin', oldText: 'c', newText: 'k' })).rejects.toThrow('not UTF-8');
    await call('edit', { path: 'a', oldText: 'x', newText: '', all: true });
    expect(content('a')).toBe(' ');
  });

  test('edits at the same time all land', async () => {
    const { call, content } = await setUp({ a: 'x y z' });
    await Promise.all(
      ['x', 'y', 'z'].map((old) => call('edit', { path: 'a', oldText: old, newText: old.toUpperCase() })),
    );
    expect(content('a')).toBe('X Y Z');
  });

  test("git's hooks and settings can't be changed, under any name", async () => {
    const { call, root } = await setUp({ 'scripts/push': '' });
    execFileSync('sh', ['-c', 'git init -q; git config core.hooksPath .husky/_; mkdir -p .git/hooks'], { cwd: root });
    fs.symlinkSync('.git/hooks', join(root, 'alias'));
    fs.symlinkSync('../../scripts/push', join(root, '.git/hooks/pre-push'));
    for (const path of ['.git/hooks/x', '.GIT/config', 'sub/.git', 'alias/x', '.husky/pre-commit', 'scripts/push']) {
      await expect(call('write', { path, content: 'x' })).rejects.toThrow('git');
    }
    await expect(call('edit', { path: '.git/config', oldText: '[core]', newText: '' })).rejects.toThrow('git');
    expect(await call('write', { path: '.github/.gitignore', content: 'x' })).toContain('Wrote 1 bytes');
  });
});

test('glob lists files by name or path, inside the workspace only', async () => {
  const { call, root } = await setUp({ 'b.ts': '', 'src/a.ts': '', 'src/a.md': '', 'node_modules/c.ts': '' });
  fs.symlinkSync(import.meta.dirname, join(root, 'link'));
  expect(await call('glob', { pattern: '*.ts' })).toBe('b.ts\nsrc/a.ts');
  expect(await call('glob', { pattern: '/workspace/src/*.{md,txt}' })).toBe('src/a.md');
  expect(await call('glob', { pattern: 'node_modules/*' })).toBe('node_modules/c.ts');
  await expect(call('glob', { pattern: '../*' })).rejects.toThrow('outside the workspace');
});

const noRipgrep = lacking(!findProgram('rg', process.env) && 'ripgrep is not installed');

for (const [name, env] of Object.entries({ 'with ripgrep': process.env, 'without ripgrep': {} })) {
  describe.skipIf(env === process.env && noRipgrep)(`grep ${name}`, () => {
    test('finds lines, narrowed by path, glob and case', async () => {
      const files = { 'a.ts': '\ufeffx\r\nNeedle é\r\n', 'é:/b.md': '--needle', binary: 'needle\0' };
      const { call } = await setUp(files, env);
      expect(await call('grep', { pattern: 'needle', ignoreCase: true })).toBe('a.ts:2:Needle é\né:/b.md:1:--needle');
      expect(await call('grep', { pattern: 'é$', glob: '*.ts' })).toBe('a.ts:2:Needle é');
      expect(await call('grep', { pattern: '--n', path: 'é:/b.md' })).toBe('é:/b.md:1:--needle');
      expect(await call('grep', { pattern: 'needle', glob: '*.py' })).toBe('Nothing matches.');
      await expect(call('grep', { pattern: '(' })).rejects.toThrow('Mend the pattern');
      await expect(call('grep', { pattern: 'x', path: '..' })).rejects.toThrow('outside the workspace');
    });

    test('says what it cut', async () => {
      const { call } = await setUp({ long: `${'é'.repeat(5000)}x`, many: 'y\n'.repeat(100_000) }, env);
      expect(await call('grep', { pattern: 'x' })).toBe(`long:1:${'é'.repeat(150)} [line cut]`);
      expect(await call('grep', { pattern: 'y' })).toMatch(/many:200:y\n\[There are more/);
    });

    test('shows nothing from outside while a symlink is swapped in', async () => {
      const { call, root } = await setUp({ 'folder/note': 'word public' }, env);
      const outside = scratchFolder();
      fs.writeFileSync(join(outside, 'note'), 'word private');
      const stop = await keepSwapping(root, outside);
      let seen = '';
      for (let round = 0; round < 10; round++) seen += await call('grep', { pattern: 'word' });
      await stop();
      expect(seen).not.toContain('private');
    });
  });
}

test('a pattern that backtracks is stopped at the time limit', async () => {
  const { context } = await setUp({ a: `${'a'.repeat(80)}!` });
  expect(await search({ path: '.', pattern: '^(a+)+$' }, context, 1000, {}, 300)).toContain('Stopped after 0.3 s');
});
