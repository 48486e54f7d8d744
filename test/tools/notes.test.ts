import { expect, test } from 'vitest';
import { Scene } from '../support/scene.js';
import { obedient, order, use } from './bot.js';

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
