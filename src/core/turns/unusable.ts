// Replies that end a turn and are no answer.
import type { ModelReply } from '../../infra/models/types.js';
import { wordsOf } from '../sessions/transcript.js';
import type { TurnAnswer } from './lifecycle.js';

export interface Flaw {
  /** What the model is told when it is asked again. */
  advice: string;
  /** What people are told when that does not help. */
  reason: string;
  isBlank?: boolean;
}

const FLAWS = {
  garbled: {
    advice: '[system] You wrote a tool call as text, so it did not run. Make it again as a real tool call.',
    reason:
      "The model wrote its tool call as text twice, so nothing ran. Check the server's chat template, or use another model.",
  },
  length: {
    advice: '[system] You reached your output limit before you had said anything. Think less, and answer now.',
    reason:
      'The model reached its output limit twice before it had said anything. Raise its maxTokens, or lower thinking.',
  },
  filter: {
    advice: "[system] Your provider's content filter held back your answer. Say what you can.",
    reason: "The provider's content filter held back the answer twice. Put the request another way.",
  },
  blank: {
    advice: '[system] Your answer was empty. Give your answer now. If there is truly nothing to say, answer NO_REPLY.',
    reason: 'The model gave an empty answer twice. Ask again, or use another model.',
    isBlank: true,
  },
} satisfies Record<string, Flaw>;

const CUT_NOTICES = {
  length: "\n\n⚠️ The answer was cut off at the model's output limit.",
  filter: "\n\n⚠️ The answer was cut off by the provider's content filter.",
};

export function withCutNotice({ parts, cutShort }: ModelReply): string {
  return wordsOf(parts) + (cutShort ? CUT_NOTICES[cutShort] : '');
}

/** `words` are what people would see of the reply itself. */
export function flawOf({ garbledCall, cutShort }: ModelReply, words: string, answer: TurnAnswer): Flaw | undefined {
  if (garbledCall) return FLAWS.garbled;
  if (words || answer.silent) return undefined;
  if (cutShort) return FLAWS[cutShort];
  return answer.files.length > 0 ? undefined : FLAWS.blank;
}
