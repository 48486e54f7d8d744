// Copies of a repository, seen from the command line and from the bot's upkeep.
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { makeCheckout, sh } from '../infra/git/support.js';
import { hurry } from '../support/crash.js';
import { play, spawn } from '../support/play.js';
import { call } from '../support/scene.js';
import { DAY_MS, filesHolding, heddle, output } from './maintenance/support.js';

async function withFix(more: object = {}) {
  const { root } = makeCheckout();
  const lines = {
    main: [spawn('fix'), 'Asked.', 'Fixed.'],
    fix: [call('write', { path: 'b.txt', content: 'marzipan\n' })],
  };
  const defaults = { workspace: root, subagents: { archiveAfterMinutes: 0 } };
  const scene = await play(lines, { agents: { defaults }, ...more });
  const fix = async () => (await scene.slash(scene.alice, 'subagents spawn', { task: 'fix' }), scene.sees('fix done'));
  return Object.assign(scene, { root, fix });
}

test('the end of a task frees its copies, and names the branch that keeps the work', async () => {
  const scene = await withFix();
  const { code, out, err } = await heddle(scene, ['run', '--json', 'go']);
  expect([code, JSON.parse(out).branches]).toEqual([0, ['heddle/1-fix']]);
  expect(err).toMatch(/kept as the branch .?heddle\/1-fix/);
  expect(sh(scene.root, 'git status -s; git show heddle/1-fix:b.txt')).toBe('marzipan');
  expect(readdirSync(scene.stateDir, { recursive: true }).filter((path) => path.includes('b.txt'))).toEqual([]);
});

test('a backup holds a copy, and forgetting its owner erases it', async () => {
  const scene = await withFix();
  if (scene.database) return;
  await scene.fix();
  await scene.settled();
  await output(scene, 'backup', 'b.tar.gz');
  await scene.crash();
  const stateDir = join(scene.folder, 'restored');
  scene.options.config = { ...scene.config, stateDir };
  await output(scene, 'backup', 'b.tar.gz', '--restore');
  await scene.start();
  expect(textOf(await scene.command(scene.alice, 'diff'))).toContain('+marzipan');
  expect(await output(scene, 'forget', '--person', scene.alice.id, '--yes')).toContain('erases 1 unlanded change');
  expect(filesHolding(stateDir, 'marzipan')).toEqual([]);
  expect(readdirSync(join(stateDir, 'copies'))).toEqual([]);
});

test('housekeeping removes a copy whose sub-agent is gone, and no other', async () => {
  const scene = await withFix();
  await scene.fix();
  const folder = join(scene.stateDir, 'copies', scene.general.id);
  mkdirSync(join(folder, '2'));
  await hurry(scene, DAY_MS, () => !existsSync(join(folder, '2')));
  expect(readdirSync(folder)).toEqual(['1']);
});

test('retention keeps the work as a branch before it erases the sub-agent', async () => {
  const scene = await withFix({ retentionDays: 1 });
  await scene.fix();
  await hurry(scene, DAY_MS, () => !existsSync(join(scene.stateDir, 'copies', scene.general.id)));
  expect(sh(scene.root, 'git show heddle/1-fix:b.txt')).toBe('marzipan');
  expect(scene.posts('kept as the branch')).toHaveLength(1);
});
