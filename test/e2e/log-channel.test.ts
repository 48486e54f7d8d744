import { expect, test } from 'vitest';
import { type Channel, textOf } from '../../src/stand-ins/discord/stand-in.js';
import { makeCheckout } from '../infra/git/support.js';
import { call, hasResults, Scene } from '../support/scene.js';
import { echo, guildConfig, lastWords, press, slash, spawnInThread, typed } from '../support/talk.js';

async function withLogChannel(more: object = {}) {
  const scene = await Scene.open({
    start: false,
    script(request) {
      if (hasResults(request)) return 'written';
      return lastWords(request) === 'save' ? call('write', { path: 'secret.txt', content: 'secret' }) : echo(request);
    },
  });
  const log = scene.discord.addChannel(scene.guild, 'log');
  scene.options.config = { ...guildConfig(scene, { logChannel: log.id }), ...more };
  await scene.start();
  return { scene, log, logged: () => scene.posts('', log).map(textOf) };
}

test('stops, approvals and blocks reach the log channel, with no words of the place where they happened', async () => {
  const { scene, log, logged } = await withLogChannel();
  const { discord, general, alice, bob, mod } = scene;
  const hidden: Channel = discord.addThread(general, 'secret plans', { private: true, members: [alice, mod] });
  await typed(scene, alice, 'hello', hidden);
  await slash(scene, alice, 'subagents spawn', { task: 'hold the secret', label: 'secret label' }, hidden);
  await slash(scene, mod, 'subagents kill', { target: '1' }, hidden);
  await slash(scene, alice, 'mode', { permission: 'ask' }, hidden);
  scene.mention(alice, 'save', hidden);
  await press(scene, alice, await scene.sees('secret.txt', hidden), 'Allow');
  await scene.sees('written', hidden);

  scene.mention(bob, 'hold on');
  await expect.poll(() => scene.model.requests.map(lastWords)).toContain('hold on');
  await slash(scene, mod, 'access deny', { user: bob });
  await slash(scene, mod, 'access deny', { user: bob, duration: 'off' });
  await slash(scene, alice, 'new', {}, discord.dm(alice));
  await scene.settled();

  expect(logged()).toEqual([
    `⏹️ <@${mod.id}> stopped #1 of <@${alice.id}> in <#${hidden.id}>.`,
    `✅ <@${alice.id}> allowed a call of \`write\` for <@${alice.id}> in <#${hidden.id}>.`,
    expect.stringContaining(`⛔ <@${mod.id}> blocked <@${bob.id}> until`),
    `⏹️ <@${mod.id}> stopped a turn of <@${bob.id}> in <#${general.id}>.`,
    `✅ <@${mod.id}> lifted the block on <@${bob.id}>.`,
  ]);
  expect(scene.posts('', log).flatMap(({ pinged }) => pinged)).toEqual([]);
});

test('a landing reaches it', async () => {
  const { scene, log } = await withLogChannel({ agents: { defaults: { workspace: makeCheckout().root } } });
  const { general, owner } = scene;
  const thread = await spawnInThread(scene, 'save', {}, general, owner);
  await scene.sees('written', thread);
  await slash(scene, owner, 'diff', {}, thread);
  await slash(scene, owner, 'land', {}, thread);
  const line = await scene.sees('📦', log);
  expect(textOf(line)).toBe(`📦 <@${owner.id}> landed the change of sub-agent #1 in <#${general.id}>.`);
});

test('a budget warning and a failed post reach it, and a log channel that is gone holds nothing up', async () => {
  const { scene, log, logged } = await withLogChannel({ budget: { guildDailyTokens: 10 } });
  const { discord, general, alice, owner } = scene;
  await typed(scene, alice, 'hello');
  await scene.sees('This server has used 100% of its daily budget', log);

  const muted = discord.addChannel(scene.guild, 'muted');
  discord.overwrite(muted, discord.everyone(scene.guild), { deny: ['SendMessages'] });
  scene.mention(owner, 'secret', muted);
  await scene.sees(`I could not post a message in <#${muted.id}>`, log);
  await scene.settled();
  expect(logged()).toHaveLength(2);
  expect(logged().join()).not.toContain('secret');

  discord.deleteChannel(log);
  expect(await slash(scene, owner, 'access pause', {}, general)).toContain('Paused');
  await scene.settled();
  expect(scene.logs.filter(({ action }) => action === 'failed post')).toHaveLength(2);
});
