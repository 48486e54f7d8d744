// Behind `openai-completions` there may be any chat template, and a model's name does not tell which. So the history
// takes the form that the strictest accept. No message is changed by what follows its answer.

import { createHash } from 'node:crypto';

interface HistoryPart {
  type: string;
  text?: string;
  image_url?: { url: string };
  cache_control?: object;
}

export interface Message {
  role: string;
  content: string | HistoryPart[] | null;
  reasoning_content?: string;
  reasoning?: string;
  reasoning_details?: unknown;
  tool_calls?: { id: string; function: { name: string; arguments: string }; extra_content?: unknown }[];
  tool_call_id?: string;
  cache_control?: object;
}

export interface Body {
  model: string;
  messages: Message[];
  tools?: object[];
  max_tokens?: number;
  reasoning_effort?: string;
  reasoning_format?: string;
  chat_template_kwargs?: object;
}

/** Between the user's messages, where they have to come as one. */
export const DIVIDER = '\n\n* * *\n\n';
/** Said by whoever's turn it is, when they had nothing to say. */
export const FILLER = '…';

const PLAIN_ID = /^[A-Za-z\d]{9}$/;
/** Kimi reads the tool's name from an id of its own making. */
const NAMING_ID = /^functions\.[\w-]+:\d+$/;

export function textOf(content: Message['content']): string {
  return Array.isArray(content) ? content.map(({ text = '' }) => text).join('') : (content ?? '');
}

/** Mistral's and Gemma's templates want the user and the assistant to take turns, not counting calls and results. */
export function takingTurns(messages: Message[]): Message[] {
  const result: Message[] = [];
  let isUsersTurn = true;
  for (const message of messages) {
    const last = result.at(-1);
    if (message.role === 'user' && last?.role === 'user') {
      result[result.length - 1] = { ...message, content: joined(last.content, message.content) };
      continue;
    }
    if (message.role === 'user' && !isUsersTurn) result.push({ role: 'assistant', content: FILLER });
    if (message.role === 'assistant' && isUsersTurn) result.push({ role: 'user', content: FILLER });
    if (message.role !== 'system') isUsersTurn = message.role === 'assistant' && !message.tool_calls;
    result.push(message);
  }
  return result;
}

function joined(first: Message['content'], second: Message['content']): Message['content'] {
  if (typeof first === 'string' && typeof second === 'string') return first + DIVIDER + second;
  const partsOf = (content: Message['content']): HistoryPart[] =>
    Array.isArray(content) ? content : [{ type: 'text', text: content ?? '' }];
  // Claude refuses a blank part, which the divider is not.
  return [...partsOf(first), ...partsOf(DIVIDER), ...partsOf(second)];
}

/** Some of Mistral's templates take only nine letters and digits. An id that a signature covers has to stay. */
export function withPlainIds(messages: Message[]): Message[] {
  const plainIds = new Map<string | undefined, string>();
  return messages.map((message) => {
    if (message.tool_call_id) return { ...message, tool_call_id: plainIds.get(message.tool_call_id) };
    if (!message.tool_calls) return message;
    const tool_calls = message.tool_calls.map((call) => {
      const stays =
        message.reasoning_details || call.extra_content || PLAIN_ID.test(call.id) || NAMING_ID.test(call.id);
      const id = stays ? call.id : createHash('sha256').update(call.id).digest('base64').replace(/\W/g, '').slice(0, 9);
      plainIds.set(call.id, id);
      return { ...call, id };
    });
    return { ...message, tool_calls };
  });
}

/** For a template that has no place for calls and results, which another model may have left in the history. */
export function callsAsText(messages: Message[]): Message[] {
  return messages.map(({ tool_calls, tool_call_id, ...message }) => {
    if (tool_call_id) return { role: 'user', content: `The result: ${textOf(message.content)}` };
    if (!tool_calls) return message;
    const calls = tool_calls.map(({ function: call }) => `I used the tool ${call.name} with ${call.arguments}`);
    return { ...message, content: [textOf(message.content), ...calls].join('\n').trim() };
  });
}

/** For a template that has room for one call in a message: each call is followed by its own result. */
export function oneCallAtATime(messages: Message[]): Message[] {
  const laterCalls = new Map<string | undefined, Message>();
  return messages.flatMap((message) => {
    const [first, ...later] = message.tool_calls ?? [];
    for (const call of later) laterCalls.set(call.id, { role: 'assistant', content: null, tool_calls: [call] });
    if (first) return { ...message, tool_calls: [first] };
    return [laterCalls.get(message.tool_call_id) ?? [], message].flat();
  });
}
