import { expect, test } from 'vitest';
import { play, spawn, subagents, wait } from '../support/play.js';
import { call, gate, Scene } from '../support/scene.js';
import { echo, slash, spawnInThread } from '../support/talk.js';

const write = call('write', { path: 'a.txt', content: 'text' });

test("a channel's mode holds at once for a run there, even for a call that it is making", async () => {
  const reply = gate<typeof write>();
  const scene = await play({ child: [reply.opened, 'refused', write] });
  const thread = await spawnInThread(scene, 'child');
  await scene.request('child');
  await scene.slash(scene.bob, 'mode', { work: 'discuss' });
  reply.open(write);
  expect((await scene.request('child', 2)).latest).toContain('not allowed by discuss mode');

  await scene.sees('refused', thread);
  await scene.slash(scene.bob, 'mode', { work: 'build' });
  scene.discord.say(scene.alice, thread, 'again');
  expect((await scene.request('child', 4)).latest).toMatch(/a\.txt/);
});

test("a thread's mode holds for what is spawned there, and for the descendants of its run", async () => {
  const reply = gate<typeof write>();
  const scene = await play(
    { boss: [spawn('worker'), wait()], worker: [reply.opened], other: [write] },
    subagents({ maxSpawnDepth: 2 }),
  );
  await scene.slash(scene.alice, 'subagents spawn', { task: 'boss' });
  await scene.request('worker');
  await scene.slash(scene.alice, 'focus', { target: '1' });
  const thread = await scene.thread();
  await scene.slash(scene.alice, 'mode', { permission: 'ask' }, thread);
  reply.open(write);
  await scene.sees(/#2 worker.*needs approval/);
  await scene.slash(scene.alice, 'subagents spawn', { task: 'other' }, thread);
  await scene.sees(/#3 other.*needs approval/, thread);
});

test("neither /unfocus nor a thread's own mode escapes its channel's, which outlives a restart", async () => {
  const scene = await play({ main: [write] });
  const { alice, owner, general } = scene;
  const thread = await spawnInThread(scene, 'child');
  await scene.slash(alice, 'mode', { permission: 'ask' });
  await scene.slash(alice, 'unfocus', {}, thread);
  await scene.restart();
  expect(await scene.slash(owner, 'mode', { permission: 'auto' }, thread)).toContain('only there');
  expect(await scene.slash(alice, 'mode', {}, thread)).toBe(
    `Work mode: **build**, set by the config. Permission mode: **ask**, set by <@${alice.id}> in <#${general.id}>.`,
  );
  scene.mention(alice, 'go', thread);
  await scene.sees('needs approval', thread);
});

test("a run's thread takes modes from its owner and moderators, and only what took effect is logged", async () => {
  const scene = await Scene.open({ script: echo });
  const { alice, bob, mod, owner } = scene;
  const thread = await spawnInThread(scene, 'child');
  const set = (user: typeof alice, values: object) => slash(scene, user, 'mode', values, thread);
  expect(await set(bob, { work: 'discuss' })).toContain(`Only <@${alice.id}>, a moderator`);
  expect(await set(alice, { work: 'discuss' })).toContain('**discuss**');
  expect(await set(bob, {})).toContain(`set by <@${alice.id}>`);
  expect(await set(mod, { work: 'build', permission: 'ask' })).toMatch(/\*\*build.*\*\*ask/);
  expect(await set(alice, { work: 'plan', permission: 'auto' })).toContain('only a moderator or an operator');
  expect(await set(owner, { work: 'plan' })).toContain('**plan**');
  expect(await set(mod, { work: 'build' })).toContain('only an operator');
  const logged = scene.logs.filter(({ action }) => action === 'mode').map(({ by, value }) => [by, value]);
  expect(logged).toEqual([
    [alice.id, 'discuss'],
    [mod.id, 'build'],
    [mod.id, 'ask'],
    [owner.id, 'plan'],
  ]);
});

test('two people who set the same mode can each take theirs back', async () => {
  const scene = await Scene.open();
  for (const user of [scene.alice, scene.bob]) await slash(scene, user, 'mode', { work: 'plan' });
  expect(await slash(scene, scene.alice, 'mode', { work: 'build' })).toContain(`**plan**, set by <@${scene.bob.id}>`);
  expect(await slash(scene, scene.bob, 'mode', { work: 'build' })).toContain('**build**');
});

test("an ancestor's config binds a child, and an operator's lift is for one agent's session alone", async () => {
  const list = [{ id: 'main', workMode: 'plan' }, { id: 'free' }, { id: 'reader', workMode: 'discuss' }];
  const scene = await play({}, { agents: { list } });
  const toolsOf = async (task: string, agent: string) => {
    await scene.slash(scene.owner, 'subagents spawn', { task, agent });
    return (await scene.request(task)).tools;
  };
  expect(await toolsOf('first', 'free')).not.toContain('write');
  await scene.slash(scene.owner, 'mode', { work: 'build' });
  expect(await toolsOf('second', 'free')).toContain('write');
  expect(await toolsOf('third', 'reader')).not.toContain('write');
});
