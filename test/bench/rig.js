// A stand-in, an instant model, and one bot as a real process: Heddle or the floor.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { StandIn, textOf } from '../../dist/src/stand-ins/discord/stand-in.js';
import { ModelServer } from '../../dist/src/stand-ins/model/server.js';

const ROOT = resolve(import.meta.dirname, '../..');
export const BIN = join(ROOT, JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).bin.heddle);

const RELAYS = { floor: 'relay.js', sdk: 'sdk-relay.js' };

export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];
export const median = (values) => quantile(values, 0.5);

/** Answers "ping 7" with "pong 7". */
export const echo = ({ latest }) => `pong ${[...latest.matchAll(/ping (\d+)/g)].at(-1)?.[1] ?? ''}`;

export class Rig {
  folder = mkdtempSync(join(tmpdir(), 'heddle-bench-'));
  stateDir = join(this.folder, 'state');
  configFile = join(this.folder, 'config.json5');
  /** The build of Heddle that is launched. */
  bin = BIN;
  pings = 0;

  /** `kind` is `heddle` or one of `RELAYS`. `settings` go into Heddle's config. */
  static async open(kind, settings = {}) {
    const rig = Object.assign(new Rig(), { kind, discord: await StandIn.start() });
    const { discord } = rig;
    process.once('exit', () => rig.child?.kill());
    rig.model = await ModelServer.start({ script: echo, record: false });
    rig.guild = discord.addGuild();
    rig.general = discord.addChannel(rig.guild, 'general');
    rig.person = discord.addMember(rig.guild, 'alice');
    const subagents = { maxConcurrent: 1000, maxChildrenPerAgent: 20, maxRunsPerUser: 10_000, ...settings.subagents };
    const { token, apiUrl } = discord;
    rig.config = {
      logLevel: 'warn',
      channels: { discord: { token, apiUrl, requestsPerSecond: 100_000, guilds: { [rig.guild.id]: {} } } },
      models: {
        providers: {
          mock: { ...rig.model.provider(settings.api), models: [{ id: 'a', contextWindow: settings.window }] },
        },
      },
      agents: { defaults: { model: 'mock/a', subagents } },
      limits: { messagesPerMinute: 1e9 },
      budget: { userDailyTokens: 1e12, guildDailyTokens: 1e12, runTokens: 1e12 },
      ...settings.config,
    };
    return rig;
  }

  /** Launches the bot, mentions it as soon as it is on the gateway, and returns the ms from launch to its reply. */
  async launch(nodeOptions = []) {
    const { discord, model } = this;
    const env = {
      PATH: process.env.PATH,
      API_URL: discord.apiUrl,
      DISCORD_TOKEN: discord.token,
      MODEL_URL: `${model.url}/v1`,
    };
    const args =
      this.kind in RELAYS
        ? [join(import.meta.dirname, RELAYS[this.kind])]
        : [this.bin, 'start', '--config', this.configFile];
    writeFileSync(this.configFile, JSON.stringify(this.config));
    const started = performance.now();
    this.child = spawn(process.execPath, [...nodeOptions, ...args], { env, stdio: ['ignore', 'inherit', 'inherit'] });
    await discord.waitFor(() => discord.online, 60_000);
    await this.ping(this.general, `<@${discord.botId}> `);
    return performance.now() - started;
  }

  /** The ms from a message to its answer. */
  async ping(channel, prefix = '') {
    const number = ++this.pings;
    const started = performance.now();
    this.discord.say(this.person, channel, `${prefix}ping ${number}`);
    await this.answered(channel, `pong ${number}`);
    return performance.now() - started;
  }

  answered(channel, text) {
    const isIt = (message) => message.author === this.discord.bot && textOf(message).includes(text);
    return this.discord.waitFor(() => channel.history.slice(-3).find(isIt), 120_000);
  }

  /** A thread where each message is answered: for Heddle, one that a spawn has bound. */
  async thread() {
    const { discord, person, general } = this;
    if (this.kind in RELAYS) return discord.addThread(general, `thread ${++this.pings}`);
    const number = ++this.pings;
    await discord.command(person, general, 'subagents spawn', { task: `ping ${number}`, thread: true }).reply();
    const thread = discord.threads(general).at(-1);
    await this.answered(thread, `pong ${number}`);
    return thread;
  }

  memoryMb() {
    return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(this.child.pid)])) / 1024;
  }

  async stop() {
    if (!this.child) return;
    this.child.kill('SIGTERM');
    await once(this.child, 'exit');
    this.child = undefined;
    while (this.discord.online) await delay(5);
  }

  async close() {
    await this.stop();
    await Promise.all([this.discord.close(), this.model.close()]);
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Measures each rig in turn, `times` over, and returns their medians. A busy machine then slows them alike. */
export async function sideBySide(rigs, times, measure) {
  const samples = rigs.map(() => []);
  for (let i = 0; i < times; i++) for (const [index, rig] of rigs.entries()) samples[index].push(await measure(rig));
  return samples.map(median);
}

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Prints rows as a Markdown table. */
export function printTable(head, rows) {
  console.log(`\nNode ${process.version}, ${cpus().length} x ${cpus()[0].model}, load ${loadavg()[0].toFixed(1)}\n`);
  const text = (cell) => (typeof cell === 'number' ? String(Number(cell.toPrecision(3))) : (cell ?? ''));
  for (const row of [head, head.map(() => '---'), ...rows]) console.log(`| ${row.map(text).join(' | ')} |`);
}
