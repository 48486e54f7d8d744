// `npm run bench:catch-up [another build's main.js]`: 500 messages that came while the bot was down, under Discord's rate limits.
import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { textOf } from '../../dist/src/stand-ins/discord/stand-in.js';
import { BIN, median, printTable, Rig } from './rig.js';

const MESSAGES = 500;
const THREADS_PER_CHANNEL = 20;
/** Cards are drawn after the answers, and their requests count too. */
const QUIET_MS = 5000;
const SHAPES = [
  { kind: 'thread', places: 500, people: 1 },
  { kind: 'thread', places: 500, people: 500 },
  { kind: 'channel', places: 500, people: 500 },
  { kind: 'thread', places: 50, people: 50 },
];

const numbersIn = (text, word) => [...text.matchAll(new RegExp(`${word} (\\d+)`, 'g'))].map(([, n]) => Number(n));

/** Messages that wait together share a turn, so each of them is answered. Quoted ones were only overheard. */
const answerAll = ({ latest }) =>
  numbersIn(latest.replace(/^>.*/gm, ''), 'ping')
    .map((number) => `pong ${number}`)
    .join(' ');

/** Bound threads, or channels in which the bot has answered before. */
async function knownPlaces(rig, { kind, places: count }) {
  const { discord, guild } = rig;
  const places = [];
  for (let i = 0; i < count; i++) {
    if (kind === 'channel' || i % THREADS_PER_CHANNEL === 0) rig.general = discord.addChannel(guild, `channel-${i}`);
    if (kind === 'channel') await rig.ping(rig.general, `<@${discord.botId}> `);
    places.push(kind === 'channel' ? rig.general : await rig.thread());
  }
  return places;
}

async function untilQuiet({ requests }) {
  while (Date.now() - requests.at(-1).time < QUIET_MS) await delay(500);
}

async function measure(shape, bin) {
  const rig = await Rig.open('heddle');
  const { discord, guild, model } = rig;
  rig.bin = bin;
  model.script = answerAll;
  await rig.launch();
  const places = await knownPlaces(rig, shape);
  await untilQuiet(discord);
  await rig.stop();

  const people = Array.from({ length: shape.people }, (_, i) => discord.addMember(guild, `person-${i}`));
  const prefix = shape.kind === 'channel' ? `<@${discord.botId}> ` : '';
  const missed = new Map(places.map((place) => [place, []]));
  for (let i = 0; i < MESSAGES; i++) {
    const place = places[i % places.length];
    missed.get(place).push(++rig.pings);
    discord.say(people[i % people.length], place, `${prefix}ping ${rig.pings}`);
  }
  rig.general = discord.addChannel(guild, 'live');
  rig.config.channels.discord.requestsPerSecond = 50;
  discord.rateLimits = true;
  discord.requests.length = 0;

  const started = performance.now();
  let seconds;
  const lastAnswers = [...missed].map(([place, numbers]) => rig.answered(place, `pong ${numbers.at(-1)}`));
  const caughtUp = Promise.all(lastAnswers).then(() => (seconds = (performance.now() - started) / 1000));
  await rig.launch();
  const live = [];
  while (seconds === undefined) {
    await Promise.race([delay(2000), caughtUp]);
    live.push(await rig.ping(rig.general, `<@${discord.botId}> `));
  }
  await untilQuiet(discord);

  for (const [place, numbers] of missed) {
    const answers = numbersIn(discord.botMessages(place).map(textOf).join(' '), 'pong');
    assert.deepEqual(
      answers.filter((number) => number >= numbers[0]),
      numbers,
    );
  }
  const requests = discord.requests.filter(({ channelId }) => channelId !== rig.general.id);
  const refused = requests.filter(({ status }) => status === 429).length;
  await rig.close();
  return [seconds, requests.length / MESSAGES, refused, median(live)];
}

const builds = [['this', BIN], ...process.argv.slice(2).map((bin) => [bin, bin])];
const rows = [];
for (const shape of SHAPES) {
  const name = `${shape.places} ${shape.kind}s, ${shape.people === 1 ? 'one person' : `${shape.people} people`}`;
  for (const [build, bin] of builds) rows.push([name, build, ...(await measure(shape, bin))]);
}
printTable(['', 'Build', 'Launch to last answer (s)', 'Requests a message', '429s', 'A new mention, p50 (ms)'], rows);
