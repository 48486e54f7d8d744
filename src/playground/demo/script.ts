// What answers in the playground when no model is configured. It only picks words and tool calls: the bot does the rest.
import { setTimeout as delay } from 'node:timers/promises';
import type { ScriptedAnswer, ScriptedRequest, SeenMessage } from '../../stand-ins/model/script.js';
import { answerFollowUp, type Call, type Scenario, scenarioFor, spawn } from './scenarios.js';
import { isFromPerson, type Report, type Result, reportsIn, resultsIn, unanswered, wordsOf } from './transcript.js';

/** How long the demo pretends to think. */
export interface Pace {
  stepMs: number;
  wordMs: number;
}

/** Slow enough to watch a card change. */
export const WATCHABLE: Pace = { stepMs: 1600, wordMs: 25 };

interface Move {
  say?: string;
  calls?: Call[];
}

const GAVE_UP = "I couldn't finish that.";
/** What the bot says of a spawn with a thread in a DM, or where the config has turned threads off. */
const NO_THREADS = /no threads|Thread bindings are turned off/;

const giveUp = ({ tool, text }: Result): string => `${GAVE_UP} I called \`${tool}\`, and was told:\n> ${wordsOf(text)}`;

function relay(reports: Report[]): string {
  const lines = reports.map(({ label, status, text }) =>
    status === 'success' ? `- ${label}: **${wordsOf(text)}**` : `- ${label}: no answer (${status})`,
  );
  return `Here is what came back:\n${lines.join('\n')}`;
}

/** Tells of a call that has just failed, and of what sub-agents have just reported. Nothing if there is neither. */
function news(request: ScriptedRequest, reports: Report[]): Move | undefined {
  const failure = resultsIn(unanswered(request), request).find(({ isError }) => isError);
  const paragraphs = [reports.length > 0 && relay(reports), failure && giveUp(failure)].filter(Boolean);
  return paragraphs.length > 0 ? { say: paragraphs.join('\n\n') } : undefined;
}

/** The next step of a scenario, or its answer. `since` is the transcript from the task on. */
function advance(scenario: Scenario, since: SeenMessage[], request: ScriptedRequest): Move {
  const text = since[0]?.text ?? '';
  const worked = resultsIn(since, request).filter(({ isError }) => !isError);
  const job = {
    task: wordsOf(text),
    outputs: /Files that you put in (\S+)\//.exec(text)?.[1] ?? '.',
    results: worked.map((result) => result.text),
  };
  let callsDone = worked.length;
  for (const calls of scenario.steps(job)) {
    callsDone -= calls.length;
    if (callsDone >= 0) continue;
    const lacking = calls.find(({ name }) => !request.tools.includes(name));
    if (!lacking) return { calls };
    return { say: scenario.withoutTools ?? `${GAVE_UP} I don't have \`${lacking.name}\` here: \`/tools\` says why.` };
  }
  return { say: scenario.answer(job) };
}

/** The main agent's part in a scenario that a sub-agent does. */
function handOver({ example, label, agentId }: Scenario, thread: boolean): Scenario {
  const place = thread ? { thread } : { deliver: 'direct' };
  return {
    pattern: /^/,
    doneBy: 'main agent',
    steps: ({ task }) => [[spawn({ task, label: task === example ? label : undefined, agentId, ...place })]],
    answer: () => `A sub-agent is on it.${thread ? ' You can talk to it in its thread.' : ''}`,
  };
}

function asMainAgent(request: ScriptedRequest): Move {
  const { messages } = request;
  const fresh = unanswered(request);
  const since = messages.slice(messages.findLastIndex(isFromPerson));
  const lacksThreads = (seen: SeenMessage[]): boolean =>
    resultsIn(seen, request).some(({ isError, text }) => isError && NO_THREADS.test(text));
  const scenario = scenarioFor(wordsOf(since[0]?.text ?? ''));
  const own = scenario.doneBy === 'main agent' ? scenario : handOver(scenario, !lacksThreads(messages));
  if (fresh.some(isFromPerson) || lacksThreads(fresh)) return advance(own, since, request);
  const toRelay = reportsIn(fresh).filter(({ needsRelay }) => needsRelay);
  const hasResults = fresh.some(({ role }) => role === 'result');
  return news(request, toRelay) ?? (hasResults ? advance(own, since, request) : { say: 'NO_REPLY' });
}

function asSubAgent(request: ScriptedRequest): Move {
  const { messages } = request;
  const since = messages.slice(messages.findIndex(({ text }) => !text.startsWith('[background]')));
  const [first, ...later] = since;
  const task = wordsOf(first?.text ?? '');
  const fresh = unanswered(request);
  const heard = fresh.findLast((message) => later.includes(message) && isFromPerson(message));
  const next = advance(scenarioFor(task), since, request);
  if (!heard) return news(request, reportsIn(fresh)) ?? next;
  // Work that was interrupted goes on, but what somebody has refused is not asked for again.
  const gaveUp = later.some(({ role, text }) => role === 'assistant' && text.includes(GAVE_UP));
  return { say: answerFollowUp(wordsOf(heard.text), task), calls: gaveUp ? undefined : next.calls };
}

export function demoScript({ stepMs, wordMs }: Pace): (request: ScriptedRequest) => Promise<ScriptedAnswer> {
  return async (request) => {
    const { signal, system } = request;
    const isSubAgent = system.startsWith('You are a sub-agent');
    const { say, calls } = isSubAgent ? asSubAgent(request) : asMainAgent(request);
    if (isSubAgent && !unanswered(request).some(isFromPerson)) await delay(stepMs, undefined, { signal });
    async function* words(text: string): AsyncGenerator<string> {
      for (const word of text.split(/(?<= )/)) yield await delay(wordMs, word, { signal });
    }
    return { chunks: say === undefined ? undefined : words(say), calls };
  };
}
