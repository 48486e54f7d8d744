import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Refusal } from '../../../src/base/errors.js';
import { Workspace } from '../../../src/infra/workspace/workspace.js';
import { keepSwapping, scratchFolder } from './support.js';

function setUp(limitBytes?: number) {
  const base = scratchFolder();
  const [root, outside] = [join(base, 'work'), join(base, 'work-outside')];
  fs.mkdirSync(outside);
  fs.writeFileSync(join(outside, 'note'), 'private');
  return { base, root, outside, workspace: new Workspace(root, limitBytes) };
}

test('it is made on first use, and lists what was written', async () => {
  const { root, outside, workspace } = setUp();
  expect(fs.existsSync(root)).toBe(false);
  await workspace.write('out/deep/b.txt', 'héllo');
  await workspace.write('out/a.txt', '');
  await workspace.makeFolder('out/empty/too');
  fs.symlinkSync(outside, join(root, 'out/link'));
  expect(await workspace.files('out')).toEqual([
    { path: 'out/a.txt', bytes: 0 },
    { path: 'out/deep/b.txt', bytes: 6 },
  ]);
  expect(await workspace.files('missing')).toEqual([]);
  expect(String(await workspace.read('/workspace/out/deep/b.txt', 6))).toBe('héllo');
  expect(String(await workspace.read(join(root, 'out/a.txt'), 6))).toBe('');
  await expect(workspace.read('out/deep/b.txt', 5)).rejects.toThrow('the limit is 5');
});

test('paths that lead outside are refused, and symlinks that stay inside work', async () => {
  const { root, outside, workspace } = setUp();
  await workspace.write('real', 'one');
  fs.symlinkSync('real', join(root, 'alias'));
  fs.symlinkSync(outside, join(root, 'link'));
  fs.symlinkSync(join(outside, 'new'), join(root, 'dangling'));
  for (const path of [
    '../work-outside/note',
    join(outside, 'note'),
    'link/note',
    'link/a/b',
    'dangling',
    'a\0b',
    '.',
  ]) {
    await expect(workspace.read(path, 99)).rejects.toThrow(Refusal);
    await expect(workspace.write(path, 'x')).rejects.toThrow(Refusal);
  }
  await workspace.write('alias', 'two');
  expect(fs.readFileSync(join(root, 'real'), 'utf8')).toBe('two');
  expect(fs.readdirSync(outside)).toEqual(['note']);
});

test('no path writes outside, or fails without advice', async () => {
  const { base, root, outside, workspace } = setUp();
  await workspace.makeFolder('.');
  fs.symlinkSync(outside, join(root, 'link'));
  const parts = fc.array(fc.constantFrom('..', '.', '', 'a', 'link', 'work', 'work-outside', 'note'), { maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(parts, async (path) => {
      await workspace.write(`./${path.join('/')}`, 'x').catch((error) => expect(error).toBeInstanceOf(Refusal));
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(fs.readdirSync(base)).toEqual(['work', 'work-outside']);
  expect(await new Workspace(outside).files('.')).toEqual([{ path: 'note', bytes: 7 }]);
});

test('a symlink swapped in during a call leads nowhere', async () => {
  const { root, outside, workspace } = setUp();
  await workspace.write('folder/note', 'public');
  const stop = await keepSwapping(root, outside);
  const seen = new Set<string>();
  for (let round = 0; round < 200; round++) {
    seen.add(String(await workspace.read('swap/note', 99).catch(() => 'refused')));
    await workspace.write('swap/made/new', 'x').catch(() => {});
  }
  await stop();
  expect(seen).not.toContain('private');
  expect(fs.readdirSync(outside)).toEqual(['note']);
});

test('a FIFO is refused without waiting', async () => {
  const { root, workspace } = setUp();
  await workspace.makeFolder('.');
  execFileSync('mkfifo', [join(root, 'pipe')]);
  await expect(workspace.open('pipe')).rejects.toThrow('regular file');
  await expect(workspace.write('pipe', 'x')).rejects.toThrow('regular file');
  expect(await workspace.files('.')).toEqual([]);
});

test('a write keeps the mode, and leaves other hard links alone', async () => {
  const { root, outside, workspace } = setUp();
  await workspace.makeFolder('.');
  fs.chmodSync(join(outside, 'note'), 0o750);
  fs.linkSync(join(outside, 'note'), join(root, 'note'));
  await workspace.write('note', 'changed');
  expect(fs.statSync(join(root, 'note')).mode & 0o777).toBe(0o750);
  expect(fs.readFileSync(join(outside, 'note'), 'utf8')).toBe('private');
});

test('the size limit holds for writes at once, and freed space counts', async () => {
  const { root, workspace } = setUp(100);
  const results = await Promise.allSettled(['a', 'b', 'c'].map((name) => workspace.write(name, 'x'.repeat(40))));
  expect(results.map((result) => result.status)).toEqual(['fulfilled', 'fulfilled', 'rejected']);
  await expect(workspace.write('c', 'x'.repeat(40))).rejects.toThrow('limits.workspaceBytes');
  fs.rmSync(join(root, 'a'));
  await workspace.write('c', 'x'.repeat(60));
  expect(await workspace.measureBytes()).toBe(100);
});
