// How long copies of a repository of 10,000 files take, through the running bot. Run `node scripts/ready.js` first.
import { execSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { echo, median, printTable, Rig, timed } from './rig.js';

const FILES = 10_000;
const SUB_AGENTS = 5;
const FOLLOW_UPS = 3;

const rig = await Rig.open('heddle');
const { discord, general, model } = rig;
const root = join(rig.folder, 'repo');
for (let i = 0; i < FILES; i++) {
  mkdirSync(join(root, `d${i % 500}`), { recursive: true });
  writeFileSync(join(root, `d${i % 500}`, `f${i}`), randomBytes(2000).toString('hex').replace(/.{60}/g, '$&\n'));
}
const commit = 'git -c gc.auto=0 -c user.name=A -c user.email=a@example.test commit -qm Start';
execSync(`git init -qb main && git add . && ${commit} && git gc -q`, { cwd: root });
rig.person = discord.owner;
rig.config.agents.list = [{ id: 'main', workspace: root }];

let edits = 0;
let firstCallAt;
model.script = (request) => {
  firstCallAt ??= performance.now();
  if (!request.system.startsWith('You are a sub-agent')) return echo(request);
  if (request.latest.includes('Wrote')) return `changed ${edits}`;
  return { calls: [{ name: 'write', args: { path: 'd1/f1', content: `edit ${edits}` } }] };
};

/** The ms from a request for an edit to the first model call. `ask` gives the thread. */
async function untilModel(ask) {
  edits += 1;
  firstCallAt = undefined;
  const started = performance.now();
  await rig.answered(await ask(), `changed ${edits}`);
  return firstCallAt - started;
}

const spawn = () => discord.command(rig.person, general, 'subagents spawn', { task: 'edit', thread: true }).reply();
const [copies, checkpoints, diffs] = [[], [], []];
await rig.launch();
for (let i = 0; i < SUB_AGENTS; i++) {
  copies.push(await untilModel(() => spawn().then(() => discord.threads(general).at(-1))));
  const thread = discord.threads(general).at(-1);
  for (let j = 0; j < FOLLOW_UPS; j++) {
    checkpoints.push(await untilModel(() => discord.say(rig.person, thread, 'edit') && thread));
    diffs.push(await timed(() => discord.command(rig.person, thread, 'diff').reply()));
  }
}
await spawn();
const pings = [];
for (let i = 0; i < 8; i++) pings.push(await rig.ping(general, `<@${discord.botId}> `));

const row = (name, times) => [name, median(times), Math.max(...times)];
printTable(
  ['ms', 'median', 'most'],
  [
    row('From a spawn to its first model call, with a copy and a checkpoint', copies),
    row('From a follow-up to its first model call, with a checkpoint', checkpoints),
    row('/diff', diffs),
    row('Another answer, while a copy is made', pings),
  ],
);
await rig.close();
