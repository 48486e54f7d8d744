import { setTimeout as delay } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { openCore } from '../../src/app/app.js';
import { ask, Postgres } from '../support/postgres.js';
import { gate, isChild, never, Scene } from '../support/scene.js';
import { configOf, GATEWAY, launchWorker, startWorker } from './support.js';

const keysOf = (scene: Scene) => scene.model.requests.map(({ apiKey }) => apiKey);

test("a killed worker's run goes on at another", async () => {
  const scene = await Scene.open({ app: GATEWAY, script: ({ apiKey }) => (apiKey === 'old' ? never() : 'the result') });
  const old = await launchWorker(scene, 'old');
  await scene.command(scene.alice, 'subagents spawn', { task: 'work' });
  await expect.poll(() => keysOf(scene)).toEqual(['old']);
  await startWorker(scene, 'new');

  old.kill('SIGKILL');

  await scene.settled();
  expect(scene.posts('the result')).toHaveLength(1);
  expect(keysOf(scene)).toEqual(['old', 'new']);
});

test('a worker that was paused past its takeover commits nothing when it wakes', async () => {
  const answers = { old: gate(), new: gate() };
  const scene = await Scene.open({ app: GATEWAY, script: ({ apiKey }) => answers[apiKey as 'old'].opened });
  const old = await launchWorker(scene, 'old');
  scene.mention(scene.alice, 'hello');
  await expect.poll(() => keysOf(scene)).toEqual(['old']);
  await startWorker(scene, 'new');
  old.kill('SIGSTOP');
  answers.old.open('the stale answer');
  await expect.poll(() => keysOf(scene)).toEqual(['old', 'new']);

  old.kill('SIGCONT');
  old.kill('SIGTERM');
  expect(await old.exited).toEqual([0, null]);
  answers.new.open('the fresh answer');

  await scene.settled();
  expect(scene.posts('answer').map(({ content }) => content)).toEqual(['the fresh answer']);
  expect(await ask(scene.database!, `select key from transcript where data like '%stale%'`)).toEqual([]);
  expect(keysOf(scene)).toEqual(['old', 'new']);
});

test('a process that stands still in a transaction loses it, and the others go on', async () => {
  const scene = await Scene.open();
  const { store } = await openCore(configOf(scene), scene.clock, pino({ level: 'silent' }));
  scene.beforeClose.push(() => store.close());
  const [began, woken] = [gate<void>(), gate<void>()];
  const stalled = store.transaction('everything', async (tx) => {
    tx.settings.put({ key: 'late', value: '' });
    began.open();
    await woken.opened;
  });
  await began.opened;

  scene.mention(scene.alice, 'hello');
  await scene.sees('Hello.');
  woken.open();

  await expect(stalled).rejects.toThrow(/connection|queryable/);
  expect(await store.settings.get('late')).toBeUndefined();
});

test('a Postgres crash that outlasts the heartbeat loses nothing, and repeats no model call', async () => {
  const server = await Postgres.open();
  onTestFinished(() => server.close());
  const answers = { 'job-during': gate(), 'job-after': gate() };
  const scene = await Scene.open({
    app: GATEWAY,
    sqlite: true,
    config: { database: server.url },
    script: (request) =>
      isChild(request) ? answers[/job-\w+/.exec(request.latest)?.[0] as 'job-after'].opened : 'heard you',
  });
  const workers = [await startWorker(scene, 'one'), await startWorker(scene, 'two')];
  for (const task of Object.keys(answers)) await scene.command(scene.alice, 'subagents spawn', { task });
  await expect.poll(() => scene.model.requests).toHaveLength(2);
  // The one transaction that is open at the moment of the crash is lost, and tried again.
  scene.expectErrors = true;

  await server.stop('immediate');
  answers['job-during'].open('first result');
  scene.mention(scene.bob, 'anybody there?');
  await expect.poll(() => workers.map((worker) => worker.isHealthy())).toEqual([false, false]);
  await delay(11_000);
  await server.start();
  for (const text of ['first result', 'heard you']) await scene.sees(text);
  // Past the moment at which late heartbeats are looked for again.
  await delay(6000);
  answers['job-after'].open('second result');
  await scene.settled();

  for (const text of ['first result', 'heard you', 'second result']) expect(scene.posts(text)).toHaveLength(1);
  expect(scene.model.requests).toHaveLength(3);
  expect(workers.map((worker) => worker.isHealthy())).toEqual([true, true]);
});

test('a worker stops when it is told to, though the database is down', async () => {
  const server = await Postgres.open();
  onTestFinished(() => server.close());
  const scene = await Scene.open({ app: GATEWAY, sqlite: true, config: { database: server.url }, script: never });
  const worker = await launchWorker(scene, 'one');
  scene.mention(scene.alice, 'hello');
  await expect.poll(() => scene.model.requests).toHaveLength(1);
  scene.expectErrors = true;

  await server.stop('fast');
  worker.kill('SIGTERM');

  expect(await worker.exited).toEqual([0, null]);
});

test('what a command commits is noticed by the bot, with nothing more sent after the commit', async () => {
  const scene = await Scene.open();
  const { store, outbox } = await openCore(configOf(scene), scene.clock, pino({ level: 'silent' }));
  const place = { id: scene.general.id, kind: 'channel' as const, guildId: scene.guild.id };

  const committed = store.transaction('everything', async (tx) => {
    tx.afterCommit(() => {
      throw new Error('died');
    });
    await outbox.say(tx, place, { text: 'last words' });
  });
  await expect(committed.finally(() => store.close())).rejects.toThrow('died');

  await scene.sees('last words');
});

test('a transaction that fails takes neither its neighbours with it, nor its signals to other processes', async () => {
  const scene = await Scene.open();
  const { store } = await openCore(configOf(scene), scene.clock, pino({ level: 'silent' }));
  scene.beforeClose.push(() => store.close());
  const heard: string[] = [];
  scene.app!.core.store.listen((signal) => signal.kind === 'steer' && heard.push(signal.sessionKey));
  const attempt = (key: string, sql: string) =>
    store.transaction('everything', async (tx) => {
      tx.settings.put({ key, value: '' });
      tx.signal({ kind: 'steer', sessionKey: key });
      await tx.query(sql, []);
    });

  const outcomes = await Promise.allSettled([attempt('bad', 'select 1 / 0'), attempt('good', 'select 1')]);

  expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
  await expect.poll(() => heard).toContain('good');
  expect(heard).toEqual(['good']);
  expect([await store.settings.get('bad'), await store.settings.get('good')].map(Boolean)).toEqual([false, true]);
});
