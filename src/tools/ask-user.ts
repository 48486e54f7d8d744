import { z } from 'zod';
import { cleanReply } from '../base/text/clean.js';
import { titleOf } from '../core/delivery/markup.js';
import type { Asks } from '../core/policy/asks.js';
import { defineTool, PARKED, type Tool } from '../core/turns/tool.js';

const MAX_CHOICES = 4;

export function askUserTool({ asks, secrets }: { asks: Asks; secrets: readonly string[] }): Tool {
  return defineTool({
    name: 'ask_user',
    description:
      "Ask the requester what you can't find out or fairly assume, and wait up to 15 minutes for the answer.",
    schema: z.object({
      question: z.string().min(1).describe('Complete in itself'),
      choices: z.array(z.string().min(1)).max(MAX_CHOICES).optional().describe('Short answers, shown as buttons'),
    }),
    effect: 'store',
    safety: 'harmless',
    async run({ question, choices }, { tx, session, turn, callRef }) {
      const text = `❓ ${session.child ? `${titleOf(session.child)} asks:\n` : ''}${cleanReply(question, secrets)}`;
      const offered = choices?.map((choice) => cleanReply(choice, secrets).trim() || '…');
      await asks.open(tx, session, turn, callRef, { kind: 'question', from: 'requester', text, choices: offered });
      return PARKED;
    },
  });
}
