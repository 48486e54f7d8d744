import { existsSync, mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkStore } from '../../../src/cli/maintenance/check.js';
import { tasks } from '../../../src/cli/tasks.js';
import { resolveConfig } from '../../../src/infra/config/load.js';
import type { ScriptedRequest } from '../../../src/stand-ins/model/server.js';
import { call, never, Scene } from '../../support/scene.js';
import { coreOf, heddle, obedient, output, refusePost } from './support.js';

test('a run is listed, cancelled and retried beside the running bot', async () => {
  const hung: ScriptedRequest[] = [];
  const scene = await Scene.open({
    config: { tools: { members: { alsoAllow: ['process'] } } },
    // A run that has used the shell may hold something, which cancelling must let go of.
    script(request) {
      if (request.messages.length === 1) return call('process', { id: 'none', action: 'kill' });
      if (hung.length > 0) return `Child heard: ${request.latest}`;
      hung.push(request);
      return never();
    },
  });
  await scene.command(scene.alice, 'subagents spawn', { task: 'hang', label: 'slow\u001b[2J' });
  await expect.poll(() => hung).toHaveLength(1);
  const released: string[] = [];
  coreOf(scene).store.listen((signal) => signal.kind === 'release' && released.push(signal.scope));

  const list = await output(scene, 'tasks', 'list');
  const id = /^ {2}(\w{8}) +running .* alice .*#1 slow/m.exec(list)?.[1] ?? list;
  expect(list).not.toContain('\u001b');
  expect(await output(scene, 'tasks', 'cancel', id)).toBe('Stopped 1 run.\n');

  await scene.sees('was stopped by an operator');
  await expect.poll(() => hung[0]?.aborted).toBe(true);
  await expect.poll(() => released).toEqual([expect.stringMatching(id)]);
  expect(JSON.parse(await output(scene, 'tasks', 'show', id, '--json'))).toMatchObject({ status: 'killed' });
  await output(scene, 'tasks', 'retry', id);
  await scene.sees(/Child heard:[^]*Continue from where/);
  await expect(tasks(coreOf(scene).config, 'retry', id)).rejects.toThrow('has gone on since');
});

test('a post that was given up is sent again, once', async () => {
  const scene = await Scene.open({ script: obedient() });
  refusePost(scene, 'Bot heard');
  scene.mention(scene.alice, 'hello');
  await scene.sees('I could not post');

  const { posts } = JSON.parse(await output(scene, 'tasks', 'list', '--json'));
  expect(posts).toMatchObject([{ reason: expect.stringContaining('Missing Permissions') }]);
  await output(scene, 'tasks', 'retry', posts[0].id);

  await scene.sees('Bot heard');
  await scene.settled();
  expect(scene.posts('Bot heard')).toHaveLength(1);
  expect(await coreOf(scene).store.outbox.failed()).toEqual([]);
});

test('bad input is refused, and no store is made where there is none', async () => {
  const scene = await Scene.open({ start: false });
  const config = resolveConfig(scene.config, scene.writeConfig(), {});
  await expect(tasks(config, 'list')).rejects.toThrow('There is no store in');
  expect(existsSync(scene.stateDir)).toBe(false);
  await scene.start();
  await scene.crash();
  expect((await heddle(scene, ['tasks', 'toString'])).err).toContain('Allowed choices are list, show');
  await expect(tasks(config, 'cancel')).rejects.toThrow('Give the id');
  await expect(tasks(config, 'cancel', '%')).rejects.toThrow('No run or post has the id "%"');
});

test('maintenance reports records that disagree, and mends them only when told to', async () => {
  const hung: ScriptedRequest[] = [];
  const scene = await Scene.open({ script: obedient(hung) });
  const core = coreOf(scene);
  const { store } = core;
  for (const label of ['gone', 'stuck', 'healthy']) {
    await scene.command(scene.alice, 'subagents spawn', { task: 'hang', label, thread: label !== 'stuck' });
  }
  await expect.poll(() => hung).toHaveLength(3);
  expect(await checkStore(core, { fix: false })).toMatchObject([{ ok: true }]);
  await store.transaction('everything', async (tx) => {
    const [[gone], [stuck]] = await Promise.all([1, 2].map((n) => tx.sessions.numbered(scene.general.id, n)));
    tx.sessions.delete(gone.key);
    stuck.state = 'idle';
    stuck.turn = undefined;
  });
  const [old, fresh] = ['old', 'fresh'].map((name) => join(scene.stateDir, 'outgoing', name));
  mkdirSync(join(scene.stateDir, 'outgoing'));
  for (const file of [old, fresh]) writeFileSync(file, '');
  utimesSync(old, 1, 1);

  const problems = async () =>
    (await checkStore(core, { fix: false })).filter(({ ok }) => !ok).map(({ text }) => text.split(':')[0]);
  const found = ['1 stale run', '1 run without a session', '1 binding without a session', '1 orphaned outgoing file'];
  expect(await problems()).toEqual(found);
  expect(await problems()).toEqual(found);
  expect(await output(scene, 'tasks', 'maintenance', '--apply')).toContain('Mended 1 stale run');

  await scene.sees('#2 stuck** was lost');
  expect([existsSync(old), existsSync(fresh)]).toEqual([false, true]);
  expect(await store.runs.live()).toHaveLength(1);
  expect(await problems()).toEqual(['1 tombstone']);
  await checkStore(core, { fix: true });
  expect(await problems()).toEqual([]);
});
