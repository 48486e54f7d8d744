import { expect, test } from 'vitest';
import { buttonsOf, textOf } from '../../src/stand-ins/discord/stand-in.js';
import { gate, Scene } from '../support/scene.js';
import { converse, echo, HOUR, MINUTE, press, slash, spawnInThread, suggestions, typed } from '../support/talk.js';

const answersIn = (scene: Scene) =>
  scene.model.requests.at(-1)?.messages.filter(({ role }) => role === 'assistant').length;

test('a spawn gets the kind of thread that suits where it was asked for', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, guild, general, alice } = scene;
  const forum = discord.addChannel(guild, 'forum', { type: 'forum', tags: ['bug'], requireTag: true });
  const news = discord.addChannel(guild, 'news', { type: 'announcement' });
  const cases = [
    [general, general, 'publicThread'],
    [news, news, 'announcementThread'],
    [discord.addThread(general, 'open'), general, 'publicThread'],
    [discord.addThread(general, 'shut', { private: true, members: [alice, discord.bot] }), general, 'privateThread'],
    [discord.addThread(forum, 'post', { tags: forum.tags }), forum, 'publicThread'],
  ] as const;
  for (const [from, parent, type] of cases) {
    const thread = await spawnInThread(scene, `from ${from.name}`, {}, from);
    expect([thread.parent?.name, thread.type]).toEqual([parent.name, type]);
    await scene.sees(`echo: from ${from.name}`, thread);
    await converse(scene, alice, thread, 'more');
    expect(answersIn(scene)).toBe(1);
  }
  expect((await scene.sees('#1 from general')).id).toBe(discord.threads(general)[2]?.id);
});

test('where no thread can be made, the spawn fails with the reason and leaves nothing', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, general, alice } = scene;
  const input = { task: 'work', thread: true };
  discord.overwrite(general, discord.bot, { deny: ['CreatePublicThreads'] });

  expect(await slash(scene, alice, 'subagents spawn', input)).toContain('Missing Permissions');
  expect(await slash(scene, alice, 'subagents spawn', input, discord.dm(alice))).toContain('/focus');
  await scene.settled();
  await expect.poll(() => scene.posts()).toEqual([]);
  expect(await slash(scene, alice, 'subagents list')).toContain('No runs');
  expect(scene.model.requests).toEqual([]);
});

test('a slow thread still gets the first answer, and the command is acknowledged meanwhile', async () => {
  const scene = await Scene.open({ script: echo });
  const held = scene.discord.inject('POST /channels/:id/messages/:id/threads', { hold: true });
  const command = scene.discord.command(scene.alice, scene.general, 'subagents spawn', { task: 'quick', thread: true });
  await command.acknowledged();
  expect(command.deferred).toBe(true);
  held.release();

  const thread = await scene.thread();
  expect(textOf(await command.reply())).toContain(`<#${thread.id}>`);
  await scene.sees('echo: quick', thread);
  await converse(scene, scene.alice, thread, 'next');
  expect([answersIn(scene), scene.posts('echo')]).toEqual([1, []]);
});

test("/focus binds by label, key or id under the run's own agent, moves it, and refuses a shared label", async () => {
  const agents = {
    list: [
      { id: 'main', subagents: { allowAgents: ['*'] } },
      { id: 'ops', model: 'mock/b' },
    ],
  };
  const scene = await Scene.open({ script: echo, config: { agents } });
  const { discord, general, alice } = scene;
  await slash(scene, alice, 'subagents spawn', { task: 'x', label: 'Deploy', agent: 'ops' });
  for (const task of ['y', 'z']) await slash(scene, alice, 'subagents spawn', { task, label: 'twin' });
  await expect.poll(() => scene.posts('echo')).toHaveLength(3);
  const info = await slash(scene, alice, 'subagents info', { target: '1' });
  const ids = [...info.matchAll(/(?:id|key): `(.*)`/g)].map(([, id]) => id ?? '');

  let last = discord.addThread(general, 'first');
  expect(await slash(scene, alice, 'focus', { target: 'twin' }, last)).toMatch(/more than one[^]*#2 twin[^]*#3 twin/);
  expect(await slash(scene, alice, 'unfocus', {}, last)).toContain('Nothing is bound');
  expect(await suggestions(scene, alice, 'focus', { target: 'dep' }, last)).toEqual(['#1 Deploy (success)']);
  await slash(scene, alice, 'focus', { target: '#1' }, last);
  for (const target of ['DEP', ...ids, ids[0]?.slice(0, 8).toUpperCase()]) {
    const thread = discord.addThread(general, 'next');
    expect(await slash(scene, alice, 'focus', { target }, thread)).toContain('now go to **#1 Deploy**');
    await scene.sees(`moved to <#${thread.id}>`, last);
    await converse(scene, alice, thread, 'who');
    expect(scene.model.requests.at(-1)?.model).toBe('b');
    last = thread;
  }

  const unbound = await scene.command(alice, 'unfocus', {}, last);
  expect(await typed(scene, alice, 'afresh', last)).toBe('echo: afresh');
  expect(answersIn(scene)).toBe(0);
  await press(scene, alice, unbound, 'Focus again');
  await converse(scene, alice, last, 'back');
  expect(answersIn(scene)).toBe(6);
});

test('/focus makes a thread in a channel and binds a DM, and only an operator crosses channels', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, alice, owner } = scene;
  const [direct, other] = [discord.dm(alice), discord.addChannel(scene.guild, 'other')];
  for (const channel of [scene.general, direct]) {
    await slash(scene, alice, 'subagents spawn', { task: 'x' }, channel);
    await scene.sees('echo: x', channel);
    await slash(scene, alice, 'focus', { target: '1' }, channel);
    await converse(scene, alice, channel === direct ? direct : await scene.thread(), 'more');
    expect(answersIn(scene)).toBe(1);
  }
  const target = /Session id: `(.*)`/.exec(await slash(scene, alice, 'subagents info', { target: '1' }))?.[1];
  expect(await slash(scene, alice, 'focus', { target }, other)).toContain('Only an operator');
  await slash(scene, owner, 'focus', { target }, other);
  await converse(scene, alice, await scene.thread(0, other), 'over here');
});

test('activity keeps a thread bound; after idle expiry a mention resumes it, and a plain message does not', async () => {
  const scene = await Scene.open({ script: echo, config: { session: { threadBindings: { idleHours: 1 } } } });
  const { discord, clock, alice } = scene;
  const thread = await spawnInThread(scene, 'start');
  await scene.sees('echo: start', thread);
  for (const round of [1, 2, 3, 4]) {
    await scene.settled();
    clock.advance(40 * MINUTE);
    if (round === 2) await scene.restart();
    await converse(scene, alice, thread, `round ${round}`);
  }
  await scene.settled();
  clock.advance(59 * MINUTE);
  expect(await slash(scene, alice, 'session idle', {}, thread)).toMatch(/1h.*<t:\d+:f>/);
  clock.advance(MINUTE);
  expect(buttonsOf(await scene.sees('idle here for 1h', thread))).toEqual(['Resume']);

  discord.say(alice, thread, 'plain');
  expect(await typed(scene, alice, 'wake', thread)).toBe('echo: wake');
  expect([answersIn(scene), scene.posts('💤', thread).length]).toEqual([5, 1]);

  await scene.settled();
  clock.advance(HOUR);
  await expect.poll(() => scene.posts('💤', thread)).toHaveLength(2);
  await slash(scene, alice, 'new', {}, thread);
  await typed(scene, alice, 'afresh', thread);
  expect(answersIn(scene)).toBe(0);
});

test('idle never fires during a turn; max age does, the turn still answers there, and only Resume binds again', async () => {
  const work = gate();
  const threadBindings = { idleHours: 0.01, maxAgeHours: 0.05 };
  const scene = await Scene.open({ script: () => work.opened, config: { channels: { discord: { threadBindings } } } });
  const { clock, alice } = scene;
  const thread = await spawnInThread(scene, 'start');
  await scene.model.waitFor();
  clock.advance(MINUTE);
  expect(await slash(scene, alice, 'session max-age', {}, thread)).toContain('Max age: 3m');
  clock.advance(2 * MINUTE);
  const notice = await scene.sees('max age of 3m', thread);
  work.open('late answer');
  await scene.sees('late answer', thread);

  scene.model.script = echo;
  await typed(scene, alice, 'mention', thread);
  expect(answersIn(scene)).toBe(0);
  await press(scene, scene.bob, notice, 'Resume');
  await converse(scene, alice, thread, 'resumed');
  expect(scene.model.requests.at(-1)?.messages[0]?.text).toContain('start');
  expect(await press(scene, alice, notice, 'Resume')).toContain('already');
});

test('an archived thread stays bound; a deleted or locked one stops its run, and the channel is told once', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, alice } = scene;
  const kept = await spawnInThread(scene, 'kept');
  await scene.sees('echo: kept', kept);
  discord.archiveThread(kept);
  await converse(scene, alice, kept, 'reopened');

  discord.deleteChannel(await spawnInThread(scene, 'hold a'));
  await scene.sees(/#2 hold a.* is gone \(it was deleted\), so its run was stopped/);
  discord.lockThread(await spawnInThread(scene, 'hold b'));
  await scene.sees(/#3 hold b.* is gone \(it was locked\)/);
  const doomed = discord.addChannel(scene.guild, 'doomed');
  await spawnInThread(scene, 'hold c', {}, doomed);
  discord.deleteChannel(doomed);

  await expect.poll(() => slash(scene, scene.owner, 'subagents list', { scope: 'server' })).toContain('No runs');
  await scene.settled();
  expect(scene.posts('is gone')).toHaveLength(2);
});

test('a private thread that vanishes unnoticed gets no retries, and its answer goes nowhere else', async () => {
  const work = gate();
  const scene = await Scene.open({ script: () => work.opened });
  const { discord, alice, general } = scene;
  await slash(scene, alice, 'subagents spawn', { task: 'work' });
  await scene.model.waitFor();
  const hidden = discord.addThread(general, 'hidden', { private: true, members: [alice, discord.bot] });
  await slash(scene, alice, 'focus', { target: '1' }, hidden);
  const gone = discord.inject('POST /channels/:id/messages', { channel: hidden, status: 404, code: 10003 });
  work.open('confidential');

  await scene.sees('is gone');
  await scene.settled();
  expect([gone.hits.length, scene.posts('confidential'), scene.posts('is gone').length]).toEqual([1, [], 1]);
  expect(await slash(scene, alice, 'subagents info', { target: '1' })).toContain('Binding: unbound');
});

test('a binding whose session is lost gives one notice and locks nobody out', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, alice } = scene;
  const threads = [];
  for (const task of ['a', 'b', 'c']) threads.push(await spawnInThread(scene, task));
  await scene.settled();
  const { store } = scene.app!.core;
  await store.transaction('everything', async (tx) => {
    for (const { key } of await tx.sessions.boundUnder(scene.general.id)) tx.sessions.delete(key);
  });
  await scene.restart();

  discord.say(alice, threads[0]!, 'anybody?');
  await scene.sees('no longer exists', threads[0]);
  expect(await slash(scene, alice, 'unfocus', {}, threads[1])).toBe('Unbound.');
  expect(await slash(scene, alice, 'new', {}, threads[2])).toContain('Started afresh');
  for (const thread of threads) expect(await typed(scene, alice, 'hello', thread)).toBe('echo: hello');
});

test('when bindings are off, the commands name the key', async () => {
  const scene = await Scene.open({ config: { session: { threadBindings: { enabled: false } } } });
  const tries = {
    focus: { target: '1' },
    unfocus: {},
    'session idle': {},
    'subagents spawn': { task: 'x', thread: true },
  };
  for (const [words, values] of Object.entries(tries)) {
    expect(await slash(scene, scene.alice, words, values)).toContain('session.threadBindings.enabled');
  }
});

test('a thread that takes over ten seconds fails the spawn, and is put away when it comes', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, general, alice } = scene;
  const from = discord.addThread(general, 'from');
  const held = discord.inject('POST /channels/:id/threads', { hold: true });
  const command = discord.command(alice, from, 'subagents spawn', { task: 'work', thread: true });
  await Promise.all([held.reached(), command.acknowledged()]);
  scene.clock.advance(10_000);
  expect(textOf(await command.reply())).toContain('within 10 seconds');
  held.release();

  await discord.waitFor(() => held.hits[0]?.status);
  await expect.poll(() => discord.threads(general).filter(({ archived }) => !archived)).toEqual([from]);
  await expect.poll(() => scene.posts('', from)).toEqual([]);
  expect(scene.model.requests).toEqual([]);
});

test('a card in an archived thread is still brought up to date', async () => {
  const work = gate();
  const scene = await Scene.open({ script: () => work.opened });
  const thread = scene.discord.addThread(scene.general, 'mine', { by: scene.discord.bot });
  await slash(scene, scene.alice, 'subagents spawn', { task: 'work' }, thread);
  const card = await scene.sees('Running', thread);
  scene.discord.archiveThread(thread);
  work.open('NO_REPLY');
  expect(await scene.sees('Done', thread)).toBe(card);
});
