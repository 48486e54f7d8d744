// `npm run bench:cluster`. The method is in docs/scaling.md.
import { spawn as startProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { createDatabase, Postgres } from '../support/postgres.js';
import { never, Scene } from '../support/scene.js';
import { launch, launchWorker } from './support.js';

const SLOTS = 8;
const WARM_UP_MS = 5000;
const MEASURE_MS = 15_000;
const PLENTY = 1e9;

const lines: string[] = [];
const report = (line: string) => lines.push(`${line} (load ${loadavg()[0]?.toFixed(1)})`);
const quantile = (values: number[], share: number) =>
  (values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)] ?? NaN).toFixed(0);
const spread = (values: number[]) => `${quantile(values, 0.5)} ms median, ${quantile(values, 0.95)} ms p95`;

/** Linux only, in ticks of 10 ms. */
function cpuMs(processes: { pid?: number }[]) {
  const ticks = processes.flatMap(({ pid }) => readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15));
  return ticks.reduce((sum, field) => sum + Number(field) * 10, 0);
}

let own: Postgres | undefined;
beforeAll(async () => {
  if (!process.env.DATABASE_URL) own = await Postgres.open({ fsync: true });
});
afterAll(async () => {
  await own?.close();
  process.stdout.write(`\n${availableParallelism()} cores, Node ${process.version}\n${lines.join('\n')}\n`);
});

/** The same database, with this many milliseconds added to each round trip. */
async function farAway(url: string, ms: number) {
  const script = new URL('far-away.js', import.meta.url).pathname;
  const relay = startProcess(process.execPath, [script, new URL(url).port, String(ms)]);
  onTestFinished(() => void relay.kill());
  const [port] = await once(relay.stdout, 'data');
  return Object.assign(new URL(url), { port: String(port).trim() }).href;
}

const idleMs = () => cpus().reduce((sum, { times }) => sum + times.idle, 0);

async function cluster(
  workerCount: number,
  script: (request: ScriptedRequest) => Promise<string>,
  { slots = SLOTS, addedMs = 0 } = {},
) {
  const { url, drop } = await createDatabase(own?.url ?? process.env.DATABASE_URL!);
  onTestFinished(drop);
  const config = {
    database: addedMs > 0 ? await farAway(url, addedMs) : url,
    agents: { defaults: { maxConcurrent: 1000 } },
    limits: { messagesPerMinute: PLENTY },
    budget: { userDailyTokens: PLENTY, guildDailyTokens: PLENTY },
  };
  const scene = await Scene.open({ start: false, sqlite: true, config, script });
  const gateway = await launch(scene, 'gateway', ['gateway']);
  const names = Array.from({ length: workerCount }, (_, i) => `worker-${i}`);
  const workers = await Promise.all(names.map((name) => launchWorker(scene, name, '--slots', String(slots))));
  return { scene, gateway, workers };
}

/** In each conversation somebody writes again as soon as they are answered. */
async function converse({ scene, gateway, workers }: Awaited<ReturnType<typeof cluster>>, conversations: number) {
  const waits: number[] = [];
  const over = new AbortController();
  const talking = Array.from({ length: conversations }, async (_, i) => {
    const channel = scene.discord.addChannel(scene.guild, `channel-${i}`);
    await delay((i * 1000) / conversations);
    while (!over.signal.aborted) {
      const started = performance.now();
      const question = scene.mention(scene.alice, 'ping', channel);
      const isAnswered = () =>
        channel.history.slice(-2).find(({ id, content }) => id > question.id && content === 'pong');
      await scene.discord.waitFor(isAnswered, 60_000);
      waits.push(performance.now() - started);
    }
  });
  await delay(WARM_UP_MS);
  const before = { turns: waits.length, at: performance.now(), gateway: cpuMs([gateway]), workers: cpuMs(workers) };
  const idleBefore = idleMs();
  await delay(MEASURE_MS);
  const idle = `${(((idleMs() - idleBefore) * 100) / MEASURE_MS / cpus().length).toFixed(0)}% of the machine idle`;
  const measured = waits.slice(before.turns);
  const perTurn = (ms: number) => (ms / measured.length).toFixed(1);
  const cpu = `CPU per turn: gateway ${perTurn(cpuMs([gateway]) - before.gateway)} ms, workers ${perTurn(cpuMs(workers) - before.workers)} ms`;
  const rate = (measured.length * 1000) / (performance.now() - before.at);
  over.abort();
  await Promise.all(talking);
  expect(measured.length).toBeGreaterThan(0);
  return { waits: measured, rate, cpu, idle };
}

test.each([1, 2, 4])('%i workers, and a model that takes a second', async (count) => {
  const parts = await cluster(count, () => delay(1000, 'pong'));
  const full = await converse(parts, count * SLOTS * 2);
  report(`${count} workers, every slot busy: ${full.rate.toFixed(1)} turns/s; ${full.cpu}`);
  const { waits } = await converse(parts, (count * SLOTS * 3) / 4);
  report(`${count} workers, 3 slots in 4 busy: own time per turn ${spread(waits.map((ms) => ms - 1000))}`);
});

test.each([0, 1])(
  'the ceiling, with a model that takes no time and %i ms added to each round trip',
  async (addedMs) => {
    const { rate, cpu, idle } = await converse(await cluster(2, async () => 'pong', { slots: 16, addedMs }), 32);
    report(`32 channels, instant model, Postgres ${addedMs} ms away: ${rate.toFixed(1)} turns/s; ${cpu}; ${idle}`);
  },
);

test('steer, kill and takeover', async () => {
  const { scene, workers } = await cluster(2, never);
  const { requests } = scene.model;
  const spawn = async () => {
    const count = requests.length;
    await scene.command(scene.alice, 'subagents spawn', { task: 'think' });
    await expect.poll(() => requests.length).toBe(count + 1);
  };
  const untilCut = async (words: string, values: object) => {
    await delay(100);
    const [started, cut] = [performance.now(), once(requests.at(-1)!.signal, 'abort')];
    const answered = scene.command(scene.alice, words, values);
    const ms = await cut.then(() => performance.now() - started);
    await answered;
    return ms;
  };
  const [steers, kills]: [number[], number[]] = [[], []];
  for (let number = 1; number <= 30; number++) {
    await spawn();
    steers.push(await untilCut('subagents steer', { target: String(number), message: 'otherwise' }));
    await expect.poll(() => requests.length).toBe(number * 2);
    kills.push(await untilCut('subagents kill', { target: String(number) }));
  }
  report(`From a command to the model call being cut: steer ${spread(steers)}; kill ${spread(kills)}`);

  await spawn();
  const [started, count] = [performance.now(), requests.length];
  workers[Number(requests.at(-1)?.apiKey?.slice(-1))]?.kill('SIGKILL');
  await expect.poll(() => requests.length).toBe(count + 1);
  report(`From kill -9 to the run going on elsewhere: ${((performance.now() - started) / 1000).toFixed(1)} s`);
});
