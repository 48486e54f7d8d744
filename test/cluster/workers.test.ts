import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { call, gate, hasResults, never, Scene } from '../support/scene.js';
import { GATEWAY, startWorker } from './support.js';

const lane = (maxConcurrent: number) => ({ agents: { defaults: { subagents: { maxConcurrent } } } });
const taskOf = (latest: string) => /job-\w+/.exec(latest)?.[0] ?? '';

test('a lane holds its cap across workers, and a backlog drains through all of them', async () => {
  const full = gate<void>();
  let [active, most] = [0, 0];
  const scene = await Scene.open({
    app: GATEWAY,
    config: lane(3),
    async script({ latest }) {
      most = Math.max(most, ++active);
      await full.opened;
      active--;
      return `did ${taskOf(latest)}`;
    },
  });
  for (const name of ['one', 'two']) await startWorker(scene, name, 2);
  const tasks = Array.from({ length: 10 }, (_, i) => `job-${i}`);
  for (const [i, task] of tasks.entries())
    await scene.command(i % 2 ? scene.alice : scene.bob, 'subagents spawn', { task });
  await expect.poll(() => active).toBe(3);
  await scene.sees(/number \d in line/);
  full.open();
  await scene.settled();

  expect(most).toBe(3);
  expect(new Set(scene.model.requests.map(({ apiKey }) => apiKey))).toEqual(new Set(['one', 'two']));
  for (const task of tasks) expect(scene.posts(`did ${task}`)).toHaveLength(1);
});

test('people are served in rotation, and each in order', async () => {
  const scene = await Scene.open({ app: GATEWAY, config: lane(1) });
  for (const task of ['job-a1', 'job-a2', 'job-a3', 'job-a4'])
    await scene.command(scene.alice, 'subagents spawn', { task });
  for (const task of ['job-b1', 'job-b2']) await scene.command(scene.bob, 'subagents spawn', { task });

  await startWorker(scene, 'one');
  await scene.settled();

  expect(scene.model.requests.map(({ latest }) => taskOf(latest).slice(4)).join(' ')).toBe('a1 b1 a2 b2 a3 a4');
});

test('one session runs in one place at a time, and in order', async () => {
  let [active, most] = [0, 0];
  const scene = await Scene.open({
    app: GATEWAY,
    async script({ latest }) {
      most = Math.max(most, ++active);
      await new Promise((resolve) => setTimeout(resolve, 20));
      active--;
      return `did ${taskOf(latest)}`;
    },
  });
  for (const name of ['one', 'two', 'three']) await startWorker(scene, name);
  const tasks = Array.from({ length: 8 }, (_, i) => `job-${i}`);
  for (const [i, task] of tasks.entries()) scene.mention(i % 2 ? scene.alice : scene.bob, task);
  await scene.sees('did job-7');

  expect(most).toBe(1);
  expect(scene.posts('did').map(({ content }) => taskOf(content))).toEqual(tasks);
});

test('steer and kill reach the worker that has the turn', async () => {
  const scene = await Scene.open({ app: GATEWAY, script: never });
  for (const name of ['one', 'two']) await startWorker(scene, name);
  await scene.command(scene.alice, 'subagents spawn', { task: 'think' });
  await expect.poll(() => scene.model.requests).toHaveLength(1);

  await scene.command(scene.alice, 'subagents steer', { target: '1', message: 'think harder' });
  await expect.poll(() => scene.model.requests[1]?.latest).toContain('think harder');
  await scene.command(scene.alice, 'subagents kill', { target: '1' });

  await expect.poll(() => scene.model.requests.map(({ aborted }) => aborted)).toEqual([true, true]);
});

test('a worker that is stopped hands its turn to another', async () => {
  const scene = await Scene.open({ app: GATEWAY, script: ({ apiKey }) => (apiKey === 'old' ? never() : 'the answer') });
  const old = await startWorker(scene, 'old');
  scene.mention(scene.alice, 'hello');
  await expect.poll(() => scene.model.requests).toHaveLength(1);
  await startWorker(scene, 'new');

  await old.stop(0);

  await scene.sees('the answer');
  expect(scene.model.requests.map(({ apiKey }) => apiKey)).toEqual(['old', 'new']);
});

test('a session that moves is told that its background command is gone, and it is', async () => {
  const isAlive = (pid: number) => {
    try {
      return process.kill(pid, 0);
    } catch {
      return false;
    }
  };
  let id = '';
  const scene = await Scene.open({
    app: GATEWAY,
    config: { agents: { defaults: { sandbox: { mode: 'off' } } } },
    script(request) {
      const { latest } = request;
      if (latest.includes('hold')) return never();
      if (latest.includes('serve'))
        return call('exec', { command: `echo $$ > ${pidFile}; exec sleep 60`, background: true });
      if (!hasResults(request)) return call('process', { action: 'output', id });
      id ||= /\b[0-9a-f]{8}\b/.exec(latest)?.[0] ?? '';
      return `result: ${latest}`;
    },
  });
  const pidFile = join(scene.folder, 'pid');
  await startWorker(scene, 'one', 1);
  scene.mention(scene.owner, 'serve');
  await scene.sees('result');
  await expect.poll(() => Number(readFileSync(pidFile, 'utf8'))).toBeGreaterThan(0);
  scene.mention(scene.owner, 'hold', scene.discord.addChannel(scene.guild, 'other'));
  await expect.poll(() => scene.model.requests).toHaveLength(3);
  await startWorker(scene, 'two');

  scene.mention(scene.owner, 'how is it doing?');

  await scene.sees('That process is gone');
  await expect.poll(() => isAlive(Number(readFileSync(pidFile, 'utf8')))).toBe(false);
});

test('text that Postgres would refuse is stored and found', async () => {
  const scene = await Scene.open({ script: ({ latest }) => `kept ${latest.includes('a\0b')}` });
  await scene.command(scene.alice, 'subagents spawn', { task: 'a\0b \ud800', label: 'a\0b' });
  await scene.sees('kept true');

  for (const target of ['#99999999999999999999999', 'x\0'])
    expect(textOf(await scene.command(scene.alice, 'subagents info', { target }))).toMatch(/No (run|sub-agent)/i);
  expect(textOf(await scene.command(scene.alice, 'subagents info', { target: 'a\0b' }))).toContain('#1');
});

test('a worker that is stopped while it claims a turn gives the turn back', async () => {
  const scene = await Scene.open({ app: GATEWAY, script: ({ apiKey }) => (apiKey === 'old' ? never() : 'the answer') });
  const old = await startWorker(scene, 'old');
  const { turns, store } = old.core;
  const [run, stopped] = [turns.run.bind(turns), gate<Promise<void>>()];
  turns.run = async (key) => {
    stopped.open(old.stop(0));
    await store.query('select pg_sleep(0.1)', []);
    return run(key);
  };
  scene.mention(scene.alice, 'hello');
  await stopped.opened;

  await startWorker(scene, 'new');

  await scene.sees('the answer');
  expect(scene.model.requests.map(({ apiKey }) => apiKey)).toEqual(['new']);
});
