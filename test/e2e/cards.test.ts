import { expect, test } from 'vitest';
import { buttonsOf, type Message, textOf, type User } from '../../src/stand-ins/discord/stand-in.js';
import { call, gate, hasResults, isChild, never, Scene } from '../support/scene.js';
import { echo, lastWords, press, slash, spawnInThread, suggestions, typed, UUID } from '../support/talk.js';

test('a card is edited in place, and its buttons work after a restart', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, alice, bob } = scene;
  const thread = await spawnInThread(scene, 'hold on', { label: 'chore' });
  const card = await scene.sees(new RegExp(`#1 chore\n.*Running.*<t:\\d+:R> · for <@${alice.id}>`));
  expect(buttonsOf(card)).toEqual(['Stop', 'Steer', 'Log', 'Open thread']);
  expect(JSON.stringify(card.components)).toContain(`https://discord.com/channels/${scene.guild.id}/${thread.id}`);
  await scene.restart();

  const form = discord.click(alice, card, 'Steer');
  await form.modal();
  expect(textOf(await discord.submit(form, 'hold --label "left"').reply())).toContain('Steered');
  await scene.model.waitFor(({ latest }) => latest.includes('hold --label "left"'));

  const log = await discord.click(bob, card, 'Log').reply();
  expect(log).toMatchObject({ ephemeral: true, content: expect.stringContaining('hold on') });
  expect(String(log.attachments[0]?.data)).toContain('"left"');
  expect(await press(scene, bob, card, 'Stop')).toContain('not yours to stop');
  expect(await press(scene, alice, card, 'Stop')).toContain('Stopped 1 run');
  await scene.sees(`**Stopped** by <@${alice.id}>`);
  expect(buttonsOf(card)).toEqual(['Resume', 'Log', 'Open thread']);

  expect(await press(scene, bob, card, 'Resume')).toContain('Only');
  await press(scene, alice, card, 'Resume');
  await scene.sees('echo: Continue', thread);
  expect(scene.posts('#1 chore')).toEqual([card]);

  discord.say(alice, scene.general, 'and this?', { replyTo: card });
  const { latest } = await scene.model.waitFor((request) => request.latest.includes('and this?'));
  expect(latest).toContain('#1 chore');
  expect(latest).not.toContain('(button');
});

test('a card shows the place in line, what the run is doing, and its descendants; no id shows anywhere', async () => {
  const scene = await Scene.open({
    config: { agents: { defaults: { subagents: { maxSpawnDepth: 2, maxConcurrent: 1 } } } },
    script(request) {
      if (hasResults(request)) return request.latest.includes('accepted') ? call('sessions_yield') : never();
      if (lastWords(request) === 'lead') return call('sessions_spawn', { task: 'search', label: 'worker' });
      return lastWords(request) === 'search' ? call('glob', { pattern: '*' }) : echo(request);
    },
  });
  const { alice } = scene;
  await slash(scene, alice, 'subagents spawn', { task: 'lead' });
  await scene.model.waitFor((request) => hasResults(request) && request.messages[0]?.text.startsWith('search'));
  await slash(scene, alice, 'subagents spawn', { task: 'late' });

  await scene.sees(/#1 lead\n.*Waiting.* sub-agents[^]*└ .*#2 worker.* running/);
  await scene.sees(/#3 late\n.*Queued.*number 1 in line/);
  const list = await slash(scene, alice, 'subagents list');
  expect(list).toMatch(/#3 late.*queued.*\n.*#1 lead.*waiting.*tokens\n└ .*#2 worker.*running/);
  const answers = [
    list,
    await slash(scene, alice, 'agents'),
    await slash(scene, alice, 'subagents kill', { target: '1' }),
  ];
  expect(answers[2]).toContain('Stopped 2 runs');
  await scene.sees('echo: late');
  await slash(scene, alice, 'subagents spawn', { task: 'search' });
  await scene.sees(/#4 search[^]*Now: glob/);
  answers.push(await slash(scene, alice, 'subagents log', { target: '1' }));
  expect([...answers, ...scene.posts().map(textOf)].join('\n')).not.toMatch(UUID);
  expect(await slash(scene, alice, 'subagents info', { target: '1' })).toMatch(UUID);
});

test('"Stop this run" stops the run or turn behind a message, and offers a moderator a block', async () => {
  const scene = await Scene.open({
    script: (request) =>
      isChild(request) || hasResults(request) ? never() : { text: 'Busy.', ...call('session_status') },
  });
  const { discord, alice, bob, mod } = scene;
  const stopBy = async (user: User, message: Message) =>
    textOf(await discord.messageCommand(user, message, 'Stop this run').reply());
  await slash(scene, alice, 'subagents spawn', { task: 'spam' });
  const card = await scene.sees('#1 spam');
  await expect.poll(() => stopBy(bob, card)).toContain('not yours');

  const answer = await discord.messageCommand(mod, card, 'Stop this run').reply();
  expect(answer).toMatchObject({ ephemeral: true, content: expect.stringContaining('Stopped 1 run') });
  expect(await press(scene, mod, answer, 'Block them for 24 hours')).toContain(`<@${alice.id}> is blocked`);
  expect(await slash(scene, alice, 'agents')).toContain('blocked you');

  const question = scene.mention(bob, 'work');
  const words = await scene.sees('Busy.');
  expect(await stopBy(mod, question)).toContain('belongs to no run');
  await expect.poll(() => stopBy(mod, words)).toContain('the current turn');
});

test('a long list is paged, and suggestions stay within 25', async () => {
  const scene = await Scene.open({ script: () => 'NO_REPLY' });
  const { discord, owner } = scene;
  for (let n = 1; n <= 30; n++) {
    await slash(scene, owner, 'subagents spawn', { task: `job ${n} ${'long '.repeat(12)}` });
    if (n % 5 === 0) await scene.settled();
  }

  const list = await scene.command(owner, 'subagents list');
  const seen = [textOf(list)];
  while (buttonsOf(list).includes('Next')) seen.push(await press(scene, owner, list, 'Next'));
  expect(
    seen
      .join('\n')
      .match(/(?<=\*\*#)\d+/g)
      ?.map(Number),
  ).toEqual(Array.from({ length: 30 }, (_, i) => 30 - i));
  expect(textOf(list)).toContain(`Page ${seen.length} of ${seen.length}`);

  await typed(scene, owner, '/subagents list');
  const shared = await scene.sees('Page 1 of');
  expect(await discord.click(owner, shared, 'Next').reply()).toMatchObject({ ephemeral: true });
  expect(await suggestions(scene, owner, 'subagents kill', { target: '' })).toHaveLength(25);
  expect(await suggestions(scene, owner, 'subagents log', { target: 'JOB 1 ' })).toContainEqual(
    expect.stringMatching(/^#1 job 1 /),
  );
  expect(await suggestions(scene, owner, 'subagents spawn', { task: 'x', model: 'mo' })).toEqual(['mock/a']);
});

test('bad input gets a private answer that says what would work', async () => {
  const scene = await Scene.open({ script: echo });
  const { alice } = scene;
  const thread = await spawnInThread(scene, 'chore');
  await scene.sees('echo: chore', thread);
  const cases = [
    ['subagents kill', { target: '9' }, '#1 chore'],
    ['subagents kill', { target: '1' }, 'already ended'],
    ['subagents steer', { target: '1', message: 'x' }, 'Too late'],
    ['session idle', { duration: '10' }, '1h30m'],
    ['subagents spawn', { task: 'x', model: 'none/such' }, 'mock/a'],
    ['subagents spawn', { task: 'x', agent: 'nobody' }, 'main'],
    ['subagents log', { target: '1', limit: -1 }, 'from 1 up'],
  ] as const;
  for (const [words, values, help] of cases) {
    const answer = await scene.command(alice, words, values, thread);
    expect(answer).toMatchObject({ ephemeral: true, content: expect.stringContaining(help) });
  }
  expect(await typed(scene, alice, '/subagents lsit')).toContain('`/subagents list [here|server]`');
  expect(await typed(scene, alice, '/subagents send 1')).toContain('message is missing');
  expect(await typed(scene, alice, '/etc/hosts is what?')).toBe('echo: /etc/hosts is what?');
});

test('a command that is slow or that throws is acknowledged, and ends in something visible', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, general, alice } = scene;
  const thread = discord.addThread(general, 'old');
  discord.archiveThread(thread);
  await scene.restart();
  thread.archived = false;
  const held = discord.inject('GET /channels/:id', { hold: true });
  const slow = discord.command(alice, thread, 'subagents list');
  await slow.acknowledged();
  scene.clock.advance(5000);
  held.release();
  expect(textOf(await slow.reply())).toContain('No runs');

  scene.expectErrors = true;
  scene.app!.core.budgets.today = () => Promise.reject(new Error('the disk is on fire'));
  expect(await slash(scene, alice, 'usage')).toContain('failed on my side');

  discord.overwrite(general, discord.bot, { deny: ['SendMessages'] });
  expect(await slash(scene, alice, 'agents')).toContain("I can't post here");
});

test('a follow-up is answered where it was sent, under the same number and with no new card', async () => {
  const scene = await Scene.open({ script: echo });
  const thread = await spawnInThread(scene, 'chore');
  await scene.sees('echo: chore', thread);

  await slash(scene, scene.bob, 'subagents send', { target: 'CHO', message: 'and more' });
  await scene.sees(/#1 chore.*\necho: and more/);
  expect(scene.posts('and more', thread)).toEqual([]);
  const result = await scene.sees('echo: chore', thread);
  const stopped = await scene.discord.messageCommand(scene.mod, result, 'Stop this run').reply();
  expect(textOf(stopped)).toContain(`was for <@${scene.alice.id}>`);
  expect(scene.posts().filter(({ embeds }) => embeds.length > 0)).toHaveLength(1);

  const unbound = await scene.command(scene.alice, 'unfocus', {}, thread);
  expect(await scene.discord.click(scene.alice, unbound, 'Focus again').reply()).toMatchObject({ ephemeral: false });
});

test('a question pings its requester, and is answered by button, by form or by reply, after a restart too', async () => {
  const ask = call('ask_user', { question: 'Which one?', choices: ['red', 'blue'] });
  const scene = await Scene.open({ script: (request) => (hasResults(request) ? `got ${request.latest}` : ask) });
  const { discord, general, alice, bob } = scene;
  const question = async (index: number) => {
    scene.mention(alice, 'paint');
    const asked = await discord.waitFor(() => scene.posts('Which one?')[index]);
    await scene.settled();
    return asked;
  };

  const first = await question(0);
  expect(first.pinged).toEqual([alice.id]);
  await scene.restart();
  expect(await press(scene, bob, first, 'blue')).toContain('Only');
  await press(scene, alice, first, 'blue');
  await scene.sees(/got .*blue/);
  expect(buttonsOf(first)).toEqual([]);

  const form = discord.click(alice, await question(1), 'Answer');
  await form.modal();
  await discord.submit(form, 'green').reply();
  await scene.sees(/got .*green/);
  discord.say(alice, general, 'pink', { replyTo: await question(2) });
  await scene.sees(/got .*pink/);
});

test('a card in the channel does not tell what its run does in a private thread', async () => {
  const work = gate<object>();
  const scene = await Scene.open({ script: (request) => (hasResults(request) ? never() : work.opened) });
  const { discord, general, alice, clock } = scene;
  await slash(scene, alice, 'subagents spawn', { task: 'work' });
  const card = await scene.sees('Running');
  const hidden = discord.addThread(general, 'hidden', { private: true, members: [alice, discord.bot] });
  await slash(scene, alice, 'focus', { target: '1' }, hidden);
  work.open(call('glob', { pattern: 'merger*' }));
  await scene.model.waitFor(hasResults);
  clock.advance(1000);

  await scene.sees(/Running[^]*\n[1-9].* tokens/);
  expect(textOf(card)).not.toContain('merger');
});
