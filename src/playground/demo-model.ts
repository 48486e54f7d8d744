// What answers in the playground when no model is configured. It only picks words and tool calls: the bot does the rest.
import { setTimeout as delay } from 'node:timers/promises';
import type { ScriptedAnswer, ScriptedRequest } from '../stand-ins/model/server.js';

const COMPARE = 'Compare SQLite and Postgres for our bot';
const THREE = 'Ask three sub-agents to name a bakery';
const LONG = 'Start a long job that I can stop';
export const DEMO_EXAMPLES = [COMPARE, THREE, LONG];

/** Slow enough to watch a card change. */
const STEP_MS = 1600;
const WORD_MS = 25;
const LONG_JOB_STEPS = 100;

const COMPARISON = `**Start with SQLite.** One bot on one machine is the case it was made for.

| | SQLite | Postgres |
|---|---|---|
| Setup | one file | a server |
| Writers | one at a time | many |
| Machines | one | many |

Move to Postgres when a second machine has to share the data. Ask me about backups next.`;
const BACKUPS = "It takes one statement, even while the bot runs:\n```sql\nVACUUM INTO 'backup.db';\n```";

const BAKERIES = { Playful: 'Rye Humour', Classic: 'The Morning Loaf', Modern: 'Crumb' };
const SCRIPTED = 'I am a scripted demo, so these words are canned. Set a model key or `HEDDLE_MODEL` for real answers.';

type Call = NonNullable<ScriptedAnswer['calls']>[number];

const write = (path: string, content: string): Call => ({ name: 'write', args: { path, content } });
const spawn = (args: object): Call => ({ name: 'sessions_spawn', args: { context: 'isolated', ...args } });

/** A message without what the bot puts around it for the model. */
function wordsOf(text: string): string {
  const [firstLine = ''] = text.split('\n');
  return firstLine.replace(/^(\[[^\]]*\] *)+/, '').slice(0, 200);
}

function say(text: string, signal: AbortSignal): ScriptedAnswer {
  async function* chunks(): AsyncGenerator<string> {
    for (const word of text.split(/(?<= )/)) yield await delay(WORD_MS, word, { signal });
  }
  return { chunks: chunks() };
}

function jobFor(task: string): { steps: Call[]; result: string } {
  const outputs = /Files that you put in (\S+)\//.exec(task)?.[1] ?? '.';
  const look: Call = { name: 'glob', args: { pattern: '**/*' } };
  const bakery = Object.entries(BAKERIES).find(([style]) => task.includes(`${style} name`))?.[1];
  if (bakery) return { steps: [look], result: bakery };
  if (/sqlite/i.test(task)) {
    return { steps: [look, write(`${outputs}/comparison.md`, COMPARISON)], result: COMPARISON };
  }
  if (/long job/i.test(task)) {
    const steps = Array.from({ length: LONG_JOB_STEPS }, (_, i) => write(`parts/${i + 1}.txt`, `Part ${i + 1}`));
    return { steps, result: `I wrote ${LONG_JOB_STEPS} parts.` };
  }
  const steps = [look, write(`${outputs}/task.md`, wordsOf(task))];
  return { steps, result: `I looked through the workspace and saved your task as a file.\n\n${SCRIPTED}` };
}

async function asSubAgent({ messages, latest, signal }: ScriptedRequest): Promise<ScriptedAnswer> {
  const inputs = messages.filter(({ role, text }) => role === 'user' && !text.startsWith('[background]'));
  const [task = '', ...later] = inputs.map(({ text }) => text);
  const { steps, result } = jobFor(task);
  const step = steps[messages.filter(({ role }) => role === 'result').length];
  const heard = later.at(-1);
  if (heard && latest.includes(heard)) {
    const same = `This reached the same sub-agent, which still has its task:\n> ${wordsOf(task)}\n\n${SCRIPTED}`;
    return { ...say(/back.?up/i.test(heard) ? BACKUPS : same, signal), calls: step && [step] };
  }
  await delay(STEP_MS, undefined, { signal });
  return step ? { calls: [step] } : say(result, signal);
}

function asParent({ messages, latest, signal }: ScriptedRequest): ScriptedAnswer {
  const spoken = messages.findLast(({ role, text }) => role === 'user' && /^\[[^\]]+ UTC\]/.test(text));
  if (spoken && latest.includes(spoken.text)) {
    const task = wordsOf(spoken.text);
    if (/three|bakery/i.test(task)) {
      const spawns = Object.keys(BAKERIES).map((style) =>
        spawn({ task: `${style} name for a bakery`, label: `${style} name` }),
      );
      return { calls: [...spawns, { name: 'sessions_yield', args: { until: 'all' } }] };
    }
    const label = { [COMPARE]: 'SQLite or Postgres', [LONG]: 'Long job' }[task];
    return { calls: [spawn({ task, label, thread: true })] };
  }
  const [asked] = messages.findLast(({ role }) => role === 'assistant')?.calls ?? [];
  if (asked?.name === 'sessions_spawn' && latest.includes('"accepted"') && !latest.includes('next: Give')) {
    return say(`A sub-agent is on it.${asked.args.thread ? ' You can talk to it in its thread.' : ''}`, signal);
  }
  const toRelay = [...latest.matchAll(/"([^"\n]+)"\nstatus: success\n<result>\n(.+)\n<\/result>\nnext: Give/g)];
  if (toRelay.length > 0) {
    const lines = toRelay.map(([, label, result]) => `- ${label}: **${result}**`);
    return say(`Here is what came back:\n${lines.join('\n')}`, signal);
  }
  if (latest.includes('[announce]')) return { text: 'NO_REPLY' };
  // A DM has no threads, and the config may have turned them off.
  if (asked?.args.thread) return { calls: [spawn({ ...asked.args, thread: false, deliver: 'direct' })] };
  return say(`That did not work: ${wordsOf(latest)}`, signal);
}

export function demoScript(request: ScriptedRequest): ScriptedAnswer | Promise<ScriptedAnswer> {
  return request.system.startsWith('You are a sub-agent') ? asSubAgent(request) : asParent(request);
}
