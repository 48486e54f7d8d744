// The commands and buttons of sub-agents and their threads. #1 has the long transcript, and #2 is an old one.
import { slashAndTyped, wordsOf } from '../inputs.js';

const RUNS = [2, 'runs'];
const WORDS = [300, 'characters'];

/** A bound thread whose sub-agent has answered. */
function threadOf(stage) {
  return stage.once('thread', async () => {
    const values = { task: 'ping 0', label: 'threaded', thread: true };
    await stage.slash('subagents spawn', values, /Started/);
    const thread = stage.discord.threads(stage.channel).at(-1);
    await stage.sees(thread, /pong 0/);
    return thread;
  });
}

const focus = async (stage) => stage.slash('focus', { target: 'threaded' }, /now go to/, await threadOf(stage));
const unfocus = async (stage) => stage.slash('unfocus', {}, /Unbound/, await threadOf(stage));

/** Does `act` with the last of some sub-agents that are at work. */
const amongRuns = (name, act, size = RUNS) => ({
  name,
  size,
  run: async (stage, count) => act(stage, await stage.working(count)),
});
const commandAmongRuns = (words, values, expected) =>
  slashAndTyped(
    `/${words}`,
    (send, stage, count) => stage.working(count).then(() => send(words, values, expected)),
    RUNS,
  );
const onCard = (name, act) => ({ name, run: async (stage) => act(stage, (await stage.working()).card) });

/** The card that sub-agents share when a model spawns them together. */
async function sharedCard(stage, count) {
  const afterId = stage.discord.nextId();
  await stage.tool('sessions_spawn', { task: 'keep working' }, /accepted/, { times: count });
  await stage.holds(count);
  return stage.sees(stage.channel, /./, { afterId, label: 'Stop all' });
}

export const cases = [
  ...slashAndTyped(
    '/subagents spawn',
    (send, _, chars) => send('subagents spawn', { task: `keep working ${wordsOf(chars)}` }, /Started/),
    WORDS,
  ),
  {
    name: '/subagents spawn with a thread',
    async run(stage) {
      const figure = await stage.slash('subagents spawn', { task: 'keep working', thread: true }, /Started.* in /);
      await stage.slash('unfocus', {}, /Unbound/, stage.discord.threads(stage.channel).at(-1));
      return figure;
    },
  },
  ...commandAmongRuns('subagents list', {}, /keep working/),
  ...commandAmongRuns('agents', {}, /keep working/),
  ...commandAmongRuns('subagents kill', { target: 'all' }, /Stopped \d+ runs/),
  amongRuns('/subagents list for the server', (stage) =>
    stage.slash('subagents list', { scope: 'server' }, /keep working/),
  ),
  amongRuns('/subagents kill for the server', (stage) =>
    stage.slash('subagents kill', { target: 'all', scope: 'server' }, /Stopped \d+ runs/),
  ),
  ...slashAndTyped('/subagents info', (send) => send('subagents info', { target: '1' }, /Status/)),
  ...slashAndTyped(
    '/subagents send',
    async (send, stage, chars) => {
      const [afterId, number] = [stage.discord.nextId(), ++stage.rig.pings];
      const figure = await send(
        'subagents send',
        { target: '1', message: `${wordsOf(chars)} ping ${number}` },
        /Sent to/,
      );
      await stage.sees(stage.channel, new RegExp(`pong ${number}`), { afterId });
      return figure;
    },
    WORDS,
  ),
  ...slashAndTyped(
    '/subagents steer',
    async (send, stage, chars) => {
      const { number } = await stage.working();
      return send('subagents steer', { target: number, message: wordsOf(chars) }, /Steered/);
    },
    WORDS,
  ),
  {
    name: '/subagents log',
    run: (stage) => threadOf(stage).then(() => stage.slash('subagents log', { target: 'threaded' }, /pong/)),
  },
  {
    name: '/subagents log of the long transcript',
    run: (stage) => stage.slash('subagents log', { target: '1' }, /pong/),
  },

  ...['subagents info', 'subagents log', 'subagents send', 'subagents steer', 'subagents kill', 'focus'].map((words) =>
    amongRuns(`Autocomplete /${words} target`, (stage) => stage.complete(words, { target: '' }, /keep working/)),
  ),
  amongRuns('Autocomplete of a label', (stage) =>
    stage.complete('subagents info', { target: 'keep w' }, /keep working/),
  ),
  amongRuns('Autocomplete for the server', (stage) =>
    stage.complete('subagents kill', { scope: 'server', target: '' }, /keep working/),
  ),
  ...Object.entries({ agent: /main/, model: /mock/ }).map(([option, expected]) => ({
    name: `Autocomplete /subagents spawn ${option}`,
    run: (stage) => stage.complete('subagents spawn', { [option]: '' }, expected),
  })),

  onCard('Log button', (stage, card) => stage.press(card, 'Log', /keep working/)),
  onCard('Stop button', (stage, card) => stage.press(card, 'Stop', /Stopped/)),
  onCard('Steer button and form', (stage, card) => stage.fillIn(card, 'Steer', 'Go left.', /Steered/)),
  onCard('Stop this run, from the menu', (stage, card) => stage.stopFromMenu(card)),
  onCard('Resume button of a run', async (stage, card) => {
    await stage.press(card, 'Stop', /Stopped/);
    const stopped = await stage.sees(stage.channel, /./, { afterId: BigInt(card.id) - 1n, label: 'Resume' });
    return stage.press(stopped, 'Resume', /Resumed/);
  }),
  {
    name: 'Stop all button',
    size: [2, 'runs, or 3 at least'],
    run: async (stage, count) => stage.press(await sharedCard(stage, Math.max(count, 3)), 'Stop all', /Stopped/),
  },
  {
    name: 'Block button',
    async run(stage) {
      const { message } = await stage.stopFromMenu((await stage.working(1, stage.member)).card);
      const figure = await stage.press(message, 'Block them for 24 hours', /is blocked/);
      await stage.slash('access deny', { user: stage.member, duration: 'off' }, /no longer blocked/);
      return figure;
    },
  },

  ...slashAndTyped('/focus', async (send, stage) => {
    await unfocus(stage);
    return send('focus', { target: 'threaded' }, /now go to/, await threadOf(stage));
  }),
  ...slashAndTyped('/unfocus', async (send, stage) => {
    const figure = await send('unfocus', {}, /Unbound/, await threadOf(stage));
    await focus(stage);
    return figure;
  }),
  {
    name: 'Focus again button',
    run: async (stage) => stage.press((await unfocus(stage)).message, 'Focus again', /now go to/),
  },
  ...['session idle', 'session max-age'].flatMap((words) => [
    ...slashAndTyped(`/${words}`, async (send, stage) =>
      send(words, { duration: '7d' }, /It ends/, await threadOf(stage)),
    ),
    { name: `Autocomplete /${words} duration`, run: (stage) => stage.complete(words, { duration: '' }, /24h/) },
  ]),
  {
    name: 'Resume button of a thread',
    async run(stage) {
      const [thread, afterId] = [await threadOf(stage), stage.discord.nextId()];
      await stage.slash('session max-age', { duration: '1s' }, /Max age/, thread);
      const notice = await stage.sees(thread, /max age/, { afterId, label: 'Resume' });
      const figure = await stage.press(notice, 'Resume', /again/);
      await stage.slash('session max-age', { duration: 'off' }, /off/, thread);
      return figure;
    },
  },
];
