import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'heddle-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A long sleep that can be told from every other, in any process namespace. */
export function markedSleep() {
  const command = `sleep 60.${Math.floor(Math.random() * 1e9)}`;
  const count = () =>
    execFileSync('ps', ['-A', '-o', 'args='], { encoding: 'utf8' })
      .split('\n')
      .filter((line) => line.trim() === command).length;
  return { command, count };
}

/** Keeps exchanging the folder `root/swap` with a symlink to `outside`. Returns a function that stops it. */
export async function keepSwapping(root: string, outside: string) {
  const script = `
    const fs = require('fs');
    fs.symlinkSync(process.argv[1], 'link');
    console.log('ready');
    for (const until = Date.now() + 20000; Date.now() < until; ) {
      for (const name of ['folder', 'link']) {
        try { fs.renameSync(name, 'swap'); fs.renameSync('swap', name); }
        catch { try { fs.rmSync('swap', { recursive: true }); } catch {} }
      }
    }`;
  const child = spawn(process.execPath, ['-e', script, outside], { cwd: root });
  await once(child.stdout, 'data');
  return async () => {
    child.kill('SIGKILL');
    await once(child, 'exit');
  };
}
