// Turns, and the commands about a conversation and its server.
import { linesOf, range, slashAndTyped, wordsOf } from '../inputs.js';
import { SKILLS } from '../surroundings.js';

const NOTES = [10, 'notes'];
const SOME_SKILLS = [SKILLS, 'skills'];

function ping(stage, channel, words = '', options = {}) {
  const number = ++stage.rig.pings;
  return stage.says(`${words} ping ${number}`, new RegExp(`pong ${number}`), channel, options);
}

/** A channel that has this many notes. */
export function withNotes(stage, count) {
  return stage.once(`${count} notes`, async () => {
    const channel = stage.discord.addChannel(stage.guild, `notes-${count}`);
    const noteOf = (i) => ({ name: `note ${i}`, text: wordsOf(100) });
    await stage.tool('memory_write', noteOf, /Saved/, { channel, times: count });
    return channel;
  });
}

/** Adds a schedule, and returns the figure of the call, with the schedule's id. */
export async function addSchedule(stage, chars = 100) {
  const meanwhile = async (afterId) =>
    stage.press(await stage.sees(stage.channel, /./, { afterId, label: 'Allow' }), 'Allow', /Allowed/);
  const added = await stage.tool('cron', { action: 'add', every: '2h', task: wordsOf(chars) }, /Added/, { meanwhile });
  return { ...added, id: /"id":"(\w+)"/.exec(added.result)[1] };
}

/** Does `work` while the conversation has this many schedules. */
export async function withSchedules(stage, count, work) {
  const ids = [];
  while (ids.length < count) ids.push((await addSchedule(stage)).id);
  const figure = await work(ids[0]);
  for (const id of ids) await stage.slash('schedules', { remove: id }, /Removed/);
  return figure;
}

async function inTurn(stage) {
  stage.mention('keep working');
  await stage.holds(1);
}

const plain = (words, values, expected, name = `/${words}`) =>
  slashAndTyped(name, (send) => send(words, values, expected));
const slashOnly = (words, values, expected, name = `/${words}`) => ({
  name,
  run: (stage) => stage.slash(words, values, expected),
});
const completion = (words, values, expected) => ({
  name: `Autocomplete /${words} ${Object.keys(values).at(-1)}`,
  run: (stage) => stage.complete(words, values, expected),
});

export const cases = [
  { name: 'A turn', size: [300, 'characters'], run: (stage, chars) => ping(stage, stage.channel, wordsOf(chars)) },
  { name: 'A turn in the long transcript', run: (stage) => ping(stage, stage.longThread) },
  { name: 'A turn with notes', size: NOTES, run: async (stage, count) => ping(stage, await withNotes(stage, count)) },
  {
    name: 'A turn with skills',
    size: SOME_SKILLS,
    run: (stage, count) => ping(stage, stage.channels[`skills-${count}`]),
  },
  {
    name: 'A turn with an attached text',
    size: [500, 'lines'],
    run: (stage, count) => ping(stage, stage.channel, '', { attachments: [{ name: 'a.txt', data: linesOf(count) }] }),
  },

  ...plain('help', {}, /Sub-agents/),
  ...plain('tools', {}, /For you, here/),
  ...plain('usage', {}, /You have used/),
  ...plain('mode', { work: 'build' }, /\*\*build\*\*/),
  ...plain('model', { name: 'default' }, /now uses/),
  ...plain('new', {}, /Started afresh/),
  ...plain('reload', {}, /Reloaded/),
  slashOnly('help', { command: 'spawn' }, /subagents spawn/, '/help for one command'),
  slashOnly('usage', { scope: 'server' }, /Who spent most/, '/usage for the server'),
  { name: 'A mistyped command', run: (stage) => stage.says('/subagnets list', /subagents list/) },
  completion('help', { command: 'sub' }, /subagents/),
  completion('model', { name: '' }, /mock/),
  ...slashAndTyped('/stop', (send, stage) => inTurn(stage).then(() => send('stop', {}, /Stopped the current turn/))),
  ...slashAndTyped(
    '/steer',
    (send, stage, chars) => inTurn(stage).then(() => send('steer', { message: wordsOf(chars) }, /Steered/)),
    [300, 'characters'],
  ),

  ...slashAndTyped(
    '/memory',
    async (send, stage, count) => send('memory', {}, /note 0/, await withNotes(stage, count)),
    NOTES,
  ),
  {
    name: '/memory remove',
    size: NOTES,
    async run(stage, count) {
      const channel = await withNotes(stage, count);
      await stage.tool('memory_write', { name: 'spare', text: 'A fact.' }, /Saved/, { channel });
      return stage.slash('memory', { remove: 'spare' }, /Removed/, channel);
    },
  },
  {
    name: '/memory for the server',
    async run(stage) {
      const figure = await stage.slash('memory', { server: 'hours: 9 to 5' }, /Saved/);
      await stage.slash('memory', { remove: 'hours' }, /Removed/);
      return figure;
    },
  },
  {
    name: 'Autocomplete /memory remove',
    size: NOTES,
    run: async (stage, count) => stage.complete('memory', { remove: 'note' }, /note 0/, await withNotes(stage, count)),
  },
  ...['Next', 'Previous'].map((label) => ({
    name: `${label} button`,
    async run(stage) {
      const { message } = await stage.slash('memory', {}, /Page 1/, await withNotes(stage, 100));
      const next = await stage.press(message, 'Next', /Page 2/);
      return label === 'Next' ? next : stage.press(next.message, label, /Page 1/);
    },
  })),

  ...slashAndTyped(
    '/skill',
    (send, stage, count) =>
      send('skill', { name: 'skill-3', task: 'Go on.' }, /Started the skill/, stage.channels[`skills-${count}`]),
    SOME_SKILLS,
  ),
  {
    name: 'Autocomplete /skill name',
    size: SOME_SKILLS,
    run: (stage, count) => stage.complete('skill', { name: '3' }, /skill-3/, stage.channels[`skills-${count}`]),
  },

  ...slashAndTyped(
    '/schedules',
    (send, stage, count) => withSchedules(stage, count, () => send('schedules', {}, /supplier/)),
    [1, 'schedule'],
  ),
  {
    name: '/schedules for the server',
    run: (stage) => withSchedules(stage, 1, () => stage.slash('schedules', { scope: 'server' }, /supplier/)),
  },
  {
    name: 'Autocomplete /schedules remove',
    run: (stage) => withSchedules(stage, 1, () => stage.complete('schedules', { remove: 'supplier' }, /supplier/)),
  },
  {
    name: 'Remove button of a schedule',
    async run(stage) {
      const { id } = await addSchedule(stage);
      const { message } = await stage.slash('schedules', {}, /supplier/);
      return stage.press(message, `/schedules --remove ${id}`, /Removed/);
    },
  },

  ...slashAndTyped('/access allow', (send, { member }) => send('access allow', { user: member }, /is let in/)),
  ...slashAndTyped(
    '/access deny',
    async (send, stage, count) => {
      await stage.working(count, stage.member);
      const figure = await send('access deny', { user: stage.member }, new RegExp(`blocked.*Stopped ${count} runs`));
      await stage.slash('access deny', { user: stage.member, duration: 'off' }, /no longer blocked/);
      return figure;
    },
    [2, 'runs'],
  ),
  ...slashAndTyped('/access pause', async (send, stage) => {
    const figure = await send('access pause', {}, /Paused/);
    await stage.slash('access resume', {}, /Resumed/);
    return figure;
  }),
  ...slashAndTyped('/access resume', async (send, stage) => {
    await stage.slash('access pause', {}, /Paused/);
    return send('access resume', {}, /Resumed/);
  }),
  slashOnly('access list', {}, /Operators, always/),
  completion('access deny', { duration: '' }, /24h/),
];

/** A channel in which people have said this many things. */
export function withMessages(stage, count) {
  return stage.once(`${count} messages`, () => {
    const channel = stage.discord.addChannel(stage.guild, `talk-${count}`);
    for (const i of range(count)) stage.discord.say(stage.member, channel, `${wordsOf(100)} ${i}`);
    return channel;
  });
}
