import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { pino } from 'pino';
import { expect, inject, onTestFinished } from 'vitest';
import { type App, type AppOptions, startApp } from '../../src/app/app.js';
import { resolveConfig } from '../../src/infra/config/load.js';
import { type Channel, StandIn, textOf, type User } from '../../src/stand-ins/discord/stand-in.js';
import { ModelServer, type Script, type ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { FakeClock } from './fake-clock.js';

declare module 'vitest' {
  interface ProvidedContext {
    /** The address of a Postgres server, under `npm run test:cluster`. */
    postgres?: string;
  }
}

export const BIN = resolve(import.meta.dirname, '../../dist/bundle/cli/main.js');

interface Options {
  script?: Script;
  /** Merged over the scene's own config. A function gets the scene, for its ids. */
  config?: object | ((scene: Scene) => object);
  /** Run the built bot as a real process, which `crash` can kill. The clock is then the real one. */
  process?: boolean;
  rateLimits?: boolean;
  /** False leaves starting the bot to the test. */
  start?: boolean;
  /** For a test about SQLite itself: stay on it when the suite runs on Postgres. */
  sqlite?: boolean;
  /** More options for a bot in this process. */
  app?: Partial<AppOptions>;
}

function merge(base: any, over: any): any {
  const isPlain = (value: unknown) => value && typeof value === 'object' && !Array.isArray(value);
  if (!isPlain(base) || !isPlain(over)) return over;
  return { ...base, ...Object.fromEntries(Object.entries(over).map(([key, value]) => [key, merge(base[key], value)])) };
}

/** A scripted reply that calls one tool. */
export const call = (name: string, args: object = {}) => ({ calls: [{ name, args }] });
export const isChild = ({ system }: ScriptedRequest) => system.startsWith('You are a sub-agent');
/** Whether the model is looking at the results of its own calls. */
export const hasResults = ({ messages }: ScriptedRequest) =>
  messages.slice(messages.findLastIndex(({ role }) => role === 'assistant')).some(({ role }) => role === 'result');
export const never = () => new Promise<never>(() => {});

/** Holds a scripted reply until `open` is called with it. */
export function gate<Value = string>() {
  let open!: (value: Value) => void;
  const opened = new Promise<Value>((resolve) => (open = resolve));
  return { opened, open };
}

/**
 * A server with a channel and some people, the real bot logged in to it, and a scripted model. Alice and Bob are
 * members, the owner is the operator, Mod moderates without being a member, and the stranger is nobody. The test
 * fails if the bot sent Discord or the model anything invalid, or logged an error that `expectErrors` did not allow.
 */
export class Scene {
  readonly folder = mkdtempSync(join(tmpdir(), 'heddle-'));
  readonly stateDir = join(this.folder, 'state');
  readonly guild;
  readonly general;
  readonly owner;
  readonly alice;
  readonly bob;
  readonly mod;
  readonly stranger;
  readonly logs: any[] = [];
  /** What to end while Discord and the model are still there. */
  readonly beforeClose: (() => unknown)[] = [];
  expectErrors = false;
  /** The address of its own database, when the suite runs on Postgres. */
  database?: string;
  app?: App;
  child?: ChildProcess;

  private constructor(
    readonly discord: StandIn,
    readonly model: ModelServer,
    readonly clock: FakeClock,
    public options: Options,
  ) {
    this.guild = discord.addGuild();
    this.general = discord.addChannel(this.guild, 'general');
    this.owner = discord.owner;
    this.alice = discord.addMember(this.guild, 'alice');
    this.bob = discord.addMember(this.guild, 'bob');
    this.mod = discord.addMember(this.guild, 'mod', [discord.addRole(this.guild, 'Mods', ['ManageThreads'])]);
    this.stranger = discord.addMember(this.guild, 'stranger');
  }

  static async open(options: Options = {}) {
    const clock = new FakeClock();
    const discord = await StandIn.start({ clock, rateLimits: options.rateLimits });
    const model = await ModelServer.start({ script: options.script ?? (() => 'Hello.') });
    const scene = new Scene(discord, model, clock, options);
    const server = options.sqlite ? undefined : inject('postgres');
    if (server) scene.database = await (await import('./postgres.js')).freshDatabase(server);
    onTestFinished(() => scene.close());
    if (options.start !== false) await scene.start();
    return scene;
  }

  get config() {
    const { discord, model, guild, alice, bob, options } = this;
    const own = {
      stateDir: this.stateDir,
      ...(this.database && { database: this.database }),
      channels: {
        discord: {
          token: discord.token,
          apiUrl: discord.apiUrl,
          requestsPerSecond: options.rateLimits ? 50 : 100_000,
          allowFrom: [alice.id],
          guilds: { [guild.id]: { users: [alice.id, bob.id] } },
        },
      },
      models: { providers: { mock: model.provider() } },
      agents: { defaults: { model: 'mock/a' } },
    };
    return merge(own, (typeof options.config === 'function' ? options.config(this) : options.config) ?? {});
  }

  /** Writes the config file, for the command line. */
  writeConfig() {
    const file = join(this.folder, 'config.json5');
    writeFileSync(file, JSON.stringify(this.config));
    return file;
  }

  async start() {
    const env = { PATH: process.env.PATH };
    if (!this.options.process) {
      const log = pino({ level: 'info' }, { write: (line) => this.logs.push(JSON.parse(line)) });
      const config = resolveConfig(this.config, join(this.folder, 'config.json5'), env);
      this.app = await startApp({ config, clock: this.clock, log, strictTransactions: true, ...this.options.app });
      return;
    }
    const child = spawn(process.execPath, [BIN, 'start', '--config', this.writeConfig()], { env });
    this.child = child;
    let errors = '';
    child.stderr.on('data', (chunk) => (errors += chunk));
    await new Promise((resolve, reject) => {
      child.once('close', () => reject(new Error(`The bot ended: ${errors}`)));
      createInterface(child.stdout).on('line', (line) => {
        this.logs.push(JSON.parse(line));
        if (this.logs.at(-1).msg === 'logged in') resolve(undefined);
      });
    });
  }

  /** Stops the bot with no grace: turns under way are cut off. A real process gets `kill -9`. */
  async crash() {
    const { child } = this;
    if (child && child.exitCode === null && child.signalCode === null) {
      child.kill('SIGKILL');
      await once(child, 'exit');
    }
    await this.app?.stop(0);
  }

  async restart(whileDown: () => unknown = () => {}) {
    await this.crash();
    await whileDown();
    await this.start();
  }

  mention(user: User, text: string, channel: Channel = this.general) {
    return this.discord.say(user, channel, `<@${this.discord.botId}> ${text}`);
  }

  /** Runs a slash command and returns its answer. */
  command(user: User, words: string, values: Record<string, any> = {}, channel: Channel = this.general) {
    return this.discord.command(user, channel, words, values).reply();
  }

  /** The first message of the bot's there that has this text, now or soon. */
  sees(text: string | RegExp, channel: Channel = this.general) {
    return this.discord.waitFor(() => this.posts(text, channel)[0]);
  }

  /** The bot's own messages there that have this text, without answers to slash commands. */
  posts(text: string | RegExp = '', channel: Channel = this.general) {
    return this.discord.messages(channel).filter((message) => {
      const fits = typeof text === 'string' ? textOf(message).includes(text) : text.test(textOf(message));
      return message.author.id === this.discord.botId && !message.interaction && fits;
    });
  }

  thread(index = 0, parent: Channel = this.general) {
    return this.discord.waitFor(() => this.discord.threads(parent)[index]);
  }

  /** Waits until no turn is ready or running and nothing is left to say. For a bot in this process. */
  async settled() {
    const { store } = (this.app as App).core;
    const busy = () =>
      store.transaction('everything', async (tx) => {
        const posts = (await tx.outbox.pending()).filter(({ provisional }) => !provisional);
        return posts.length + (await tx.sessions.awake()).length;
      });
    await expect.poll(busy).toBe(0);
  }

  private async close() {
    await Promise.all([this.crash(), ...this.beforeClose.map(async (end) => end())]);
    await Promise.all([this.discord.close(), this.model.close()]);
    rmSync(this.folder, { recursive: true, force: true });
    expect(this.discord.violations).toEqual([]);
    expect(this.model.violations).toEqual([]);
    expect(this.logs.filter(({ err }) => err?.type === 'OutOfScope')).toEqual([]);
    if (!this.expectErrors) expect(this.logs.filter(({ level }) => level >= 50)).toEqual([]);
  }
}
