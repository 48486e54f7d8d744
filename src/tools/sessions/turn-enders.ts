import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { codeBlock } from '../../base/text/markdown.js';
import { hasPending } from '../../core/subagents/run-states.js';
import { defineTool, type Tool } from '../../core/turns/tool.js';

export function yieldTool(): Tool {
  return defineTool({
    name: 'sessions_yield',
    description: 'End your turn without a word, and go on when your sub-agents report.',
    schema: z.object({
      until: z.enum(['any', 'all']).optional().describe('Default any. all gives you the results together'),
    }),
    group: 'sessions',
    effect: 'store',
    safety: 'harmless',
    async run({ until = 'any' }, { tx, session, turn }) {
      if (!(await hasPending(tx, session, turn))) {
        throw new Refusal('None of your sub-agents is pending, so there is nothing to wait for. Give your answer.');
      }
      turn.ending = { kind: 'yield', until };
      return 'Yielded. Announces follow.';
    },
  });
}

/** Whether a text is a JSON object or list. */
function isStructure(text: string): boolean {
  try {
    return JSON.parse(text) instanceof Object;
  } catch {
    return false;
  }
}

const failed = z.boolean().optional().describe('true if the task is not done. result then says why');
const summary = z.string().optional().describe('A line to show above it');

export function submitTool(): Tool {
  return defineTool({
    name: 'submit_result',
    description: 'End your run with a structured result, or report that you could not do the task.',
    guidance: () =>
      'A plain answer counts as success. If you could not do the task, end with submit_result and failed: true.',
    schema: z.object({ result: z.unknown(), summary, failed }),
    // Some providers refuse a whole request if one parameter has no type.
    shown: z.object({ result: z.string().describe('JSON, or plain text'), summary, failed }),
    effect: 'store',
    safety: 'harmless',
    async run({ result, summary, failed }, { tx, session, turn }) {
      if (result === undefined) throw new Refusal('Give the result in "result".');
      if (await hasPending(tx, session, turn)) {
        throw new Refusal('Some of your sub-agents have yet to report. Call sessions_yield, or kill them, first.');
      }
      const written = typeof result === 'string' ? result : JSON.stringify(result, undefined, 2);
      const text = isStructure(written) ? codeBlock(written, 'json') : written;
      if (!text.trim() && !summary?.trim()) throw new Refusal('The result is empty. Give it in "result".');
      turn.ending = { kind: 'submit', text: summary ? `${summary}\n${text}` : text, failed };
      return 'Submitted.';
    },
  });
}
