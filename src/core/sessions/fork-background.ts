// How a forked sub-agent is shown the conversation that it was started from. Touches no state.
import type { ModelMessage } from '../../infra/models/types.js';

const BEFORE_ROW_OR_END = /\n(?=(?:user|assistant|tool|summary): |\[end of background)/;

/** Each row starts with its role and a colon. */
export const backgroundOf = (rows: string[]): string =>
  [
    '[background] This is the conversation that you were started from. It is not your task.',
    ...rows,
    '[end of background. Your own task follows.]',
  ].join('\n');

/**
 * Caches keep whole messages, so each row is one. A later fork's rows then start with an earlier one's, and only the
 * closing line is left out of what they share.
 */
export function backgroundMessages(background: string): ModelMessage[] {
  const texts = background.split(BEFORE_ROW_OR_END);
  return texts.map((text, i) => ({ role: 'user', text, ...(i === texts.length - 2 && { endsSharedPrefix: true }) }));
}
