import { expect, test } from 'vitest';
import { play, relay, resultsOf, spawn, subagents, together, wait } from '../support/play.js';
import { call, gate, never } from '../support/scene.js';

const OPEN_THREAD = 'POST /channels/:id/messages/:id/threads';

function parks(scene: Awaited<ReturnType<typeof play>>) {
  const main = () => scene.core().store.sessions.get(`agent:main:discord:channel:${scene.general.id}`);
  return expect.poll(async () => (await main())?.state).toBe('parked');
}

test("a guest's turn in a waiting run neither ends it by failing nor takes its workers' results", async () => {
  const [worker, guest] = [gate(), gate<ReturnType<typeof call>>()];
  const scene = await play(
    { boss: [together(spawn('worker'), wait()), guest.opened, { status: 400 }, relay], worker: [worker.opened] },
    subagents({ maxSpawnDepth: 2 }),
  );
  await scene.slash(scene.alice, 'subagents spawn', { task: 'boss', thread: true });
  const thread = await scene.thread();
  await scene.reaches('boss', 'waiting');
  scene.discord.say(scene.bob, thread, 'how is it going?');
  await scene.request('boss', 2);
  worker.open('W1');
  await scene.reaches('worker', 'success');
  guest.open(call('sessions_list'));

  await scene.sees('I could not answer', thread);
  await scene.sees('Relayed: W1', thread);
  expect((await scene.request('boss', 3)).latest).not.toContain('W1');
  expect((await scene.run('boss')).status).toBe('success');
});

test("a result that its parent swallowed does not wait for somebody else's run", async () => {
  const scene = await play({
    main: [together(spawn('slow'), wait()), together(spawn('quick'), wait())],
    slow: [never],
  });
  scene.mention(scene.bob, 'go');
  await scene.request('slow');
  scene.ask();
  await scene.sees('quick done');
});

test("a stop in a child's own thread wakes the parent that waits for it", async () => {
  const scene = await play({
    main: [together(spawn('child', { thread: true }), wait()), 'Never mind.'],
    child: [never],
  });
  scene.ask();
  await scene.request('child');
  await expect.poll(async () => (await scene.run('child')).awaited).toBe('any');
  await scene.slash(scene.alice, 'stop', {}, await scene.thread());
  await scene.sees('Never mind.');
});

test("a follow-up counts against its person's runs, and waits for the thread of a child spawned just before", async () => {
  const send = call('sessions_send', { target: 'held', message: 'more' });
  const scene = await play(
    { main: [together(spawn('held', { thread: true }), send)], slow: [never] },
    subagents({ maxRunsPerUser: 1 }),
  );
  await scene.slash(scene.alice, 'subagents spawn', { task: 'quick' });
  await scene.sees('quick done');
  await scene.slash(scene.alice, 'subagents spawn', { task: 'slow' });
  expect(await scene.slash(scene.alice, 'subagents send', { target: 'quick', message: 'more' })).toContain(
    'maxRunsPerUser',
  );

  const thread = scene.discord.inject(OPEN_THREAD, { hold: true });
  scene.mention(scene.bob, 'go');
  await parks(scene);
  thread.release();
  expect(resultsOf(await scene.request('main', 2))[1]).toBe('held done');
});

test("/stop calls off a send that waits behind somebody else's run", async () => {
  const work = gate();
  const scene = await play({ main: [call('sessions_send', { target: '1', message: 'more' })], child: [work.opened] });
  await scene.slash(scene.bob, 'subagents spawn', { task: 'child' });
  scene.ask();
  await parks(scene);
  await scene.slash(scene.alice, 'stop');
  work.open('For Bob.');
  await scene.sees('For Bob.');
  expect(await scene.runs()).toHaveLength(1);
});
