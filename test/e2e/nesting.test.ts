import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../src/core/turns/tool.js';
import { allText, announced, play, relay, resultsOf, spawn, subagents, together, wait } from '../support/play.js';
import { call, gate, never } from '../support/scene.js';

const deep = subagents({ maxSpawnDepth: 2 });

test('results climb a chain of five, and each level hears only its own child', async () => {
  const level = (n: number) => [together(spawn(`L${n + 1}`), wait()), () => `R${n}`];
  const scene = await play(
    {
      main: [together(spawn('L1'), wait()), relay],
      L1: level(1),
      L2: level(2),
      L3: level(3),
      L4: level(4),
      L5: [spawn('L6'), 'R5'],
    },
    subagents({ maxSpawnDepth: 5, maxConcurrent: 1 }),
  );
  scene.ask();
  await scene.sees('Relayed: R1');

  for (const n of [1, 2, 3, 4]) expect(announced(allText(await scene.request(`L${n}`, 2)))).toEqual([`R${n + 1}`]);
  expect((await scene.run('L5')).sessionKey).toMatch(/^agent:main(:subagent:[\da-f-]{36}){5}$/);
  expect((await scene.request('L5', 2)).latest).toContain('You have no tool "sessions_spawn"');
  const sessionTools = async (part: string) =>
    (await scene.request(part)).tools.filter((name) => /session|agents|delegate|cron/.test(name)).sort();
  expect(await sessionTools('L4')).toEqual([
    'sessions_history',
    'sessions_list',
    'sessions_spawn',
    'sessions_yield',
    'subagents',
  ]);
  expect(await sessionTools('L5')).toEqual([]);
  expect(scene.posts(/R[2-5]/)).toEqual([]);
});

test('a leaf stays a leaf when the depth limit is raised later', async () => {
  const scene = await play({ main: [spawn('leaf')] });
  scene.ask();
  await scene.sees('leaf done');
  scene.options.config = deep;
  await scene.restart();
  await scene.slash(scene.alice, 'subagents send', { target: '1', message: 'more' });
  expect((await scene.request('leaf', 2)).tools).not.toContain('sessions_spawn');
});

test('an orchestrator is waiting between its workers, and its parent hears from it once', async () => {
  const first = gate();
  const scene = await play(
    {
      main: [spawn('boss'), 'On it.', relay],
      boss: [spawn('one'), 'I am waiting.', together(spawn('two'), wait()), 'Both are in.'],
      one: [first.opened],
    },
    deep,
  );
  scene.ask();
  await scene.reaches('boss', 'waiting');
  expect(await scene.slash(scene.alice, 'subagents list')).toMatch(/boss.*waiting/i);
  first.open('one done');

  await scene.sees('Relayed: Both are in.');
  expect(announced(allText(await scene.request('main', 3)))).toEqual(['Both are in.']);
  expect(scene.posts('I am waiting')).toEqual([]);
});

test('/stop ends running, queued and nested runs, and wakes nobody', async () => {
  const scene = await play(
    {
      main: [together(spawn('boss'), wait()), spawn('queued')],
      boss: [together(spawn('worker'), wait())],
      worker: [never],
    },
    subagents({ maxSpawnDepth: 2, maxConcurrent: 1 }),
  );
  scene.ask();
  const stream = await scene.request('worker');
  scene.ask('and another');
  await scene.request('main', 3);
  await scene.reaches('queued', 'queued');

  expect(await scene.slash(scene.alice, 'stop')).toContain('3 runs');
  await scene.settled();
  await expect.poll(() => stream.aborted).toBe(true);
  expect((await scene.runs()).map(({ status }) => status)).toEqual(['killed', 'killed', 'killed']);
  expect(scene.model.requests).toHaveLength(5);
});

test('a worker that is stopped in its own thread does not leave its orchestrator waiting', async () => {
  const scene = await play(
    {
      main: [spawn('boss'), 'On it.', relay],
      boss: [together(spawn('worker', { thread: true }), wait()), 'It was stopped.'],
      worker: [never],
    },
    deep,
  );
  scene.ask();
  await scene.request('worker');
  await scene.slash(scene.alice, 'stop', {}, await scene.thread());

  await scene.sees('Relayed: It was stopped.');
  expect((await scene.request('boss', 2)).latest).toContain('Do not start it again');
});

test('a timeout takes the workers with it', async () => {
  const scene = await play(
    { main: [spawn('boss', { runTimeoutSeconds: 30 })], boss: [together(spawn('worker'), wait())], worker: [never] },
    deep,
  );
  scene.ask();
  await scene.request('worker');
  scene.clock.advance(30_000);
  await scene.sees('timed out');
  expect((await scene.run('worker')).status).toBe('killed');
});

test("the workers of an orchestrator that fails report to the orchestrator's requester", async () => {
  const work = gate();
  const scene = await play(
    { main: [spawn('boss'), 'On it.', relay, relay], boss: [spawn('worker'), { status: 400 }], worker: [work.opened] },
    deep,
  );
  scene.ask();
  expect((await scene.request('main', 3)).latest).toContain('status: error');
  await scene.sees('Relayed:');
  work.open('orphan');
  await scene.sees('Relayed: orphan');
});

test("a follow-up run is not told again of an earlier run's workers", async () => {
  const scene = await play(
    { main: [spawn('boss')], boss: [together(spawn('old'), wait()), 'first', together(spawn('new'), wait()), relay] },
    deep,
  );
  scene.ask();
  await scene.sees('first');
  await scene.slash(scene.alice, 'subagents send', { target: 'boss', message: 'again' });
  await scene.sees(/Relayed: new done$/m);
});

test('a parent that yields hears each result once, whenever it ends', async () => {
  const [yields, wakes, b, rest] = [gate<object>(), gate<object>(), gate(), gate()];
  const late = gate();
  const scene = await play({
    main: [
      together(...['a', 'b', 'c', 'd', 'e'].map((task) => spawn(task))),
      yields.opened,
      wakes.opened,
      wait('all'),
      'All five are in.',
    ],
    a: [late.opened],
    b: [b.opened],
    c: [rest.opened],
    d: [rest.opened],
    e: [rest.opened],
  });
  scene.ask();
  await scene.request('main', 2);
  late.open('A');
  await scene.reaches('a', 'success');
  yields.open(wait());
  await scene.request('main', 3);
  b.open('B');
  await scene.reaches('b', 'success');
  wakes.open(wait());
  await scene.request('main', 4);
  await expect.poll(async () => (await scene.run('e')).awaited).toBe('all');
  rest.open('X');

  await scene.sees('All five are in.');
  await scene.settled();
  expect(announced(allText(await scene.request('main', 5)))).toEqual(['A', 'B', 'X', 'X', 'X']);
  expect(scene.requestsOf('main')).toHaveLength(5);
  expect(scene.posts(/^[ABX]$/m)).toEqual([]);
});

test('a yield is refused with nothing pending, and goes on if its spawn fails', async () => {
  const scene = await play({ main: [wait(), together(spawn('a', { thread: true }), wait()), 'No thread.'] });
  scene.discord.overwrite(scene.general, scene.discord.bot, { deny: ['CreatePublicThreads'] });
  scene.ask();
  await scene.sees('No thread.');
  expect((await scene.request('main', 2)).latest).toContain('nothing to wait for');
  expect(resultsOf(await scene.request('main', 3))[0]).toContain('No thread could be made');
});

test('messages and steering for the parent leave its child alone', async () => {
  const work = gate();
  const scene = await play({
    main: [spawn('child'), 'On it.', call('subagents'), never, 'Still working.', relay],
    child: [work.opened],
  });
  scene.ask();
  await scene.sees('On it.');
  scene.ask('how is it going?');
  await scene.request('main', 4);
  await scene.slash(scene.alice, 'steer', { message: 'be brief' });
  await scene.sees('Still working.');
  work.open('R1');

  await scene.sees('Relayed: R1');
  expect((await scene.request('main', 5)).latest).toContain('be brief');
  expect(scene.requestsOf('child').map(({ aborted }) => aborted)).toEqual([false]);
});

test('a steer waits for the tool that is running; a kill does not, even if the tool ignores it', async () => {
  const outputs = [gate(), gate()];
  const scene = await play({ child: [call('stubborn'), call('stubborn')] }, { tools: { alsoAllow: ['stubborn'] } });
  let calls = 0;
  const run = () => outputs[calls++]?.opened ?? never();
  const tool = defineTool({ name: 'stubborn', description: 'Waits.', schema: z.object({}), effect: 'change', run });
  scene.core().toolbox.add([{ tools: () => [tool] }]);
  await scene.slash(scene.alice, 'subagents spawn', { task: 'child' });
  await expect.poll(() => calls).toBe(1);
  await scene.slash(scene.alice, 'subagents steer', { target: '1', message: 'turn left' });
  outputs[0]?.open('OUTPUT');
  expect((await scene.request('child', 2)).latest).toMatch(/OUTPUT[^]*turn left/);

  await expect.poll(() => calls).toBe(2);
  expect(await scene.slash(scene.alice, 'stop')).toContain('1 run');
  outputs[1]?.open('LATE');
  await scene.slash(scene.alice, 'subagents send', { target: '1', message: 'more' });
  expect(resultsOf(await scene.request('child', 3))).toEqual([expect.stringMatching(/Interrupted.*verify/)]);
});

test('twenty orchestrators with twenty workers each all finish', async () => {
  const tasks = (name: string) => Array.from({ length: 20 }, (_, i) => spawn(`${name} ${i}`));
  const boss = ({ latest }: { latest: string }) =>
    announced(latest).length > 0 ? `${announced(latest).length}` : together(...tasks('worker'), wait('all'));
  const scene = await play(
    { main: [together(...tasks('boss'), wait('all')), relay], boss: Array(40).fill(boss) },
    subagents({ maxSpawnDepth: 2, maxChildrenPerAgent: 20 }),
  );
  scene.mention(scene.owner, 'go');
  await scene.discord.waitForMessage(scene.general, `Relayed: ${Array(20).fill(20).join(' + ')}`, 60_000);
  expect(scene.requestsOf('worker')).toHaveLength(400);
}, 70_000);

test('an orchestrator that waits for a worker whose thread never comes is told, and goes on', async () => {
  const scene = await play(
    { boss: [spawn('worker', { thread: true }), wait(), 'Did it myself.'] },
    subagents({ maxSpawnDepth: 2 }),
  );
  const thread = scene.discord.inject('POST /channels/:id/threads', { hold: true });
  await scene.slash(scene.alice, 'subagents spawn', { task: 'boss' });
  await scene.reaches('boss', 'waiting');
  await scene.slash(scene.alice, 'subagents steer', { target: 'boss', message: 'just wait' });
  await expect.poll(async () => (await scene.run('worker')).awaited).toBe('any');
  scene.clock.advance(11_000);
  expect((await scene.request('boss', 3)).latest).toContain('No thread could be made');
  thread.release();
  await scene.sees('Did it myself.');
});
