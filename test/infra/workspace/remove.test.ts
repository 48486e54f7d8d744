import { chmodSync, existsSync, mkdirSync, mkdtempSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { remove } from '../../../src/infra/workspace/remove.js';

const NOBODY = 65_534;

test('a workspace with a read-only folder is erased, and what it links to stays as it is', async () => {
  // No mode stops root.
  if (process.geteuid?.() === 0) {
    process.seteuid?.(NOBODY);
    onTestFinished(() => process.seteuid?.(0));
  }
  const folder = mkdtempSync(join(tmpdir(), 'heddle-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [workspace, cache, outside] = [join(folder, 'work'), join(folder, 'work', 'cache'), join(folder, 'outside')];
  mkdirSync(cache, { recursive: true });
  writeFileSync(outside, '', { mode: 0o400 });
  symlinkSync(outside, join(cache, 'link'));
  chmodSync(cache, 0o555);

  await remove(workspace);

  expect(existsSync(workspace)).toBe(false);
  expect(statSync(outside).mode & 0o777).toBe(0o400);
});
