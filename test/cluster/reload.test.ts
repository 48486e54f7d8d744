import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gate, Scene } from '../support/scene.js';
import { echo, lastWords, slash, typed } from '../support/talk.js';
import { configOf, GATEWAY, launch, startPart } from './support.js';

const withModel = (model: string) => ({ agents: { defaults: { model } } });

test('/reload reaches every process, or none if one of them has a bad config', { timeout: 60_000 }, async () => {
  const held = gate();
  const scene = await Scene.open({
    start: false,
    script: (request) => (lastWords(request) === 'slow' ? held.opened : echo(request)),
  });
  const { alice, owner, stranger } = scene;
  await launch(scene, 'gateway', ['gateway']);
  await launch(scene, 'worker', ['worker']);
  const write = (name: string, settings: object) =>
    writeFileSync(join(scene.folder, `${name}.json5`), JSON.stringify({ ...scene.config, ...settings }));
  await slash(scene, alice, 'subagents spawn', { task: 'slow' });
  await expect.poll(() => scene.model.requests.length).toBe(1);

  write('gateway', { operators: [stranger.id] });
  write('worker', { operators: 'nobody' });
  expect(await slash(scene, owner, 'reload')).toMatch(/Nothing was changed.\nOn .*worker\.json5: operators/);
  expect(await slash(scene, stranger, 'usage')).toContain("haven't been let in");

  write('worker', { operators: [stranger.id], ...withModel('mock/b') });
  expect(await slash(scene, owner, 'reload')).toMatch(/Reloaded in 2 processes[^]*operators.*agents\.defaults\.model/);
  expect(await typed(scene, stranger, 'hello')).toBe('echo: hello');
  expect(scene.model.requests.at(-1)?.model).toBe('b');
  held.open('slow is done');
  await scene.sees('slow is done');
});

test('a process that has missed a reload takes it up once it is connected again', async () => {
  const scene = await Scene.open({ app: GATEWAY });
  const readConfig = () => configOf(scene, withModel('mock/b'));
  const { core } = await startPart(scene, { roles: ['worker'], readConfig });
  await core.store.transaction('shared', (tx) => tx.settings.put({ key: 'reload', value: 'unheard' }));
  core.store.signal({ kind: 'resync' });
  await expect.poll(() => core.config.agentsById.get('main')?.model).toEqual(['mock/b']);
});
