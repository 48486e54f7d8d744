import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { MODEL_APIS } from '../../dist/src/infra/config/schema.js';
import { StandIn } from '../../dist/src/stand-ins/discord/stand-in.js';
import { ModelServer } from '../../dist/src/stand-ins/model/server.js';
import { compareTotals } from './cards.js';
import { check } from './check.js';
import { Crowd } from './crowd.js';
import { Dice } from './dice.js';
import { Fleet } from './fleet.js';
import { Guest } from './guest.js';
import { Journal } from './journal.js';
import { Mind } from './mind.js';
import { Outage } from './outage.js';
import { Presser } from './presser.js';
import { copyBuild } from './sabotage.js';
import { Storm } from './storm.js';

const MESSAGE_EVERY_MS = 60;
/** All must stay in order for this long before a round is passed. */
const QUIET_MS = 500;
/** A bot that never falls silent gets this many times the patience. */
const MOST_PATIENCES = 5;
const PLENTY = 1e9;
const ROUNDS_PER_OUTAGE = 3;

function configOf({ discord, crowd, guest, model, folder, cluster }) {
  const people = crowd.people.map(({ id }) => id);
  const guilds = { [crowd.guild.id]: { users: people, roles: [guest.role.id] } };
  const subagents = { maxSpawnDepth: 2, maxChildrenPerAgent: 20, maxRunsPerUser: 100 };
  return {
    stateDir: join(folder, 'state'),
    database: cluster,
    channels: {
      discord: { token: discord.token, apiUrl: discord.apiUrl, requestsPerSecond: 1000, allowFrom: people, guilds },
    },
    models: { providers: Object.fromEntries(MODEL_APIS.map((api) => [api, model.provider(api)])) },
    agents: {
      defaults: { sandbox: { mode: 'off' }, subagents },
      list: [{ id: 'main', allowFrom: [...people, guest.person.id] }],
    },
    tools: { members: { alsoAllow: ['*'] } },
    budget: { userDailyTokens: PLENTY, guildDailyTokens: PLENTY },
    limits: { messagesPerMinute: PLENTY },
  };
}

/** Runs rounds of kills on one store. After each, the bot is left in peace, and must put everything right. */
export async function run({ kills, seed, round: killsPerRound, outage: outageSeconds, patience, cluster, sabotage }) {
  const folder = mkdtempSync(join(tmpdir(), 'heddle-chaos-'));
  const [ledger, configFile] = [join(folder, 'effects'), join(folder, 'config.json5')];
  const [journal, dice] = [new Journal(join(folder, 'timeline')), (name) => new Dice(seed, name)];
  const dist = copyBuild(folder, sabotage);
  writeFileSync(ledger, '');
  const discord = await StandIn.start();
  const crowd = new Crowd({ discord, journal, dice: dice('crowd') });
  const guest = new Guest({ discord, crowd, journal });
  const presser = new Presser({ discord, crowd, journal, dice: dice('presses') });
  const outage = new Outage({ seconds: outageSeconds, journal });
  const fleet = new Fleet({
    dist,
    configFile,
    journal,
    commands: cluster ? ['gateway', 'worker', 'worker', 'worker'] : ['start'],
  });
  const storm = new Storm({
    discord,
    fleet,
    crowd,
    guest,
    ledger,
    journal,
    dice: dice('kills'),
    requestDice: dice('requests'),
  });
  const mind = new Mind({ jobs: crowd.jobs, ledger, journal, dice: dice('model'), storm, guest, outage });
  const model = await ModelServer.start({ script: (request) => mind.reply(request), record: false });
  const config = configOf({ discord, crowd, guest, model, folder, cluster });
  config.agents.defaults.model = `${MODEL_APIS[seed % MODEL_APIS.length]}/any`;
  writeFileSync(configFile, JSON.stringify(config));
  let sinceId = discord.nextId();

  const look = () => check({ discord, crowd, guest, ledger, sinceId, mind });

  async function judge() {
    const deadline = Date.now() + patience * 1000 * MOST_PATIENCES;
    let [seen, seenAt] = [-1, 0];
    for (let verdict = look(); ; verdict = look()) {
      if (seen !== discord.requests.length) [seen, seenAt] = [discord.requests.length, Date.now()];
      const waitMs = verdict.faults.length > 0 ? patience * 1000 : QUIET_MS;
      if (Date.now() - seenAt > waitMs || Date.now() > deadline || fleet.hasFailed) return verdict;
      await delay(100);
    }
  }

  async function endRound() {
    await discord.waitFor(() => discord.online || fleet.hasFailed, 60_000);
    const { cards, faults: found } = await judge();
    // Asking takes a while, and whatever the bot posts meanwhile is judged too.
    if (found.length === 0) found.push(...(await compareTotals({ discord, cards, patienceMs: patience * 1000 })));
    const { faults, counts } = found.length > 0 ? { ...look(), faults: found } : await judge();
    sinceId = discord.nextId();
    for (const fault of faults) journal.fault(...fault);
    for (const [name, count] of Object.entries(counts)) journal.count(name, count);
    for (const text of [...discord.violations.splice(0), ...model.violations.splice(0)]) {
      // A kill or an injected fault loses a press, and Discord keeps none. People press again.
      if (text.endsWith('not acknowledged within 3 s')) journal.count('unanswered presses');
      else journal.fault('invalid', text);
    }
    if (journal.faults.length > 0) return;
    await crowd.tidy();
    await guest.comeBack();
    mind.forget();
    presser.forget();
    writeFileSync(ledger, '');
    for (const log of storm.logs) log.length = 0;
    journal.endRound();
  }

  let traffic;
  try {
    for (const index of fleet.commands.keys()) fleet.start(index);
    await discord.waitFor(() => discord.commands.length > 0 || fleet.hasFailed, 120_000);
    // The bot catches up only in conversations that it knows.
    for (const place of crowd.places) crowd.ask(place, 'plain');
    crowd.ask(guest.place, 'plain', guest.person);
    await endRound();
    const done = () => journal.counts.kills ?? 0;
    const strikeUntil = async (goal) => {
      while (done() < goal && !fleet.hasFailed) await storm.strike();
    };
    for (let round = 0; done() < kills && journal.faults.length === 0; round++) {
      const goal = Math.min(kills, done() + killsPerRound);
      storm.raging = true;
      guest.arrive();
      traffic = setInterval(() => crowd.act(), MESSAGE_EVERY_MS);
      await strikeUntil((done() + goal) / 2);
      if (round % ROUNDS_PER_OUTAGE === 0) outage.begin();
      await strikeUntil(goal);
      await outage.over();
      clearInterval(traffic);
      storm.raging = false;
      await endRound();
      console.log(`${done()} kills, ${journal.counts.messages} messages, ${journal.seconds.toFixed(0)} s`);
    }
  } catch (error) {
    journal.fault('stuck', error.stack);
  }
  clearInterval(traffic);
  presser.close();
  await fleet.close();
  await Promise.all([discord.close(), model.close()]);
  if (journal.faults.length > 0 && !sabotage) {
    journal.endRound();
    console.log(`The timeline, the store and the config are in ${folder}.`);
  } else rmSync(folder, { recursive: true, force: true });
  return journal;
}
