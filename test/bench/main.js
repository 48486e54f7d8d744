// `npm run bench`: Heddle beside the floor.
import { setTimeout as delay } from 'node:timers/promises';
import { echo, median, printTable, Rig, sideBySide, timed } from './rig.js';

const LAUNCHES = 7;
const FOLLOW_UPS = 30;
const THREADS = 50;
const TURNS_EACH = 20;
const BURSTS = 5;
const ROUNDS = 3;
const DELEGATIONS = 15;

const rigs = [await Rig.open('floor'), await Rig.open('heddle'), await Rig.open('sdk')];
const [, heddle] = rigs;

const each = (times, measure) => sideBySide(rigs, times, measure);

const launch = await each(LAUNCHES, async (rig) => {
  await rig.stop();
  return rig.launch();
});
await delay(10_000);
const memory = await each(1, (rig) => rig.memoryMb());

for (const rig of rigs) rig.threads = [await rig.thread()];
await delay(1500);
for (const rig of rigs) rig.requestsBefore = rig.discord.requests.length;
const followUp = await each(FOLLOW_UPS, async (rig) => {
  await delay(1000 / rigs.length);
  return rig.ping(rig.threads[0]);
});
const requests = await each(1, (rig) => (rig.discord.requests.length - rig.requestsBefore) / FOLLOW_UPS);

const relays = [];
const sizes = [];
for (let i = 0; i < DELEGATIONS; i++) {
  let [bytes, lastTokenAt] = [0, 0];
  heddle.model.script = async ({ system, latest, messages, bytes: sent }) => {
    bytes += sent;
    if (latest.includes('[announce]')) return 'relayed';
    if (!system.startsWith('You are a sub-agent')) {
      return messages.some(({ role }) => role === 'result')
        ? 'On it.'
        : { calls: [{ name: 'sessions_spawn', args: { task: 'look' } }] };
    }
    await delay(300);
    lastTokenAt = performance.now();
    return 'found';
  };
  const channel = heddle.discord.addChannel(heddle.guild, `delegation-${i}`);
  heddle.discord.say(heddle.discord.owner, channel, `<@${heddle.discord.botId}> look into it`);
  await heddle.answered(channel, 'relayed');
  relays.push(performance.now() - lastTokenAt);
  sizes.push(bytes / 1000);
}
heddle.model.script = echo;

for (const rig of rigs) while (rig.threads.length < THREADS) rig.threads.push(await rig.thread());
const burst = await each(BURSTS, async (rig) => {
  await delay(1000);
  return (THREADS * 1000) / (await timed(() => Promise.all(rig.threads.map((thread) => rig.ping(thread)))));
});
const rate = await each(ROUNDS, async (rig) => {
  await delay(1500);
  const started = performance.now();
  await Promise.all(
    rig.threads.map(async (thread) => {
      for (let i = 0; i < TURNS_EACH; i++) await rig.ping(thread);
    }),
  );
  return (THREADS * TURNS_EACH * 1000) / (performance.now() - started);
});
await Promise.all(rigs.map((rig) => rig.close()));

const ratio = (value, floor) => value && floor && `${(value / floor).toFixed(2)}x`;
const row = (name, [floor, own, sdk], target) => [name, floor, own, ratio(own, floor), target, ratio(sdk, floor)];
printTable(
  ['', 'Floor', 'Heddle', 'Ratio', 'Target', 'The floor with the library and history'],
  [
    row('Follow-up in a bound thread, p50 (ms)', followUp, 'at most 2x'),
    row('Discord requests for it', requests, '1'),
    row(`${THREADS} threads at once, one turn each (turns/s)`, burst, 'at least 0.5x'),
    row(`${THREADS} threads at once, ${TURNS_EACH} turns each (turns/s)`, rate, 'at least 0.5x'),
    row('Launch to first reply (ms)', launch, 'at most 2x'),
    row('Idle memory (MB)', memory, 'at most 2x'),
    row(
      "Child's last token to relayed result (ms), against the floor's follow-up",
      [followUp[0], median(relays)],
      'at most 3x',
    ),
    row('Sent to the model for one delegation (KB)', [undefined, median(sizes)], 'at most 55'),
  ],
);

await import('./bill.js');
