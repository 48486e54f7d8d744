// Notices a model that makes the same calls again and gets the same results. Touches no state.
import type { ToolCall } from '../../infra/models/types.js';
import type { Entry } from '../../infra/store/records.js';
import { callsOf } from '../sessions/open-calls.js';

const WARN_AT = 2;
const STOP_AT = 5;
const LOOKED_AT_ENTRIES = 120;
/** A call that is meant to wait has done so if it took this long. */
const WAITED_MS = 1000;
/** Any call that takes this long may be waiting for something. */
const SLOW_MS = 20_000;
/** What a repeat counts for when it may be honest polling. */
const DOUBTFUL = 0.25;

export const REPEAT_WARNING =
  '[system] You have made the same call several times, and got the same result. Do something else, or say what ' +
  'stands in your way. If you are waiting for something, wait between tries. More repeats will end your turn.';

interface Attempt {
  calls: ToolCall[];
  /** Its calls and their results. */
  lines: string[];
  tookMs: number;
  failed: boolean;
}

/** To be slow, as a web page may be, is not to wait. */
function isMeantToWait({ name, input }: ToolCall): boolean {
  if (name === 'exec') return /(?:\b|\\n)(?:sleep|wait|watch)\b/.test(input);
  if (name === 'browser') return /"action"\s*:\s*"wait"/.test(input);
  return name === 'process' || /wait|sleep/i.test(name);
}

/** How much a step adds when it repeats an earlier one. */
function weightOfRepeat({ calls, tookMs, failed }: Attempt): number {
  const isPolling = calls.some(isMeantToWait);
  if (isPolling && tookMs >= WAITED_MS && !failed) return 0;
  return isPolling || tookMs >= SLOW_MS ? DOUBTFUL : 1;
}

/** The steps since the model was last told anything new. */
function attemptsIn(entries: readonly Entry[]): Attempt[] {
  let attempts: Attempt[] = [];
  let calledAt = 0;
  for (const entry of entries.slice(-LOOKED_AT_ENTRIES)) {
    const last = attempts.at(-1);
    if (entry.type === 'input' && entry.from !== 'note' && entry.from !== 'context') attempts = [];
    else if (entry.type === 'assistant') {
      const calls = callsOf(entry).map(({ call }) => call);
      const lines = calls.map(({ name, input }) => `${name} ${input.replace(/\s+/g, '')}`);
      attempts.push({ calls, lines, tookMs: 0, failed: false });
      calledAt = entry.at;
    } else if (entry.type === 'result' && last) {
      last.lines.push(entry.text + (entry.images?.map((image) => ('data' in image ? '' : image.sha256)).join() ?? ''));
      last.tookMs = entry.at - calledAt;
      last.failed ||= entry.isError;
    }
  }
  return attempts;
}

/** Steps that repeat an earlier one add up, until one is new or really waits. */
export function judgeRepeats(entries: readonly Entry[]): { verdict: 'warn' | 'stop'; tool: string } | undefined {
  const attempts = attemptsIn(entries);
  if (attempts.length <= WARN_AT) return undefined;
  const known = new Set<string>();
  let repeats = 0;
  let before = 0;
  for (const attempt of attempts) {
    const signature = attempt.lines.sort().join('\n');
    const weight = known.has(signature) ? weightOfRepeat(attempt) : 0;
    before = repeats;
    repeats = weight === 0 ? 0 : repeats + weight;
    known.add(signature);
  }
  const tool = attempts.at(-1)?.calls[0]?.name ?? '';
  if (repeats >= STOP_AT) return { verdict: 'stop', tool };
  return repeats >= WARN_AT && before < WARN_AT ? { verdict: 'warn', tool } : undefined;
}
