// Notices a model that makes the same calls again and gets the same results. Touches no state.
import type { Entry } from '../../infra/store/records.js';
import { callsOf } from '../sessions/open-calls.js';

const WARN_AT = 2;
const STOP_AT = 5;
const LOOKED_AT_ENTRIES = 120;
/** A call that takes this long is waiting for something. */
const WAITED_MS = 1000;
/** Asks after a command that runs in the background. */
const POLLING_TOOL = 'process';

export const REPEAT_WARNING =
  '[system] You have made the same call several times, and got the same result. Do something else, or say what ' +
  'stands in your way. If you are waiting for something, wait between tries. More repeats will end your turn.';

interface Attempt {
  tools: string[];
  /** Its calls and their results. */
  lines: string[];
  waited: boolean;
  failed: boolean;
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
      attempts.push({ tools: calls.map(({ name }) => name), lines, waited: false, failed: false });
      calledAt = entry.at;
    } else if (entry.type === 'result' && last) {
      last.lines.push(entry.text + (entry.images?.map((image) => ('data' in image ? '' : image.sha256)).join() ?? ''));
      last.waited ||= entry.at - calledAt >= WAITED_MS || last.tools.includes(POLLING_TOOL);
      last.failed ||= entry.isError;
    }
  }
  return attempts;
}

/** Steps that repeat an earlier one add up, until one is new or waits for something. One that waits and fails adds little. */
export function judgeRepeats(entries: readonly Entry[]): { verdict: 'warn' | 'stop'; tool: string } | undefined {
  const attempts = attemptsIn(entries);
  if (attempts.length <= WARN_AT) return undefined;
  const known = new Set<string>();
  let repeats = 0;
  let before = 0;
  for (const { lines, waited, failed } of attempts) {
    const signature = lines.sort().join('\n');
    before = repeats;
    if (!known.has(signature) || (waited && !failed)) repeats = 0;
    else repeats += waited ? 0.25 : 1;
    known.add(signature);
  }
  const tool = attempts.at(-1)?.tools[0] ?? '';
  if (repeats >= STOP_AT) return { verdict: 'stop', tool };
  return repeats >= WARN_AT && before < WARN_AT ? { verdict: 'warn', tool } : undefined;
}
