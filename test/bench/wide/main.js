// `npm run bench:wide`: every command, button, tool and subcommand, on stores and inputs of several sizes.
//
// A case is `{ name, size, run }`. `run(stage, size)` sets up what it needs, does one thing, and returns what the
// stage's method returned for it. `size` is the usual size of its input, such as `[5, 'files']`.
import { Command } from 'commander';
import { median, printTable, Rig } from '../rig.js';
import * as commandLine from './cases/command-line.js';
import * as conversation from './cases/conversation.js';
import * as repository from './cases/repository.js';
import * as sessionTools from './cases/session-tools.js';
import * as subAgents from './cases/sub-agents.js';
import * as workTools from './cases/work-tools.js';
import { registered } from './registered.js';
import { Stage } from './stage.js';

const CASES = [conversation, subAgents, repository, sessionTools, workTools, commandLine].flatMap(({ cases }) => cases);
const MAX_SAMPLES = 7;

const pattern = (text) => new RegExp(text, 'i');
const options = new Command('bench:wide')
  .option('--only <pattern>', 'run the cases whose names match', pattern)
  .option('--skip <pattern>', 'leave out the cases whose names match', pattern)
  .option('--sessions <numbers>', 'the sizes of the stores', '0,100000,1000000')
  .option('--stores <folder>', 'keep the filled stores there, and use those that it has')
  .option('--seconds <number>', 'take no more samples of a figure after this long', Number, 1)
  .option('--tiny', 'run each case once on a small store, to see that it works')
  .parse()
  .opts();

function fail(reason) {
  console.error(`FAILED ${reason}`);
  process.exitCode = 1;
}

async function sample(one, { stage, factor }) {
  await stage.reset();
  return one.run(stage, one.size && one.size[0] * factor);
}

/** The columns take turns, so that a busy machine slows them alike. A first sample is cold, and seldom the median. */
async function measure(one, columns, covered) {
  const series = columns.map((column) => ({ column, times: [], spentMs: 0 }));
  const limitMs = options.seconds * 1000;
  for (let round = 0; round < (options.tiny ? 1 : MAX_SAMPLES); round++) {
    for (const each of series) {
      if (each.spentMs > (round < 2 ? Math.max(limitMs, 3000) : limitMs)) continue;
      const started = performance.now();
      const { ms, covers } = await sample(one, each.column);
      each.spentMs += performance.now() - started;
      each.times.push(ms);
      covered.add(covers);
    }
  }
  return series.map(({ times }) => median(times));
}

const sizes = options.tiny ? [200] : options.sessions.split(',').map(Number);
const chosen = CASES.filter(({ name }) => (options.only?.test(name) ?? true) && !options.skip?.test(name));
const stages = [];
const close = () => Promise.all(stages.map((stage) => stage.close()));
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void close().finally(() => process.exit(1)));
const rows = [];
const covered = new Set();
if (chosen.length === 0) fail('No case has such a name.');
try {
  for (const sessions of sizes) {
    const stage = new Stage(await Rig.open('heddle', { window: 1_000_000 }));
    stages.push(stage);
    await stage.open(sessions, options.stores);
  }
  const usual = stages.map((stage) => ({ stage, factor: 1 }));
  const tenfold = { stage: stages.at(-1), factor: 10 };
  for (const one of chosen) {
    try {
      const figures = await measure(one, one.size && !options.tiny ? [...usual, tenfold] : usual, covered);
      const input = one.size ? [one.size.join(' '), figures[usual.length] ?? ''] : ['', ''];
      rows.push([one.name, ...figures.slice(0, usual.length), ...input]);
      if (!options.tiny) console.error(`${one.name}: ${figures.map((ms) => ms.toFixed(1)).join(', ')}`);
    } catch (error) {
      fail(`${one.name}: ${error.message}`);
    }
  }
  if (chosen.length === CASES.length) {
    for (const name of await registered(stages[0])) if (!covered.has(name)) fail(`Nothing times ${name}.`);
  }
  for (const { discord } of stages) discord.violations.forEach(fail);
} finally {
  await close();
}

const stores = sizes.map((sessions) => `${sessions.toLocaleString('en')} sessions`);
if (options.tiny) console.log(`${rows.length} of ${chosen.length} cases work.`);
else printTable(['Median ms', ...stores, 'Usual input', '10× input'], rows);
