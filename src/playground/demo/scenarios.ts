// What the demo can do. To teach it more, add a scenario to the list at the foot of this file.
import type { ScriptedAnswer } from '../../stand-ins/model/server.js';

import { DEMO_AGENT, RIGHT_LINE, WRONG_LINE } from './repository.js';

export type Call = NonNullable<ScriptedAnswer['calls']>[number];

/** One task, as far as it has come. */
export interface Job {
  /** What was asked, in the asker's words. */
  task: string;
  /** The folder whose files are posted with a sub-agent's answer. */
  outputs: string;
  /** What each call so far has returned. */
  results: string[];
}

export interface Scenario {
  /** The words on its button, if it has one. `pattern` must match them. */
  example?: string;
  pattern: RegExp;
  /** Whether the main agent hands the task to a sub-agent with a thread, or does it itself. */
  doneBy: 'sub-agent' | 'main agent';
  /** What the example's card is called. */
  label?: string;
  /** The agent whose sub-agent does it, if that is not the main one. */
  agentId?: string;
  /** Set if sub-agents lack its tools, so that it can't be done where every mention goes to one. */
  needsMainAgent?: boolean;
  /** What to say when the bot does not offer a tool that `steps` calls. */
  withoutTools?: string;
  /** The calls of each step. It is asked again before each one, so a step can use the results of those before. */
  steps(job: Job): Call[][];
  /** Said once every step has worked. */
  answer(job: Job): string;
}

export const SCRIPTED =
  'I am a scripted demo, so these words are canned. Set a model key or `HEDDLE_MODEL` for real answers.';

const LONG_JOB_STEPS = 100;
const BAKERIES = { Playful: 'Rye Humour', Classic: 'The Morning Loaf', Modern: 'Crumb' };
const COMPARISON = `**Start with SQLite.** One bot on one machine is the case it was made for.

| | SQLite | Postgres |
|---|---|---|
| Setup | one file | a server |
| Writers | one at a time | many |
| Machines | one | many |

Move to Postgres when a second machine has to share the data. Ask me about backups next.`;
const BACKUPS = "It takes one statement, even while the bot runs:\n```sql\nVACUUM INTO 'backup.db';\n```";
const REMINDER = 'Tell the team that the stand-up starts now';

const look: Call = { name: 'glob', args: { pattern: '**/*' } };
const write = (path: string, content: string): Call => ({ name: 'write', args: { path, content } });
export const spawn = (args: object): Call => ({ name: 'sessions_spawn', args: { context: 'isolated', ...args } });

const compare: Scenario = {
  example: 'Compare SQLite and Postgres for our bot',
  pattern: /sqlite/i,
  doneBy: 'sub-agent',
  label: 'SQLite or Postgres',
  steps: ({ outputs }) => [[look], [write(`${outputs}/comparison.md`, COMPARISON)]],
  answer: () => COMPARISON,
};

/** What each of the three sub-agents of `nameBakery` does. */
const pitchNames = Object.entries(BAKERIES).map(
  ([style, name]): Scenario => ({
    pattern: new RegExp(`^${style} name for a bakery$`),
    doneBy: 'sub-agent',
    steps: () => [[look]],
    answer: () => name,
  }),
);

const nameBakery: Scenario = {
  example: 'Ask three sub-agents to name a bakery',
  pattern: /three|bakery/i,
  doneBy: 'main agent',
  steps: () => [
    [
      ...Object.keys(BAKERIES).map((style) => spawn({ task: `${style} name for a bakery`, label: `${style} name` })),
      { name: 'sessions_yield', args: { until: 'all' } },
    ],
  ],
  // What the sub-agents report is passed on by the script itself, whenever it comes.
  answer: () => 'No name came back.',
};

const longJob: Scenario = {
  example: 'Start a long job that I can stop',
  pattern: /long job/i,
  doneBy: 'sub-agent',
  label: 'Long job',
  steps: () => Array.from({ length: LONG_JOB_STEPS }, (_, i) => [write(`parts/${i + 1}.txt`, `Part ${i + 1}`)]),
  answer: () => `I wrote ${LONG_JOB_STEPS} parts.`,
};

const fixCart: Scenario = {
  example: "Fix the cart total in the shop's repository",
  pattern: /\bcart\b/i,
  doneBy: 'sub-agent',
  label: 'Fix the cart total',
  agentId: DEMO_AGENT,
  needsMainAgent: true,
  steps: ({ results: [source = WRONG_LINE] }) => [
    [{ name: 'read', args: { path: 'cart.js' } }],
    source.includes(WRONG_LINE)
      ? [{ name: 'edit', args: { path: 'cart.js', oldText: WRONG_LINE, newText: RIGHT_LINE } }]
      : [],
  ],
  answer: ({ results }) =>
    results.length > 1
      ? 'The total left out the quantity. I fixed that in my own copy of the repository. Press **Diff** to read the ' +
        'change, and as Olive **Land** to have it tested and merged. `/undo` takes it back.'
      : 'The total counts the quantity already: that fix has landed.',
};

/** Reads "in 10 seconds" or "every 2 hours". */
function timingOf(task: string): { at: string } | { every: string } {
  const [, word = 'in', count = '1', unit = 'minute'] =
    /\b(in|every) (?:(\d+) ?|an? )?((?:second|minute|hour|day|week)s?)/i.exec(task) ?? [];
  const duration = `${count} ${unit}`;
  return word.toLowerCase() === 'every' ? { every: duration } : { at: duration };
}

const schedule: Scenario = {
  example: 'Schedule a stand-up reminder in 10 seconds',
  pattern: /schedule|remind/i,
  doneBy: 'main agent',
  needsMainAgent: true,
  withoutTools:
    "I can't add a schedule here. By default only an operator can, and never through a sub-agent: " +
    'become Olive, and ask in #general.',
  steps: ({ task }) => [[{ name: 'cron', args: { action: 'add', task: REMINDER, ...timingOf(task) } }]],
  answer: () => 'Scheduled. When it is due, a sub-agent does it and answers here. Until then, `/schedules` lists it.',
};

/** What a firing of `schedule` does. */
const remind: Scenario = {
  pattern: new RegExp(`^A schedule has fired|${REMINDER}`),
  doneBy: 'sub-agent',
  steps: () => [],
  answer: () => '⏰ **The stand-up starts now.** A schedule posted this, with nobody asking.',
};

const readChannel: Scenario = {
  example: 'Catch me up on this channel',
  pattern: /catch me up|summari[sz]e/i,
  doneBy: 'main agent',
  steps: () => [[{ name: 'read_messages', args: { limit: 6 } }]],
  answer({ results: [page = ''] }) {
    const said = [...page.matchAll(/^> (.+?) \(\d{4}-.*?\): (.{0,100})/gm)].map(
      ([, who, words]) => `> **${who}**: ${words}`,
    );
    return `I read the latest messages here. A real model would sum them up:\n${said.join('\n')}`;
  },
};

const anythingElse: Scenario = {
  pattern: /^/,
  doneBy: 'sub-agent',
  steps: ({ task, outputs }) => [[look], [write(`${outputs}/task.md`, task)]],
  answer: () => `I looked through the workspace and saved your task as a file.\n\n${SCRIPTED}`,
};

/** What a sub-agent says to a follow-up or to guidance. */
export function answerFollowUp(words: string, task: string): string {
  if (/back.?up/i.test(words)) return BACKUPS;
  return `This reached the same sub-agent, which still has its task:\n> ${task}\n\n${SCRIPTED}`;
}

/** The first whose pattern matches is taken. The examples are offered in this order. */
export const SCENARIOS: Scenario[] = [
  compare,
  ...pitchNames,
  nameBakery,
  longJob,
  fixCart,
  readChannel,
  remind,
  schedule,
];

export const scenarioFor = (task: string): Scenario =>
  SCENARIOS.find(({ pattern }) => pattern.test(task)) ?? anythingElse;
