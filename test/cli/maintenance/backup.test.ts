import { readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { backup } from '../../../src/cli/backup.js';
import { resolveConfig } from '../../../src/infra/config/load.js';
import { gate, isChild, Scene } from '../../support/scene.js';
import { coreOf, filesHolding, obedient, output, use } from './support.js';

test('a backup of a busy bot restores its memory, and repeats nothing that happened since', async () => {
  const work = gate();
  const script = obedient();
  const scene = await Scene.open({
    sqlite: true,
    script: (request) => (isChild(request) && request.latest.includes('slow') ? work.opened : script(request)),
  });
  const { discord, alice, general, folder } = scene;
  await use(scene, alice, 'write', { path: 'a.txt', content: 'in the workspace' });
  await scene.command(alice, 'subagents spawn', { task: 'remember the number 7', thread: true });
  const thread = await scene.thread();
  await scene.sees('Child heard', thread);
  await use(scene, alice, 'sessions_spawn', { task: 'slow' });
  const outage = discord.inject('POST /channels/:id/messages', { status: 503, channel: thread });
  discord.say(alice, thread, 'in flight');
  await outage.reached();

  await output(scene, 'backup', 'b.tar.gz');
  expect(statSync(join(folder, 'b.tar.gz')).mode & 0o777).toBe(0o600);
  outage.clear();
  work.open('the slow result');
  await Promise.all([scene.sees('in flight', thread), scene.sees('Bot heard')]);
  scene.mention(alice, 'after the backup');
  await scene.sees('after the backup');
  await scene.settled();
  await scene.crash();
  const requests = scene.model.requests.length;
  const stateDir = join(folder, 'restored');
  scene.options.config = { stateDir };
  expect(await output(scene, 'backup', 'b.tar.gz', '--restore')).toContain('1 run and 1 post were under way');
  await scene.start();

  await scene.sees(/#2 slow\*\* was lost. The bot was restored/);
  discord.say(alice, thread, 'which number?');
  await scene.sees('which number?', thread);
  await scene.settled();
  expect(JSON.stringify(scene.model.requests.at(-1)?.body)).toContain('remember the number 7');
  expect(scene.model.requests).toHaveLength(requests + 1);
  expect([scene.posts('after the backup').length, scene.posts('in flight', thread).length]).toEqual([1, 1]);
  expect(await coreOf(scene).store.outbox.failed()).toHaveLength(1);
  expect(readFileSync(join(stateDir, 'workspaces', general.id, 'a.txt'), 'utf8')).toBe('in the workspace');
  expect(filesHolding(join(stateDir, 'transcripts'), 'in the workspace')).not.toEqual([]);
  expect(statSync(join(stateDir, 'heddle.db')).mode & 0o777).toBe(0o600);
});

test('neither a backup nor a restore replaces anything', async () => {
  const scene = await Scene.open({ sqlite: true });
  const { folder, stateDir } = scene;
  const config = resolveConfig(scene.config, scene.writeConfig(), {});
  const file = join(folder, 'taken');
  writeFileSync(file, 'mine');

  await expect(backup(config, file)).rejects.toThrow('a backup replaces nothing');
  await expect(backup(config, join(stateDir, 'b'))).rejects.toThrow('belongs outside');
  await expect(backup({ ...config, database: 'postgres://db/heddle' }, 'b')).rejects.toThrow('pg_dump');
  await expect(backup(config, file, { restore: true })).rejects.toThrow('Another Heddle is running');
  await scene.crash();
  await expect(backup(config, file, { restore: true })).rejects.toThrow('is not empty');
  renameSync(stateDir, join(folder, 'aside'));
  await expect(backup(config, file, { restore: true })).rejects.toThrow(/Could not restore.*gzip/);
  expect(readdirSync(stateDir)).toEqual(['lock']);
  expect(readFileSync(file, 'utf8')).toBe('mine');
});
