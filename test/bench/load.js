// `npm run bench:load`: 1,000 runs streaming at once, a tree of 420 runs, a 1 MB answer, and memory over 100,000 turns.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { median, printTable, quantile, Rig, timed } from './rig.js';

const RUNS = 1000;
const RUNS_PER_CHANNEL = 20;
const CHUNK_EVERY_MS = 200;
const TURNS = Number(process.argv[2] ?? 100_000);
const FAN_OUT = 20;
const THREADS = 50;
const rows = [];

async function freePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

async function manyStreams() {
  const port = await freePort();
  const rig = await Rig.open('heddle', { config: { http: { port } } });
  const { discord, model, person } = rig;
  await rig.launch();
  const threads = [];
  for (let i = 0; i < RUNS; i++) {
    if (i % RUNS_PER_CHANNEL === 0) rig.general = discord.addChannel(rig.guild, `channel-${i}`);
    threads.push(await rig.thread());
  }
  // From here on the bot keeps to Discord's real limit, which is what sheds previews.
  await rig.stop();
  rig.config.channels.discord.requestsPerSecond = 50;
  await rig.launch();
  let [streaming, ending] = [0, false];
  async function* chunks() {
    streaming++;
    while (!ending) yield await delay(CHUNK_EVERY_MS, 'a few more words ');
    yield 'the end';
  }
  model.script = () => ({ chunks: chunks() });
  for (const thread of threads) discord.say(person, thread, 'go on');
  while (streaming < RUNS) await delay(100);
  await delay(3000);
  const eventLoop = async () =>
    /^nodejs_eventloop_lag_p99_seconds (\S+)/m.exec(
      await (await fetch(`http://127.0.0.1:${port}/metrics`)).text(),
    )?.[1];
  await eventLoop();
  const waits = [];
  for (let i = 0; i < 100; i++) {
    waits.push(await timed(() => discord.command(person, rig.general, 'subagents list').acknowledged()));
    await delay(100);
  }
  rows.push([`${RUNS} streams: memory (MB)`, rig.memoryMb()]);
  rows.push([`${RUNS} streams: event-loop delay, p99 (ms)`, (await eventLoop()) * 1000]);
  rows.push([`${RUNS} streams: a command acknowledged, p50 (ms)`, median(waits)]);
  rows.push([`${RUNS} streams: a command acknowledged, p99 (ms)`, quantile(waits, 0.99)]);
  ending = true;
  rows.push([
    `${RUNS} streams: all answers posted (s)`,
    (await timed(async () => {
      for (const thread of threads) await rig.answered(thread, 'the end');
    })) / 1000,
  ]);
  await rig.close();
}

const spawns = (count, task) => Array.from({ length: count }, () => ({ name: 'sessions_spawn', args: { task } }));

async function trees() {
  const rig = await Rig.open('heddle', { subagents: { maxSpawnDepth: 2 } });
  const { discord, model } = rig;
  await rig.launch();
  const ask = (text) => {
    const channel = discord.addChannel(rig.guild, `tree-${++rig.pings}`);
    discord.say(discord.owner, channel, `<@${discord.botId}> ${text}`);
    return channel;
  };
  let [calledAt, work] = [0, undefined];
  model.script = (request) => {
    const [task, isFirstCall] = [request.messages[0].text, request.messages.every(({ role }) => role === 'user')];
    if (task.startsWith('work')) return work(request);
    if (!isFirstCall) return request.latest.includes('[announce]') ? 'all done' : 'NO_REPLY';
    calledAt = performance.now();
    if (task.endsWith('one')) return { calls: spawns(1, 'work') };
    return {
      calls: [
        ...spawns(FAN_OUT, task.startsWith('lead') ? 'work' : 'lead'),
        { name: 'sessions_yield', args: { until: 'all' } },
      ],
    };
  };

  const starts = [];
  work = () => String(starts.push(performance.now() - calledAt));
  for (let i = 0; i < 15; i++) await rig.answered(ask('one'), 'all done');
  rows.push(["From a spawn call to the child's first request, p50 (ms)", median(starts)]);

  work = () => 'done';
  rows.push([
    `A tree of ${FAN_OUT} x ${FAN_OUT} runs, start to answer (ms)`,
    await timed(() => rig.answered(ask('many'), 'all done')),
  ]);

  const kills = [];
  for (let i = 0; i < 5; i++) {
    const aborts = [];
    work = ({ signal }) => {
      aborts.push(once(signal, 'abort'));
      return new Promise(() => {});
    };
    const channel = ask('many');
    while (aborts.length < FAN_OUT * FAN_OUT) await delay(100);
    await delay(500);
    const started = performance.now();
    const reply = discord.command(discord.owner, channel, 'stop').reply();
    await Promise.all(aborts);
    kills.push(performance.now() - started);
    await reply;
  }
  rows.push([`Stopping it, until all ${FAN_OUT * FAN_OUT} streams are closed, p50 (ms)`, median(kills)]);
  await rig.close();
}

async function hugeAnswer() {
  const rig = await Rig.open('heddle');
  await rig.launch();
  const text = 'A line of **Markdown**, with `code` and some more words.\n'.repeat(17_600);
  for (const chunkChars of [text.length, 20]) {
    const samples = [];
    rig.model.script = () => ({ chunks: text.match(new RegExp(`[^]{1,${chunkChars}}`, 'g')) });
    for (let i = 0; i < 5; i++) {
      const channel = rig.discord.addChannel(rig.guild, `huge-${chunkChars}-${i}`);
      rig.discord.say(rig.person, channel, `<@${rig.discord.botId}> write a lot`);
      samples.push(
        await timed(() =>
          rig.discord.waitFor(() => channel.history.some(({ attachments }) => attachments.length), 60_000),
        ),
      );
    }
    rows.push([`A 1 MB answer in ${Math.ceil(text.length / chunkChars)} chunks (ms)`, median(samples)]);
  }
  await rig.close();
}

async function manyTurns() {
  const rig = await Rig.open('heddle', { window: 8000 });
  await rig.launch();
  const threads = [];
  while (threads.length < THREADS) threads.push(await rig.thread());
  for (let fifth = 1; fifth <= 5; fifth++) {
    const talk = async (thread) => {
      for (let i = 0; i < TURNS / 5 / THREADS; i++) await rig.ping(thread);
    };
    await Promise.all(threads.map(talk));
    rig.discord.requests.length = 0;
    rows.push([`Memory after ${(TURNS / 5) * fifth} turns (MB)`, rig.memoryMb()]);
  }
  await rig.close();
}

await manyStreams();
await trees();
await hugeAnswer();
if (TURNS > 0) await manyTurns();
printTable(['', 'Heddle'], rows);
