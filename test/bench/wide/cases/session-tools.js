// The tools that work on sessions, notes and messages, and those that wait for somebody.
import { range, wordsOf } from '../inputs.js';
import { check } from '../stage.js';
import { SKILLS } from '../surroundings.js';
import { addSchedule, withMessages, withNotes, withSchedules } from './conversation.js';

const WORDS = [1000, 'characters'];
const CHILDREN = [2, 'children'];
const ITEMS = [5, 'items'];

const amongChildren = (name, tool, args, expected) => ({
  name,
  size: CHILDREN,
  async run(stage, count) {
    const { number } = await stage.working(count);
    return stage.tool(tool, { target: `#${number}`, ...args }, expected);
  },
});

/** Runs a call that a person must answer, and returns the figures of the call and of the answer. */
async function asked(stage, tool, args, expected, { label, answer }) {
  let pressed;
  const meanwhile = async (afterId) => {
    pressed = await answer(await stage.sees(stage.channel, /./, { afterId, label }));
  };
  return { call: await stage.tool(tool, args, expected, { meanwhile }), pressed };
}

const question = (stage, chars, answer) =>
  asked(stage, 'ask_user', { question: wordsOf(chars), choices: ['Red'] }, /answered: Red/, { label: 'Red', answer });
const choose = (stage, chars = 100) => question(stage, chars, (ask) => stage.press(ask, 'Red', /Answered/));

/** A sub-agent that has ended, and is a child of the conversation's present transcript. */
async function endedChild(stage) {
  const task = `ping ${++stage.rig.pings}`;
  await stage.slash('subagents spawn', { task }, /Started/);
  await stage.rig.answered(stage.channel, task.replace('ping', 'pong'));
  return task;
}

const todos = (stage, count) => stage.tool('todo_write', { items: range(count).map(() => wordsOf(80)) }, /Saved/);

export const cases = [
  {
    name: 'sessions_spawn',
    size: CHILDREN,
    run: (stage, times) => stage.tool('sessions_spawn', { task: 'keep working' }, /accepted/, { times }),
  },
  {
    name: 'sessions_spawn with a thread and a fork',
    async run(stage) {
      const figure = await stage.tool('sessions_spawn', { task: 'keep working', thread: true }, /accepted/);
      await stage.slash('unfocus', {}, /Unbound/, stage.discord.threads(stage.channel).at(-1));
      return figure;
    },
  },
  {
    name: 'sessions_yield, from the spawns to their results',
    size: CHILDREN,
    async run(stage, count) {
      const spawns = range(count).map(() => ({ name: 'sessions_spawn', args: { task: 'ping 0' } }));
      const order = stage.order([...spawns, { name: 'sessions_yield', args: { until: 'all' } }]);
      await stage.says(order.words, new RegExp(order.done));
      check(order.result, new RegExp(`Yielded(.*?pong 0){${count}}`, 's'));
      return { ms: order.ms, covers: 'tool sessions_yield' };
    },
  },
  {
    name: 'submit_result, until it is posted',
    size: WORDS,
    async run(stage, chars) {
      const order = stage.order([{ name: 'submit_result', args: { result: `Handed in. ${wordsOf(chars)}` } }]);
      const afterId = stage.discord.nextId();
      await stage.slash('subagents spawn', { task: order.words }, /Started/);
      await stage.sees(stage.channel, /Handed in/, { afterId });
      return { ms: performance.now() - order.calledAt, covers: 'tool submit_result' };
    },
  },
  {
    name: 'delegate_task',
    size: [2, 'at once'],
    run: (stage, times) => stage.tool('delegate_task', { prompt: 'ping 0' }, /pong 0/, { times }),
  },
  {
    name: 'sessions_send',
    size: WORDS,
    async run(stage, chars) {
      const target = await endedChild(stage);
      return stage.tool('sessions_send', { target, message: `${wordsOf(chars)} ping 0` }, /pong 0/);
    },
  },
  amongChildren('subagents list', 'subagents', {}, /keep working/),
  amongChildren('subagents steer', 'subagents', { action: 'steer', message: 'Left, and keep working.' }, /Steered/),
  amongChildren('subagents kill', 'subagents', { action: 'kill', target: 'all' }, /Stopped \d+ runs/),
  amongChildren('sessions_list', 'sessions_list', {}, /keep working/),
  amongChildren('session_status', 'session_status', {}, /"status":"running"/),
  amongChildren('sessions_history', 'sessions_history', {}, /row \d+, user/),
  {
    name: 'sessions_history, a search of the long transcript',
    run: (stage) => stage.tool('sessions_history', { query: 'pong' }, /row \d+/, { channel: stage.longThread }),
  },
  { name: 'agents_list', run: (stage) => stage.tool('agents_list', {}, /"id":"main"/) },

  {
    name: 'ask_user, with its answer',
    size: [100, 'characters'],
    run: async (stage, chars) => (await choose(stage, chars)).call,
  },
  { name: 'A choice button', run: async (stage) => (await choose(stage)).pressed },
  {
    name: 'Answer button and form',
    run: async (stage) => (await question(stage, 100, (ask) => stage.fillIn(ask, 'Answer', 'Red', /Answered/))).pressed,
  },
  ...[
    ['Allow', /Allowed/, /Wrote/],
    ['Deny', /Denied/, /denied/],
  ].map(([label, reply, result]) => ({
    name: `${label} button`,
    async run(stage) {
      await stage.slash('mode', { permission: 'ask' }, /\*\*ask\*\*/);
      const answer = (ask) => stage.press(ask, label, reply);
      const { pressed } = await asked(stage, 'write', { path: 'asked.txt', content: 'a' }, result, { label, answer });
      await stage.slash('mode', { permission: 'auto' }, /\*\*auto\*\*/);
      return pressed;
    },
  })),

  { name: 'todo_write', size: ITEMS, run: todos },
  {
    name: 'todo_read',
    size: ITEMS,
    run: (stage, count) => todos(stage, count).then(() => stage.tool('todo_read', {}, /supplier/)),
  },
  ...[
    ['memory_write', { name: 'note 0', text: wordsOf(100) }, /Saved/],
    ['memory_read', {}, /note 9/],
  ].map(([name, args, expected]) => ({
    name,
    size: [10, 'notes'],
    run: async (stage, count) => stage.tool(name, args, expected, { channel: await withNotes(stage, count) }),
  })),
  {
    name: 'skill',
    size: [SKILLS, 'skills'],
    run: (stage, count) =>
      stage.tool('skill', { name: 'skill-3' }, /line 39/, { channel: stage.channels[`skills-${count}`] }),
  },
  {
    name: 'cron add, with its approval',
    size: [300, 'characters'],
    async run(stage, chars) {
      const figure = await addSchedule(stage, chars);
      await stage.slash('schedules', { remove: figure.id }, /Removed/);
      return figure;
    },
  },
  {
    name: 'cron list',
    size: [1, 'schedule'],
    run: (stage, count) => withSchedules(stage, count, () => stage.tool('cron', { action: 'list' }, /supplier/)),
  },
  {
    name: 'cron remove',
    run: async (stage) => stage.tool('cron', { action: 'remove', id: (await addSchedule(stage)).id }, /Removed/),
  },
  ...Object.entries({ read_messages: {}, 'read_messages, a search': { query: 'supplier' } }).map(([name, args]) => ({
    name,
    size: [20, 'messages'],
    run: (stage, limit) =>
      stage.tool('read_messages', { channel: withMessages(stage, limit).id, limit, ...args }, /supplier/),
  })),
];
