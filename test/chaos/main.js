// `npm run chaos`. The method is in docs/reliability.md.
import { Command, InvalidArgumentError, Option } from 'commander';
import { landings } from './landings.js';
import { run } from './run.js';
import { SABOTAGES } from './sabotage.js';

const TOTALS = ['kills', 'SIGTERMs', 'messages', 'follow-ups', 'results', 'threads', 'effects', 'setbacks'];
const PRESSES = ['Stops', 'Resumes', 'stale Resumes', 'unanswered presses'];
const FAULTS = [
  'Discord faults',
  'gateway faults',
  'nonce expiries',
  'model faults',
  'model outages',
  'losses of access',
];

function whole(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1.');
  return Number(text);
}

const wholeOrNone = (text) => (text === '0' ? 0 : whole(text));

const options = new Command('npm run chaos --')
  .option('--kills <count>', 'how often to kill -9', whole, 25)
  .option('--landings <count>', 'changes to copy, undo and land, with a kill during each of the three', wholeOrNone, 3)
  .option('--seed <number>', 'seeds every choice, though not the timing', whole, 1)
  .option('--round <count>', 'kills between two checks', whole, 25)
  .option('--outage <seconds>', 'how long a model outage lasts (default: a second for every 5 kills, up to 60)', whole)
  .option('--patience <seconds>', 'how long the bot may be silent before what is missing counts as lost', whole, 60)
  .option('--cluster <url>', 'run a gateway and three workers on this empty Postgres database')
  .addOption(
    new Option('--sabotage <name>', 'break a copy of the bot, and pass only if the checker notices').choices([
      ...Object.keys(SABOTAGES),
      'all',
    ]),
  )
  .parse()
  .opts();
options.outage ??= Math.min(Math.ceil(options.kills / 5), 60);

if (options.sabotage) {
  const names = options.sabotage === 'all' ? Object.keys(SABOTAGES) : [options.sabotage];
  const missed = [];
  for (const sabotage of names) {
    const { faults, counts } = await run({ ...options, sabotage });
    if (!faults.includes(SABOTAGES[sabotage].finds)) missed.push(sabotage);
    console.log(`${sabotage}: ${[...new Set(faults)].join(', ') || 'nothing'} found in ${counts.kills ?? 0} kills`);
  }
  console.log(
    `chaos: ${names.length - missed.length} of ${names.length} sabotages caught${missed.map((name) => `; missed ${name}`).join('')}`,
  );
  process.exit(missed.length > 0 ? 1 : 0);
}

// Each of its rounds has three kills. It runs on SQLite alone.
if (options.landings > 0 && !options.cluster) {
  const { faults, counts } = await landings({ rounds: options.landings, seed: options.seed });
  for (const fault of faults) console.log(fault);
  const outcomes = Object.entries(counts).map(([name, count]) => `${count} ${name}`);
  console.log(`landings: ${faults.length} faults; ${outcomes.join(', ')}`);
  if (faults.length > 0) process.exit(1);
}

const { faults, counts, seconds } = await run(options);
const list = (names) => names.map((name) => `${counts[name] ?? 0} ${name}`).join(', ');
console.log(
  `Stopped: ${list(
    Object.keys(counts)
      .filter((name) => name.startsWith('at '))
      .sort(),
  )}`,
);
console.log(
  `chaos: ${faults.length} faults, ${list(['tombstones', 'threads given up'])}; ${list(TOTALS)}; ${list(PRESSES)};  ${list(FAULTS)}; seed ${options.seed}, ${seconds.toFixed(0)} s`,
);
process.exit(faults.length > 0 ? 1 : 0);
