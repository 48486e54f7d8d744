import { expect, test } from 'vitest';
import { Scene } from '../support/scene.js';
import { converse, echo, guildConfig, HOUR, press, slash, spawnInThread, suggestions, typed } from '../support/talk.js';

const NOT_LET_IN = "haven't been let in";

test('with no configuration only operators are served, and an outsider gets one hint an hour', async () => {
  const scene = await Scene.open({
    script: echo,
    config: { channels: { discord: { guilds: undefined, allowFrom: [] } } },
  });
  const { alice, bob, owner, discord } = scene;

  expect(await typed(scene, alice, 'one')).toContain(NOT_LET_IN);
  scene.mention(alice, 'two');
  scene.mention(alice, '/agents');
  expect(await typed(scene, owner, 'three')).toBe('echo: three');
  expect(scene.posts(NOT_LET_IN)).toHaveLength(1);
  expect(await typed(scene, bob, 'hello', discord.dm(bob))).toContain('allowFrom');
  scene.clock.advance(HOUR);
  expect(await typed(scene, alice, 'four')).toContain(NOT_LET_IN);

  expect(scene.model.requests).toHaveLength(1);
  expect(scene.posts().flatMap(({ pinged }) => pinged)).toEqual([]);
});

test('roles and channels narrow a server, a thread follows its channel, and a role can make moderators', async () => {
  const scene = await Scene.open({ script: echo, start: false });
  const { discord, guild, general, alice, bob, stranger } = scene;
  const [team, wardens] = [discord.addRole(guild, 'Team'), discord.addRole(guild, 'Wardens')];
  const other = discord.addChannel(guild, 'other');
  discord.addMember(guild, alice, [team]);
  discord.addMember(guild, stranger, [wardens]);
  const settings = { users: undefined, roles: [team.id], channels: [general.id], moderatorRoles: [wardens.id] };
  scene.options.config = guildConfig(scene, settings);
  await scene.start();

  expect(await typed(scene, alice, 'hi', discord.addThread(general, 'a'))).toBe('echo: hi');
  expect(await slash(scene, alice, 'agents', {}, discord.addThread(other, 'b'))).toContain(NOT_LET_IN);
  expect(await slash(scene, bob, 'agents')).toContain(NOT_LET_IN);
  await slash(scene, alice, 'subagents spawn', { task: 'hold' });
  expect(await slash(scene, stranger, 'subagents spawn', { task: 'x' })).toContain(NOT_LET_IN);
  expect(await slash(scene, stranger, 'subagents kill', { target: '1' })).toContain('Stopped 1 run');

  // History does not say what roles an author has.
  await scene.settled();
  await typed(scene, alice, 'before');
  await scene.settled();
  await scene.restart(() => [scene.mention(bob, 'missed too'), scene.mention(alice, 'missed')]);
  await scene.sees('echo: missed');
  expect(scene.posts('missed too')).toEqual([]);

  await scene.settled();
  discord.addMember(guild, alice, []);
  expect(await typed(scene, alice, 'and now')).toContain(NOT_LET_IN);
});

test('one check guards messages, commands, buttons, forms and autocomplete, in a channel and in its thread', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, general, alice, stranger, mod } = scene;
  const thread = await spawnInThread(scene, 'hold the secret');
  const card = await scene.sees('Running');
  await scene.model.waitFor();

  for (const channel of [general, thread]) {
    scene.mention(stranger, 'hello', channel);
    const refusal = await scene.command(stranger, 'subagents list', {}, channel);
    expect(refusal).toMatchObject({ ephemeral: true, content: expect.stringContaining(NOT_LET_IN) });
    expect(await suggestions(scene, stranger, 'subagents kill', { target: '' }, channel)).toEqual([]);
    expect(await suggestions(scene, alice, 'focus', { target: 'sec' }, channel)).toEqual([
      '#1 hold the secret (running)',
    ]);
  }
  for (const label of ['Stop', 'Steer', 'Log']) expect(await press(scene, stranger, card, label)).toContain(NOT_LET_IN);

  const form = discord.click(alice, card, 'Steer');
  await form.modal();
  await slash(scene, mod, 'access deny', { user: alice });
  expect((await discord.submit(form, 'go on').reply()).content).toContain('blocked you');
  expect(scene.model.requests).toHaveLength(1);
});

test('a long list of rules says that it is cut, finds a person all the same, and sheds those that have ended', async () => {
  const scene = await Scene.open({ script: echo });
  const { guild, mod, stranger, clock } = scene;
  const { store } = scene.app!.core;
  await slash(scene, mod, 'access deny', { user: stranger, duration: '7d' });
  const rule = { guildId: guild.id, effect: 'deny', by: mod.id, until: clock.now() + HOUR } as const;
  await store.transaction('shared', (tx) => {
    for (let i = 0; i < 300; i++) tx.access.put({ ...rule, subject: { kind: 'person', id: `0${i}` } });
  });
  expect(await slash(scene, mod, 'access list')).toContain('There may be more');
  expect(await slash(scene, mod, 'access list', { user: stranger })).toContain(`⛔ <@${stranger.id}>`);
  clock.advance(25 * HOUR);
  await expect.poll(() => store.access.onServer(guild.id, 2)).toHaveLength(1);
  expect(await slash(scene, mod, 'access list')).toContain(`⛔ <@${stranger.id}>`);
});

test('/access lets in, blocks for a time and pauses, and each change is logged with its author', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, guild, owner, alice, mod, stranger } = scene;
  const manager = discord.addMember(guild, 'manager', [discord.addRole(guild, 'Managers', ['ManageGuild'])]);

  await slash(scene, owner, 'access allow', { user: stranger });
  expect(await typed(scene, stranger, 'in')).toBe('echo: in');
  await slash(scene, stranger, 'subagents spawn', { task: 'hold' });
  expect(await slash(scene, mod, 'access deny', { user: stranger, duration: '2h' })).toContain('Stopped 1 run');
  expect(await slash(scene, stranger, 'agents')).toContain('blocked you');
  expect(await slash(scene, mod, 'access list')).toContain(`⛔ <@${stranger.id}>, by <@${mod.id}>`);
  expect(await slash(scene, mod, 'access deny', { user: owner })).toContain("operator can't be blocked");
  scene.clock.advance(2 * HOUR);
  expect(await slash(scene, stranger, 'agents')).toContain('Active runs');
  await slash(scene, owner, 'access allow', { user: stranger, duration: 'off' });
  expect(await slash(scene, stranger, 'agents')).toContain(NOT_LET_IN);

  await slash(scene, manager, 'access pause');
  expect(await slash(scene, alice, 'agents')).toContain('paused');
  expect(await typed(scene, owner, 'still')).toBe('echo: still');
  await slash(scene, manager, 'access resume');
  expect(await slash(scene, alice, 'agents')).toContain('Active runs');
  expect(await slash(scene, manager, 'new')).toContain(NOT_LET_IN);

  const audit = scene.logs.filter(({ msg }) => msg === 'audit');
  for (const entry of [
    { action: 'access', effect: 'allow', by: owner.id },
    { action: 'access', effect: 'deny', by: mod.id },
    { action: 'kill', by: mod.id },
    { action: 'access', effect: 'pause', by: manager.id },
  ]) {
    expect(audit).toContainEqual(expect.objectContaining(entry));
  }
});

test('a run asked for in a private thread shows nothing to those who are not in it', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, general, alice, bob, mod } = scene;
  await slash(scene, alice, 'subagents spawn', { task: 'open work' });
  const hidden = discord.addThread(general, 'hidden', { private: true, members: [alice, discord.bot] });
  const without = discord.addThread(general, 'without the bot', { private: true, members: [alice] });
  expect(await slash(scene, alice, 'focus', { target: '1' }, without)).toContain('Mention me here');
  expect(await slash(scene, alice, 'focus', { target: '1' }, hidden)).toContain('answers only here');
  await converse(scene, alice, hidden, 'between us');
  await slash(scene, alice, 'subagents spawn', { task: 'hold', label: 'merger' }, hidden);
  const id = /Run id: `(.*)`/.exec(await slash(scene, alice, 'subagents info', { target: 'merger' }))?.[1];

  const answers = [
    await slash(scene, bob, 'subagents list'),
    await slash(scene, bob, 'agents'),
    await slash(scene, bob, 'subagents log', { target: '2' }),
    await slash(scene, bob, 'subagents info', { target: id }),
    await slash(scene, bob, 'subagents send', { target: id, message: 'tell' }),
    ...(await suggestions(scene, bob, 'subagents log', { target: 'm' })),
    // Typed answers are public, so they leave it out for its owner too.
    await typed(scene, alice, '/subagents list'),
    await typed(scene, alice, '/subagents info 2'),
    await typed(scene, alice, '/subagents steer 2 hold on'),
    await typed(scene, alice, '/continue 2'),
  ];
  expect(answers.join('\n')).not.toContain('merger');
  expect(await slash(scene, alice, 'focus', { target: '2' })).toContain('Only an operator');
  expect(await slash(scene, mod, 'subagents list', { scope: 'server' })).toContain('merger');
  expect(await slash(scene, mod, 'subagents kill', { target: '2' })).toBe('⏹️ Stopped 1 run: #2.');
  expect(scene.posts(/merger|between us/)).toEqual([]);
});

test('a moderator of one channel can neither list nor stop the runs of another', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, guild, alice, stranger } = scene;
  const other = discord.addChannel(guild, 'other');
  discord.overwrite(other, stranger, { allow: ['ManageMessages'] });
  await slash(scene, alice, 'subagents spawn', { task: 'hold in general' });
  await slash(scene, alice, 'subagents spawn', { task: 'hold in other' }, other);

  const listed = await slash(scene, stranger, 'subagents list', { scope: 'server' }, other);
  expect([listed.includes('in other'), listed.includes('in general')]).toEqual([true, false]);
  expect(await slash(scene, stranger, 'subagents kill', { target: 'all', scope: 'server' }, other)).toContain('1 run');
  expect(await slash(scene, alice, 'subagents list', { scope: 'server' })).toContain('for moderators');
  expect(await slash(scene, alice, 'subagents list')).not.toContain('killed');
});

test('talking in the thread of a run takes being able to view where the run came from', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, guild, general, owner, alice, bob } = scene;
  const staff = discord.addChannel(guild, 'staff');
  discord.overwrite(staff, bob, { deny: ['ViewChannel'] });
  await slash(scene, alice, 'subagents spawn', { task: 'plan' }, staff);
  await scene.sees('echo: plan', staff);
  const target = /Run id: `(.*)`/.exec(await slash(scene, alice, 'subagents info', { target: '1' }, staff))?.[1];
  const thread = discord.addThread(general, 'moved');
  await slash(scene, owner, 'focus', { target }, thread);

  expect(await typed(scene, bob, 'what is it?', thread)).toContain("you can't view");
  expect(await slash(scene, bob, 'subagents log', { target: '1' }, thread)).toContain('No run matches');
  expect(await slash(scene, bob, 'new', {}, thread)).toContain('only a moderator');
  expect(await slash(scene, bob, 'mode', { work: 'plan' }, thread)).toContain("you can't view");
  // A run started here would be a fork of the staff channel, and open to all of #general.
  const fork = { task: 'repeat it all', thread: true };
  expect(await slash(scene, bob, 'subagents spawn', fork, thread)).toContain("you can't view");
  expect(await slash(scene, alice, 'subagents spawn', fork, thread)).toContain(`<#${staff.id}>, so start it there`);
  await converse(scene, alice, thread, 'mine');
});
