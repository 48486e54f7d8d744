// Kills the bot while it copies a repository, undoes a turn and lands a change. Part of `npm run chaos`.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { textOf } from '../../dist/src/stand-ins/discord/stand-in.js';
import { echo, Rig } from '../bench/rig.js';
import { command } from './command.js';
import { Dice } from './dice.js';

/** Enough that a kill can fall between two of them. */
const FILES = 300;
/** A kill comes up to this long after a sign on disk that a step has reached some point. */
const JITTER_MS = 30;

const NOT_NOW = /at work|being landed|being changed|moved on/;
const UNCOMMITTED = ' M notes.txt';

/** "make NAME" fills a folder, and "recall NAME" says whether the model remembers that and finds the folder. */
function script(request) {
  const { messages, system } = request;
  if (!system.startsWith('You are a sub-agent')) return echo(request);
  const orders = messages.flatMap(({ role, text }, at) =>
    role === 'user' ? [...text.matchAll(/\b(make|recall) (\w+)/g)].map(([, verb, name]) => ({ verb, name, at })) : [],
  );
  const { verb, name, at } = orders.at(-1);
  const result = messages.slice(at).findLast(({ text }) => text.includes('[Exit code 0.]'));
  const remembers = orders.some((order) => order.verb === 'make' && order.name === name);
  if (result)
    return verb === 'make' ? `made ${name}.` : `recalled ${name}: ${remembers} ${Number.parseInt(result.text)}.`;
  const fill = `mkdir -p ${name}; for i in $(seq ${FILES}); do echo ${name} $i >${name}/$i; done`;
  return { calls: [{ name: 'exec', args: { command: verb === 'make' ? fill : `ls ${name} 2>/dev/null | wc -l` } }] };
}

/** Returns what went wrong, and how each kill turned out. */
export async function landings({ rounds, seed }) {
  const rig = await Rig.open('heddle');
  const { discord, general, model } = rig;
  const [root, dice, faults, counts] = [join(rig.folder, 'repo'), new Dice(seed, 'landings'), [], {}];
  const sh = (command) => execFileSync('sh', ['-ec', command], { cwd: root, encoding: 'utf8' }).trimEnd();
  const count = (name) => (counts[name] = (counts[name] ?? 0) + 1);
  const expect = (what, seen, wanted) => seen === wanted || faults.push(`${what}: "${seen}", not "${wanted}"`);
  mkdirSync(root);
  sh(`git init -qb main; mkdir src; for i in $(seq 2000); do echo $i >src/$i; done; touch notes.txt; git add .
    git -c user.name=A -c user.email=a@example.test commit -qm Start; echo mine >notes.txt`);
  model.script = script;
  rig.person = discord.owner;
  rig.config.agents.list = [{ id: 'main', workspace: root, repo: { check: 'test -e src/1' } }];
  rig.config.agents.defaults.sandbox = { mode: process.platform === 'linux' ? 'require' : 'off' };

  /**
   * Kills at one of these points, each named and with a test of whether it has been reached. The last one's sign stays,
   * in case a busy machine misses another's. `ask` gives the command that leads there, again if it is turned down.
   */
  async function killAt(points, ask) {
    let asked = ask?.();
    const answer = () => (asked?.answer?.settled ? textOf(asked.answer.settled) : '');
    const isOver = Object.values(points).at(-1);
    const [name, isReached] = dice.pick(Object.entries(points));
    for (const giveUpAt = Date.now() + 60_000; !isReached(answer()) && !isOver(); await delay(1)) {
      if (NOT_NOW.test(answer())) asked = await delay(100).then(ask);
      if (Date.now() > giveUpAt) throw new Error(`The bot never got to ${name}.`);
    }
    await delay(dice.below(JITTER_MS));
    count(`at ${name}`);
    rig.child.kill('SIGKILL');
    await once(rig.child, 'exit');
    while (discord.online) await delay(5);
    await rig.launch();
    count('kills');
  }
  const says = (channel, pattern) =>
    discord.waitFor(
      () =>
        discord
          .messages(channel)
          .map(textOf)
          .findLast((text) => pattern.test(text)),
      60_000,
    );
  const slash = (channel, words, values) => discord.command(discord.owner, channel, words, values);
  /** Asks until the copy has no job left that would turn the command down. */
  async function insist(channel, words) {
    for (;;) {
      const text = textOf(await command(discord, channel, words));
      if (!NOT_NOW.test(text)) return text;
      await delay(100);
    }
  }

  async function round(n) {
    const [good, bad] = [`good${n}`, `bad${n}`];
    const spawn = `<@${discord.botId}> /subagents spawn make ${good} --label ${good} --thread`;
    const threadOf = () => discord.threads(general).find(({ name }) => name.includes(good));
    discord.say(discord.owner, general, spawn);
    const copy = join(rig.stateDir, 'copies', general.id, String(n));
    const has = (path) => () => existsSync(copy + path);
    await killAt({ 'a new folder': has(''), 'half a copy': has('/work/src'), 'a whole copy': has('/work/.git/index') });
    const thread = await discord.waitFor(threadOf, 60_000);
    await says(thread, new RegExp(`made ${good}\\.`));

    discord.say(discord.owner, thread, `make ${bad}`);
    await says(thread, new RegExp(`made ${bad}\\.`));

    const isGone = (file) => () => !has(`/work/${bad}${file}`)();
    const undoing = { 'an undo asked for': () => true, 'half an undo': isGone('/1'), 'files undone': isGone('') };
    await killAt(undoing, () => slash(thread, 'undo'));
    discord.say(discord.owner, thread, `recall ${bad}`);
    const [, state] = /: (.*)\./.exec(await says(thread, new RegExp(`recalled ${bad}: .*\\.`)));
    const isUndone = state === 'false 0';
    count(isUndone ? 'undone' : 'undos not begun');
    if (!isUndone) expect(`memory and files after undoing ${bad}`, state, `true ${FILES}`);
    if (!isUndone) for (let turns = 0; turns < 2; turns++) await insist(thread, 'undo');

    await insist(thread, 'diff');
    const tip = () => readFileSync(join(root, '.git/refs/heads/main'), 'utf8');
    const before = tip();
    const landing = {
      'a landing accepted': (answer) => answer && !NOT_NOW.test(answer),
      'a check': has('-check/work/src'),
      'a check passed': has('/ledger/refs/landings'),
      'half a checkout': () => existsSync(join(root, good)),
      'a branch moved': () => tip() !== before,
    };
    await killAt(landing, () => slash(thread, 'land'));
    const again = await insist(thread, 'land');
    expect(`landing ${good} again`, again.includes('nothing to land'), true);
    await says(thread, /has landed on/);
    await insist(thread, 'land');
    expect(`commits of ${good}`, sh(`git log --format=%s | grep -cx ${good} || :`), '1');
    expect(
      `notices of ${good}`,
      discord.messages(thread).filter((sent) => /has landed on/.test(textOf(sent))).length,
      1,
    );
    expect(`files of ${good}`, sh('git show --format= --name-only | wc -l').trim(), String(FILES));
    expect('the checkout', sh('git status --short'), UNCOMMITTED);
  }

  try {
    await rig.launch();
    for (let n = 1; n <= rounds && faults.length === 0; n++) await round(n);
    sh('git fsck --no-progress --no-dangling');
  } catch (error) {
    faults.push(error.stack);
  }
  await rig.close();
  return { faults, counts };
}
