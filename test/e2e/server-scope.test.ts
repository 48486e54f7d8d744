import { expect, test } from 'vitest';
import { buttonsOf } from '../../src/stand-ins/discord/stand-in.js';
import { play } from '../support/play.js';
import { call, never } from '../support/scene.js';

type Played = Awaited<ReturnType<typeof play>>;
const offered = ({ discord, mod, general }: Played, { target, ...others }: Record<string, string>) =>
  discord.autocomplete(mod, general, 'subagents kill', { ...others, target }).choices();

test("this channel's ended #1 is never taken for another channel's #1", async () => {
  const scene = await play({ far: [never] });
  const { alice, mod } = scene;
  const other = scene.discord.addChannel(scene.guild, 'other');
  await scene.slash(alice, 'subagents spawn', { task: 'near' });
  await scene.slash(alice, 'subagents spawn', { task: 'far' }, other);
  await scene.reaches('near', 'success');
  await scene.reaches('far', 'running');
  const kill = (target: string) => scene.slash(mod, 'subagents kill', { target, scope: 'server' });

  const here = await offered(scene, { target: '' });
  expect(here.map(({ name }) => name)).toEqual(['#1 near (success)', 'all']);
  expect(await kill(here[0].value)).toContain('**#1 near** has already ended');
  expect(await kill('#1')).toContain('fits more than one run');
  expect(await offered(scene, { target: 'al' })).toEqual([]);
  expect((await scene.run('far')).status).toBe('running');

  const wide = await offered(scene, { target: '', scope: 'server' });
  expect(wide.map(({ name }) => name)).toEqual(['#1 far (running, elsewhere, for alice)', 'all']);
  expect(await kill(wide[0].value)).toBe(`⏹️ Stopped 1 run: **#1 far** in <#${other.id}>.`);
});

test('a run that was picked and has ended does not stand for the next run of its sub-agent', async () => {
  const scene = await play({ child: ['first', never] });
  await scene.slash(scene.alice, 'subagents spawn', { task: 'child' });
  await scene.sees('first');
  const [picked] = await offered(scene, { target: '' });
  await scene.slash(scene.bob, 'subagents send', { target: '1', message: 'more' });
  await scene.request('child', 2);
  expect(await scene.slash(scene.mod, 'subagents kill', { target: picked.value })).toContain('already ended');
});

test("a moderator's list and kill cover top-level turns, also one that waits for an answer", async () => {
  const scene = await play({ main: [call('ask_user', { question: 'Which?' }), never, never] });
  const { alice, bob, mod, general } = scene;
  const other = scene.discord.addChannel(scene.guild, 'other');
  scene.mention(alice, 'go', other);
  const question = await scene.sees('Which?', other);
  scene.mention(bob, 'go', other);
  await scene.request('main', 2);
  scene.mention(bob, 'go');
  await scene.request('main', 3);
  const list = () => scene.slash(mod, 'subagents list', { scope: 'server' });
  const kill = (target: string) => scene.slash(mod, 'subagents kill', { target, scope: 'server' });
  expect(await list()).toContain(`<@${alice.id}> · waiting · in <#${other.id}>`);
  expect(await list()).toContain(`<@${bob.id}> · running · in <#${general.id}>`);

  const [hers] = await offered(scene, { target: 'alice', scope: 'server' });
  expect(await kill(hers.value)).toBe(`⏹️ Stopped the turn of <@${alice.id}> in <#${other.id}>.`);
  await expect.poll(() => buttonsOf(question)).toEqual([]);
  expect(await kill('all')).toContain('2 turns');
  expect(await list()).toContain('No runs');
});
