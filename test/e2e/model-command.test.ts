import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { allText } from '../support/play.js';
import { Scene } from '../support/scene.js';
import { converse, echo, slash, spawnInThread, typed } from '../support/talk.js';

async function open() {
  const config = { agents: { list: [{ id: 'other', model: 'mock/b' }] } };
  const scene = await Scene.open({ script: echo, config });
  return { scene, last: () => scene.model.requests.at(-1)! };
}

test("/model changes a sub-agent's model for its owner, keeps its transcript, and shows on its card", async () => {
  const { scene, last } = await open();
  const { alice, bob, mod, owner } = scene;
  const thread = await spawnInThread(scene, 'first words');
  await scene.sees('echo: first words', thread);

  expect(await slash(scene, bob, 'model', {}, thread)).toContain('uses `mock/a`');
  expect(await slash(scene, bob, 'model', { name: 'mock/b' }, thread)).toContain(`Only <@${alice.id}>`);
  expect(await slash(scene, alice, 'model', { name: 'mock/c' }, thread)).toContain('not one that the config names');
  expect(await slash(scene, mod, 'model', { name: 'mock/c' }, thread)).toContain('not one that the config names');
  expect(await typed(scene, alice, '/model B High', thread)).toContain('now uses `mock/b`, with thinking **high**');
  await converse(scene, alice, thread, 'again');
  expect(last().model).toBe('b');
  expect(allText(last())).toContain('first words');
  await expect.poll(() => scene.posts().map(textOf).join()).toContain('mock/b');

  expect(await slash(scene, owner, 'model', { name: 'mock/c' }, thread)).toContain('`mock/c`, with thinking **high**');
  expect(await slash(scene, alice, 'model', { name: 'default' }, thread)).toContain('now uses `mock/a`.');
  expect(await slash(scene, alice, 'model')).toContain('This conversation uses `mock/a`.');
});

test("a conversation's model is for moderators to change, lasts, and is inherited", async () => {
  const { scene, last } = await open();
  const { discord, alice, mod } = scene;
  expect(await slash(scene, alice, 'model', { name: 'mock/b' })).toContain('Only a moderator or an operator');
  await slash(scene, mod, 'model', { name: 'mock/b' });
  await slash(scene, mod, 'model', { thinking: 'low' });
  await slash(scene, mod, 'new');
  await scene.restart();
  await typed(scene, alice, 'hello');
  expect(last().model).toBe('b');
  await slash(scene, alice, 'subagents spawn', { task: 'child' });
  await scene.sees('echo: child');
  expect(last().model).toBe('b');
  expect(await slash(scene, alice, 'subagents info', { target: '1' })).toContain('`mock/b`, thinking low');

  await typed(scene, alice, 'hello', discord.dm(alice));
  expect(last().model).toBe('a');
  expect(await typed(scene, alice, '/model b', discord.dm(alice))).toContain('now uses `mock/b`');
  await slash(scene, mod, 'model', { name: 'default' });
  await typed(scene, alice, 'once more');
  expect(last().model).toBe('a');
});
