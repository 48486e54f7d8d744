// Reads out of a request what a real model would understand by itself.
import type { ScriptedRequest, SeenMessage } from '../../stand-ins/model/script.js';

export interface Result {
  tool: string;
  text: string;
  isError: boolean;
}

/** What a sub-agent has reported to its parent. */
export interface Report {
  label: string;
  status: string;
  text: string;
  /** Whether people have yet to be told. */
  needsRelay: boolean;
}

/** The demo is served in Anthropic's format, since that one marks the results that are errors. */
export const DEMO_API = 'anthropic-messages';
type WireMessage = { content: string | { tool_use_id?: string; is_error?: boolean }[] };

const FROM_A_PERSON = /^\[(?:[^\]\n]+ UTC|guidance from [^\]\n]+)\]/m;
const ANNOUNCE = /^type: .* "(.*)"\nstatus: (\w+)\n<result>\n([\s\S]*?)\n<\/result>[\s\S]*?\nnext: (.*)/gm;
const SHOWN_CHARS = 200;

export const isFromPerson = ({ role, text }: SeenMessage): boolean =>
  role === 'user' && !text.startsWith('[background]') && FROM_A_PERSON.test(text);

/** The first line of a message, without what the bot puts around it for the model. */
export function wordsOf(text: string): string {
  const [firstLine = ''] = text.slice(FROM_A_PERSON.exec(text)?.index).split('\n');
  return firstLine.replace(/^(\[[^\]]*\] *)+/, '').slice(0, SHOWN_CHARS);
}

/** The messages that the model has not answered yet. */
export const unanswered = ({ messages }: ScriptedRequest): SeenMessage[] =>
  messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);

export function resultsIn(messages: SeenMessage[], { body }: ScriptedRequest): Result[] {
  const blocks = (body.messages as WireMessage[]).flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const failed = new Set(blocks.filter((block) => block.is_error).map((block) => block.tool_use_id));
  return messages
    .filter(({ role }) => role === 'result')
    .map(({ name = '', text, callId }) => ({ tool: name, text, isError: failed.has(callId) }));
}

export function reportsIn(messages: SeenMessage[]): Report[] {
  return messages
    .flatMap(({ text }) => [...text.matchAll(ANNOUNCE)])
    .map(([, label = '', status = '', text = '', next = '']) => ({
      label,
      status,
      text,
      needsRelay: next.startsWith('Give'),
    }));
}
