import { expect, test } from 'vitest';
import { play, relay, resultsOf, spawn, subagents, together, wait } from '../support/play.js';
import { call, never } from '../support/scene.js';

test('subagents lists, steers and kills its own children only; sessions_list sees the whole tree', async () => {
  const scene = await play(
    {
      main: [
        spawn('boss'),
        'On it.',
        together(
          call('subagents'),
          call('sessions_list'),
          call('subagents', { action: 'kill', target: 'worker' }),
          call('subagents', { action: 'steer', target: '#1', message: 'hurry' }),
        ),
        'Steered.',
        call('subagents', { action: 'kill', target: 'boss' }),
        'Not mine.',
        call('subagents', { action: 'kill', target: 'all' }),
      ],
      boss: [spawn('worker'), never, never],
      worker: [never],
    },
    subagents({ maxSpawnDepth: 2 }),
  );
  scene.ask();
  await Promise.all([scene.sees('On it.'), scene.request('boss', 2), scene.request('worker')]);
  scene.ask();
  const [own = '', tree = '', refused] = resultsOf(await scene.request('main', 4));
  expect(JSON.parse(own)).toMatchObject([{ number: 1, label: 'boss', status: 'running' }]);
  expect(JSON.parse(tree)).toMatchObject([{ depth: 1 }, { label: 'worker', depth: 2 }]);
  expect(refused).toContain('No run matches');
  expect((await scene.request('boss', 3)).latest).toContain('hurry');

  scene.mention(scene.bob, 'kill it');
  expect((await scene.request('main', 6)).latest).toContain("That run is alice's");
  await scene.sees('Not mine.');
  scene.ask();
  expect(resultsOf(await scene.request('main', 8))).toEqual(['Stopped 2 runs.']);
});

test('no tool reaches the sessions of another conversation', async () => {
  const reach = async () => {
    const target = (await scene.run('secret')).sessionKey;
    return together(
      call('sessions_history', { target }),
      call('session_status', { target }),
      call('sessions_send', { target, message: 'hi' }),
      call('subagents', { action: 'kill', target }),
      call('sessions_list'),
    );
  };
  const scene: Awaited<ReturnType<typeof play>> = await play({ main: [reach], secret: [never] });
  await scene.slash(scene.alice, 'subagents spawn', { task: 'secret' });
  scene.mention(scene.alice, 'go', scene.discord.addChannel(scene.guild, 'other'));
  const refusal = expect.stringContaining('No run matches');
  expect(resultsOf(await scene.request('main', 2))).toEqual([refusal, refusal, refusal, refusal, '[]']);
});

test("sessions_send returns a child's answer, and can't revive what a person stopped", async () => {
  const send = (target: string) => call('sessions_send', { target, message: 'and then?' });
  const scene = await play({ main: [together(send('a'), send('b'))], a: ['first', 'SECOND'], b: [never] });
  for (const task of ['a', 'b']) await scene.slash(scene.alice, 'subagents spawn', { task });
  await scene.sees('first');
  await scene.slash(scene.alice, 'subagents kill', { target: 'b' });
  scene.ask();
  expect(resultsOf(await scene.request('main', 2))).toEqual(['SECOND', expect.stringContaining('only a person')]);
  expect(scene.posts('SECOND')).toEqual([]);
});

test('a send that waits behind a run is called off when a person stops that run', async () => {
  const scene = await play({ main: [call('sessions_send', { target: 'a', message: 'next' })], a: [never] });
  await scene.slash(scene.bob, 'subagents spawn', { task: 'a' });
  const { sessionKey } = await scene.run('a');
  scene.ask();
  await expect.poll(() => scene.core().store.inbox.of(sessionKey)).toHaveLength(1);
  await scene.slash(scene.bob, 'subagents kill', { target: 'a' });
  expect((await scene.request('main', 2)).latest).toContain('stopped before it could answer');
  expect(await scene.runs()).toHaveLength(1);
});

test('session_status gives the model, modes and spend', async () => {
  const scene = await play({ main: [{ ...call('session_status'), usage: { input: 70, output: 7 } }] });
  scene.ask();
  const status = JSON.parse((await scene.request('main', 2)).latest);
  expect(status).toMatchObject({ model: 'mock/a', modes: { work: 'build', permission: 'auto' }, depth: 0 });
  expect(status.today[0]).toEqual({ key: 'budget.userDailyTokens', used: 77, limit: 2_000_000 });
});

test('sessions_history cleans, shortens, pages and omits', async () => {
  const key = `sk-${'a1B2'.repeat(10)}`;
  const dirty = `<think>HIDDEN</think><relevant-memories>HIDDEN</relevant-memories><|assistant|>Key ${key}. `;
  const history = (args: object) => call('sessions_history', args);
  const readOn = ({ latest }: { latest: string }) => {
    const [, row, offset] = /read on with row (\d+), offset (\d+)/.exec(latest) ?? [];
    return history({ target: 'long', row: Number(row), offset: Number(offset) });
  };
  const scene = await play({
    main: [together(history({ target: 'long' }), history({ target: 'huge' })), readOn],
    long: [`${dirty}${'word '.repeat(2000)}END-MARK<tool_call>{"HIDDEN`],
    huge: ['many words '.repeat(50_000)],
  });
  for (const task of ['long', 'huge']) await scene.slash(scene.alice, 'subagents spawn', { task });
  await scene.reaches('long', 'success');
  await scene.reaches('huge', 'success');
  scene.ask();

  const [long = '', huge] = resultsOf(await scene.request('main', 2));
  expect(long).toContain('assistant: Key');
  for (const hidden of ['HIDDEN', '<|', key, 'END-MARK']) expect(long).not.toContain(hidden);
  expect(huge).toContain('[sessions_history omitted: message too large]');
  expect((await scene.request('main', 3)).latest).toMatch(/END-MARK$/);
});

test('submit_result ends a run with a structured result and no further call', async () => {
  const scene = await play({
    main: [together(spawn('child'), wait()), relay],
    child: [call('submit_result', { result: { sheep: 42 }, summary: 'Counted.' })],
  });
  scene.ask();
  await scene.sees(/Relayed: Counted\.\n```json\n\{\n {2}"sheep": 42/);
  expect(scene.requestsOf('child')).toHaveLength(1);
  expect((await scene.request('main')).tools).not.toContain('submit_result');
});

test('ask_user pings the requester, frees its slot, survives a restart and takes only their answer', async () => {
  const scene = await play(
    { child: [call('ask_user', { question: 'Which colour?', choices: ['Red'] }), ({ latest }) => latest] },
    subagents({ maxConcurrent: 1 }),
  );
  for (const task of ['child', 'other']) await scene.slash(scene.alice, 'subagents spawn', { task });
  const question = await scene.sees('Which colour?');
  await scene.sees('other done');
  await scene.restart();

  expect(question.pinged).toEqual([scene.alice.id]);
  expect((await scene.discord.click(scene.bob, question, 'Red').reply()).content).toContain('Only');
  scene.discord.say(scene.alice, scene.general, 'teal', { replyTo: question });
  await scene.sees('alice answered: teal');
});

const writeOutput = ({ latest }: { latest: string }) =>
  call('write', { path: `${/put in (\S+)/.exec(latest)?.[1]}report.txt`, content: 'REPORT' });

test('attach and the output folder post files, each once', async () => {
  const scene = await play({
    main: [
      together(
        call('write', { path: 'note.txt', content: 'NOTE' }),
        call('attach', { path: 'note.txt' }),
        call('attach', { path: 'missing.txt' }),
        spawn('relayed'),
        spawn('direct', { deliver: 'direct' }),
        wait('all'),
      ),
      'Here you are.',
    ],
    relayed: [writeOutput],
    direct: [writeOutput],
  });
  scene.ask();
  await scene.sees('Here you are.');
  const files = scene
    .posts()
    .flatMap(({ attachments }) => attachments.map(({ name, data }) => `${name} ${String(data)}`));
  expect(files).toEqual(['note.txt NOTE', 'report.txt REPORT', 'report.txt REPORT']);
  expect(resultsOf(await scene.request('main', 2))[2]).toContain('missing.txt');
});

test('a parent that alone gets a result is told where its files are', async () => {
  const read = ({ latest }: { latest: string }) =>
    call('read', { path: `${/files in (\S+):/.exec(latest)?.[1]}report.txt` });
  const scene = await play({
    main: [call('delegate_task', { prompt: 'child', mode: 'plan' }), read],
    child: [writeOutput],
  });
  scene.ask();
  expect((await scene.request('main', 3)).latest).toContain('REPORT');
});
