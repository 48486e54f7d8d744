// A running bot on a filled store, and the ways to use it. Each way checks the answer, and returns the ms that it took
// and the name of what it `covers`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { commands } from '../../../dist/commands/index.js';
import { buttonsOf, textOf } from '../../../dist/src/stand-ins/discord/stand-in.js';
import { BIN, echo } from '../rig.js';
import { fill } from './fill.js';
import { furnish } from './surroundings.js';

/** Fixed, so that a store can be kept for another run. */
const IDS = { operator: '900000000000000001', guild: '900000000000000002', channel: '900000000000000003' };

export function check(text, expected) {
  if (!expected.test(text)) throw new Error(`Expected ${expected}, and got: ${text.slice(0, 400)}`);
}

/** The name of the command that a button runs. */
const commandOf = (customId) => commands.find(({ name }) => `${customId} `.startsWith(`/${name} `)).name;

export class Stage {
  /** The names of the tools that any request has had. */
  offeredTools = new Set();
  /** How many model calls are held open, each for a task that says "keep working". */
  held = 0;
  /** What `close` must do besides. */
  cleanUps = [];
  #made = new Map();
  #orders = new Map();

  constructor(rig) {
    const { discord } = rig;
    this.rig = rig;
    this.discord = discord;
    this.operator = discord.addUser('operator', { id: IDS.operator });
    this.guild = discord.addGuild('Crowded', { owner: this.operator, id: IDS.guild });
    /** The conversation that most of the stored sessions belong to. */
    this.channel = discord.addChannel(this.guild, 'crowded', { id: IDS.channel });
    this.member = discord.addMember(this.guild, 'member');
    rig.model.script = (request) => this.#answer(request);
  }

  /** With `keptIn`, it takes the filled store from that folder, or leaves a copy there. */
  async open(sessions, keptIn) {
    const { rig, operator, guild, channel } = this;
    await furnish(this);
    const kept = keptIn && join(keptIn, String(sessions));
    if (kept && existsSync(kept)) cpSync(kept, rig.stateDir, { recursive: true });
    else {
      const place = { id: channel.id, kind: 'channel', guildId: guild.id };
      await fill(rig, place, { id: operator.id, name: operator.name, roles: [] }, sessions);
      if (kept) cpSync(rig.stateDir, kept, { recursive: true });
    }
    await rig.launch();
    await this.sees(channel, /pong 0/);
    this.longThread = this.discord.addThread(channel, 'long');
    await this.slash('focus', { target: '1' }, /now go to/, this.longThread);
  }

  /** The model makes the calls that `order` has stored, holds on for "keep working", and otherwise answers a ping. */
  async #answer(request) {
    for (const name of request.tools) this.offeredTools.add(name);
    const said = request.messages.filter(({ role }) => role === 'user').map(({ text }) => text);
    const order = this.#orders.get(
      said
        .join()
        .match(/order \d+/g)
        ?.at(-1),
    );
    if (order && !order.calledAt) {
      order.calledAt = performance.now();
      return { calls: order.calls };
    }
    if (order && request.messages.findLast(({ role }) => role !== 'user')?.role === 'result') {
      order.ms ??= performance.now() - order.calledAt;
      order.result ??= request.latest;
      return order.done;
    }
    if (request.latest.includes('keep working')) {
      this.held += 1;
      this.discord.changed();
      await once(request.signal, 'abort');
      this.held -= 1;
      this.discord.changed();
    }
    return echo(request);
  }

  /** Stores calls. The model makes them when it reads the order's `words`, and then says its `done`. */
  order(calls) {
    const number = ++this.rig.pings;
    const order = { calls, words: `order ${number}`, done: `done ${number}.` };
    this.#orders.set(order.words, order);
    return order;
  }

  /** Stops what the last sample left, and empties the transcript. */
  async reset() {
    if (!this.rig.child) await this.rig.launch();
    await this.slash('new', {}, /Started afresh/);
    await this.holds(0);
    this.#orders.clear();
  }

  holds(count) {
    return this.discord.waitFor(() => this.held === count);
  }

  /** What `make` returned the first time that this key was asked for. */
  once(key, make) {
    if (!this.#made.has(key)) this.#made.set(key, make());
    return this.#made.get(key);
  }

  /** Writes a file, by its path in the stage's folder. */
  write(path, data) {
    const file = join(this.rig.folder, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, data);
    return file;
  }

  /** The bot's message that shows this, and is newer than `afterId`. With `label`, it must have that button. */
  async sees(channel, expected, { afterId = '0', label } = {}) {
    const recent = () => channel.history.slice(-30).filter(({ id }) => BigInt(id) > BigInt(afterId));
    const isIt = (message) =>
      message.author === this.discord.bot &&
      expected.test(textOf(message)) &&
      (!label || buttonsOf(message).includes(label));
    return this.discord
      .waitFor(() => recent().findLast(isIt), 30_000)
      .catch(() => {
        throw new Error(`Expected ${expected}, and saw: ${recent().slice(-3).map(textOf).join(' | ').slice(0, 600)}`);
      });
  }

  mention(text, channel = this.channel, person = this.operator, options = {}) {
    return this.discord.say(person, channel, `<@${this.discord.botId}> ${text}`, options);
  }

  async says(text, expected, channel = this.channel, options = {}) {
    const started = performance.now();
    const { id: afterId } = this.mention(text, channel, this.operator, options);
    const message = await this.sees(channel, expected, { afterId });
    return { ms: performance.now() - started, message, covers: 'a message' };
  }

  async #replied(interact, expected, covers) {
    const started = performance.now();
    const interaction = interact();
    const message = await interaction.reply();
    const ms = performance.now() - started;
    check(textOf(message), expected);
    return { ms, message, covers: covers(interaction) };
  }

  slash(words, values, expected, channel = this.channel, person = this.operator) {
    const interact = () => this.discord.command(person, channel, words, values);
    return this.#replied(interact, expected, () => `slash /${words}`);
  }

  async typed(words, values, expected, channel) {
    const options = Object.entries(values).map(([name, value]) => `${name}:${value.id ?? value}`);
    return { ...(await this.says([`/${words}`, ...options].join(' '), expected, channel)), covers: `typed /${words}` };
  }

  press(message, label, expected) {
    const interact = () => this.discord.click(this.operator, message, label);
    return this.#replied(interact, expected, ({ name }) => `press /${commandOf(name)}`);
  }

  /** Presses a button that opens a form, and sends that. The time is that of both. */
  async fillIn(message, label, text, expected) {
    const started = performance.now();
    const opener = this.discord.click(this.operator, message, label);
    await opener.modal();
    const submit = () => this.discord.submit(opener, text);
    const submitted = await this.#replied(submit, expected, ({ name }) => `press /${commandOf(name)}`);
    return { ...submitted, ms: performance.now() - started };
  }

  stopFromMenu(message) {
    const interact = () => this.discord.messageCommand(this.operator, message, 'Stop this run');
    return this.#replied(interact, /Stopped/, () => 'press /stop-message');
  }

  /** Asks for suggestions for the last of `values`. */
  async complete(words, values, expected, channel = this.channel) {
    const started = performance.now();
    const choices = await this.discord.autocomplete(this.operator, channel, words, values).choices();
    const ms = performance.now() - started;
    check(choices.map(({ name }) => name).join('\n'), expected);
    return { ms, covers: `complete /${words} ${Object.keys(values).at(-1)}` };
  }

  /** The time from the model's call to its next request. `meanwhile` is for a call that waits for a person. */
  async tool(name, args, expected, { channel = this.channel, meanwhile, times = 1 } = {}) {
    const order = this.order(Array.from({ length: times }, (_, i) => ({ name, args: args.call ? args(i) : args })));
    const { id: afterId } = this.mention(order.words, channel);
    await meanwhile?.(afterId);
    await this.sees(channel, new RegExp(order.done), { afterId });
    check(order.result, expected);
    return { ms: order.ms, result: order.result, covers: `tool ${name.replace(/^mcp__.*/, 'mcp')}` };
  }

  /** Starts sub-agents that keep working, and returns the last one's number and card. */
  async working(count = 1, person = this.operator) {
    const before = this.held;
    let number;
    for (let i = 0; i < count; i++) {
      const { message } = await this.slash('subagents spawn', { task: 'keep working' }, /Started/, undefined, person);
      number = /#(\d+)/.exec(textOf(message))[1];
    }
    await this.holds(before + count);
    return { number, card: await this.sees(this.channel, new RegExp(`#${number}\\b`), { label: 'Stop' }) };
  }

  /** Starts the program. With `tty`, it has a terminal. */
  start(args, { tty = false } = {}) {
    const options = { cwd: this.rig.folder, env: { PATH: process.env.PATH, HOME: this.rig.folder, NO_COLOR: '1' } };
    const line = `stty cols 200 rows 50; exec "$NODE" "$HEDDLE" ${args.join(' ')}`;
    const inTerminal = { ...options, env: { ...options.env, TERM: 'xterm', NODE: process.execPath, HEDDLE: BIN } };
    const child = tty
      ? spawn('script', ['-qefc', line, '/dev/null'], inTerminal)
      : spawn(process.execPath, [BIN, ...args], options);
    this.cleanUps.push(() => child.kill());
    const program = { child, output: '', ended: once(child, 'close') };
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        program.output += stripVTControlCharacters(text);
        this.discord.changed();
      });
    }
    program.shows = (expected) =>
      this.discord.waitFor(() => expected.test(program.output), 30_000).catch(() => check(program.output, expected));
    return program;
  }

  /** Runs the program to its end. */
  async heddle(args, expected, input) {
    const started = performance.now();
    const program = this.start(args);
    program.child.stdin.end(input);
    const [code] = await program.ended;
    const ms = performance.now() - started;
    if (code !== 0) throw new Error(`It exited with ${code}: ${program.output.slice(-600)}`);
    check(program.output, expected);
    return { ms, output: program.output, covers: `heddle ${args.slice(0, args[0] === 'tasks' ? 2 : 1).join(' ')}` };
  }

  async close() {
    await this.rig.stop();
    for (const cleanUp of this.cleanUps.reverse()) await cleanUp();
    await this.rig.close();
  }
}
