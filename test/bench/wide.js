// `npm run bench:wide`: commands, buttons, tools and subcommands, on a nearly empty store and on a large one.
import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { fill } from './fill.js';
import { BIN, echo, printTable, Rig, sideBySide, timed } from './rig.js';

const LARGE = { sessions: 100_000, bindings: 10_000, messages: 10_000 };
const SAMPLES = 15;

const rigs = [await Rig.open('heddle'), await Rig.open('heddle')];
for (const rig of rigs) {
  await rig.launch();
  [rig.long, rig.short, rig.owner] = [await rig.thread(), await rig.thread(), rig.discord.owner];
  await rig.stop();
}
await fill(rigs[1], rigs[1].long, LARGE);

const rows = [];
async function measure(name, sample, times = SAMPLES) {
  const [small, large] = await sideBySide(rigs, times, sample);
  process.stderr.write(`${name}\n`);
  rows.push([name, small, large, `${(large / small).toFixed(2)}x`]);
}

await measure('Launch to first reply', (rig) => rig.stop().then(() => rig.launch()), 7);
await measure('A turn', (rig) => delay(20).then(() => rig.ping(rig.short)), 60);
await measure('A turn after 10,000 messages', (rig) => delay(20).then(() => rig.ping(rig.long)), 60);

const command = (rig, words, values = {}, channel = rig.general) =>
  rig.discord.command(rig.owner, channel, words, values).reply();
const [inChannel, inThread] = [(rig) => rig.general, (rig) => rig.short];
const measureCommand = (words, values = {}, { where = inChannel, note = '' } = {}) =>
  measure(`/${words}${note}`, (rig) => delay(20).then(() => timed(() => command(rig, words, values, where(rig)))));
await measureCommand('subagents list');
await measureCommand('subagents list', { scope: 'server' }, { note: ' (server)' });
await measureCommand('subagents info', { target: '2' });
await measureCommand('subagents log', { target: '2' });
await measureCommand('subagents log', { target: '1' }, { note: ' (10,000 messages)' });
await measureCommand('subagents send', { target: '2', message: 'ping 0' });
await measureCommand('subagents kill', { target: 'all' });
await measureCommand('focus', { target: '2' }, { where: inThread });
await measureCommand('session idle', { duration: '2h' }, { where: inThread });
await measureCommand('session max-age', { duration: '7d' }, { where: inThread });
await measureCommand('mode', { work: 'build' });
for (const words of ['agents', 'stop', 'tools', 'usage', 'access list', 'access resume', 'schedules'])
  await measureCommand(words);
await measure('/unfocus', async (rig) => {
  const ms = await timed(() => command(rig, 'unfocus', {}, rig.short));
  await command(rig, 'focus', { target: '2' }, rig.short);
  return ms;
});
for (const target of ['', 'old task 5']) {
  const complete = (rig) => rig.discord.autocomplete(rig.owner, rig.general, 'subagents info', { target }).choices();
  await measure(`Autocomplete "${target}"`, (rig) => timed(() => complete(rig)));
}

for (const rig of rigs) rig.model.script = () => new Promise(() => {});
const click = (rig, label) => rig.discord.click(rig.owner, rig.card, label);
const buttons = {
  '/subagents spawn': (rig) => command(rig, 'subagents spawn', { task: `held ${rig.pings}.` }),
  '/subagents steer': (rig) => command(rig, 'subagents steer', { target: `held ${rig.pings}.`, message: 'go left' }),
  'Log button': (rig) => click(rig, 'Log').reply(),
  'Steer button': (rig) => click(rig, 'Steer').modal(),
  'Stop button': (rig) => click(rig, 'Stop').reply(),
  'Stop this run': (rig) => rig.discord.messageCommand(rig.owner, rig.card, 'Stop this run').reply(),
};
for (const [name, press] of Object.entries(buttons)) {
  await measure(name, async (rig) => {
    rig.pings++;
    if (name !== '/subagents spawn') {
      await buttons['/subagents spawn'](rig);
      rig.card = await rig.answered(rig.general, `held ${rig.pings}.`);
    }
    const ms = await timed(() => press(rig));
    await command(rig, 'stop');
    return ms;
  });
}

const calls = {
  write: { path: 'a.txt', content: 'one two\n'.repeat(500) },
  read: { path: 'a.txt' },
  glob: { pattern: '*.txt' },
  grep: { pattern: 'two' },
  exec: { command: 'true' },
  attach: { path: 'a.txt' },
  memory_write: { name: 'a', text: 'a fact' },
  memory_read: {},
  read_messages: {},
  todo_write: { items: ['one'] },
  todo_read: {},
  subagents: {},
  agents_list: {},
  session_status: {},
  sessions_list: {},
  sessions_history: { target: '#1' },
  sessions_send: { target: '#2', message: 'ping 0' },
  delegate_task: { prompt: 'ping 0' },
};
for (const [name, args] of Object.entries(calls)) {
  await measure(`Tool ${name}, from call to result`, async (rig) => {
    let [calledAt, ms] = [0, 0];
    const done = `done ${++rig.pings}`;
    rig.model.script = (request) => {
      if (request.system.startsWith('You are a sub-agent')) return echo(request);
      if (calledAt === 0) {
        calledAt = performance.now();
        return { calls: [{ name, args }] };
      }
      ms = performance.now() - calledAt;
      if (/^(Invalid arguments|You have no tool)/.test(request.latest)) throw new Error(request.latest);
      return done;
    };
    rig.discord.say(rig.owner, rig.general, `<@${rig.discord.botId}> use it`);
    await rig.answered(rig.general, done);
    return ms;
  });
}
await measure('/new', (rig) => timed(() => command(rig, 'new')));

for (const rig of rigs) rig.model.script = echo;
for (const words of [
  'tasks list',
  'tasks maintenance',
  'doctor',
  'run hello',
  'backup copy',
  'forget --person 100000000000000001 --yes',
]) {
  const run = async (rig) => {
    rmSync(join(rig.folder, 'copy'), { recursive: true, force: true });
    const running = promisify(execFile)(process.execPath, [BIN, ...words.split(' ')], { cwd: rig.folder });
    running.child.stdin.end();
    return timed(() => running);
  };
  await measure(`heddle ${words.replace(/ (copy|hello|--.*)/, '')}`, run, 3);
}

await Promise.all(rigs.map((rig) => rig.close()));
printTable(['Median ms', 'Small store', 'Large store', 'Ratio'], rows);
