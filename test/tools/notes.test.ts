import { expect, test } from 'vitest';
import { Scene } from '../support/scene.js';
import { obedient, order, use } from './bot.js';

test("memory is shared with a conversation's children, outlasts /new and a restart, and stays there", async () => {
  const scene = await Scene.open({ script: obedient });
  const { alice, bob, discord } = scene;
  await use(scene, alice, 'memory_write', { name: 'colour', text: 'teal' });
  await scene.command(alice, 'subagents spawn', { task: order('memory_write', { name: '__proto__', text: 'round' }) });
  await scene.sees(/#1[^]*Saved/);
  await scene.command(alice, 'new');
  await scene.restart();

  expect(await use(scene, bob, 'memory_read')).toBe('## colour\nteal\n## __proto__\nround');
  for (const channel of [discord.addChannel(scene.guild, 'other'), discord.dm(alice)])
    expect(await use(scene, alice, 'memory_read', {}, { channel })).toBe('Memory is empty.');
});

test('a note that does not fit is refused, and fits once another is deleted', async () => {
  const text = 'x'.repeat(9000);
  const scene = await Scene.open({
    script: (request) => obedient({ ...request, latest: request.latest.replace('LONG', text) }),
  });
  const write = (args: object) => use(scene, scene.alice, 'memory_write', args);
  expect(await write({ name: 'a', text: 'LONG' })).toBe('Saved.');
  expect(await write({ name: 'b', text: 'LONG' })).toMatch(/Not saved.*2011 over/);
  expect(await write({ name: 'a' })).toBe('Deleted.');
  expect(await write({ name: 'b', text: 'LONG' })).toBe('Saved.');
});

test('todos belong to one session, and /new clears them', async () => {
  const scene = await Scene.open({ script: obedient });
  const { alice } = scene;
  await use(scene, alice, 'todo_write', { items: ['[x] pack', 'leave'] });
  await scene.command(alice, 'subagents spawn', { task: order('todo_read') });
  await scene.sees('The todo list is empty.');
  expect(await use(scene, alice, 'todo_read')).toBe('- [x] pack\n- leave');
  await scene.command(alice, 'new');
  expect(await use(scene, alice, 'todo_read')).toBe('The todo list is empty.');
});
