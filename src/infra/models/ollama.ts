// Ollama's copy of OpenAI's API takes no context window, and silently drops what does not fit. Its own API can be
// told both, and is so like the copy that translating the two ends of a call is all it takes.

import { randomUUID } from 'node:crypto';
import { type ModelRoute, rootOf } from './catalog.js';
import { type Body, type Message, textOf } from './history.js';

/** One line of its answer. */
interface Line {
  error?: string;
  message?: {
    content?: string;
    thinking?: string;
    tool_calls?: { id?: string; function: { name: string; arguments?: object } }[];
  };
  done?: boolean;
  done_reason?: string;
  prompt_eval_count?: number;
  eval_count?: number;
}

/** Takes a request for `/v1/chat/completions` to `/api/chat`, and gives the answer as the former would. */
export function throughOllamaApi(route: ModelRoute, send: typeof fetch): typeof fetch {
  return async (_url, init) => {
    const body = JSON.stringify(toChat(JSON.parse(init?.body as string), route));
    const response = await send(`${rootOf(route)}/api/chat`, { ...init, body });
    if (response.ok) return new Response(response.body?.pipeThrough(toEvents()));
    const text = await response.text();
    // Its error is a bare string.
    return new Response(text.replace(/^\{"error":(".*")\}\s*$/s, '{"error":{"message":$1}}'), response);
  };
}

function toChat(
  { model, messages, tools, max_tokens, reasoning_effort: effort }: Body,
  { survey }: ModelRoute,
): object {
  const names = new Map(
    messages.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => [call.id, call.function.name])),
  );
  const toMessage = ({ role, content, reasoning, tool_calls, tool_call_id }: Message): object => ({
    role,
    content: textOf(content),
    images: Array.isArray(content) ? content.flatMap((part) => part.image_url?.url.split(',')[1] ?? []) : undefined,
    thinking: reasoning,
    tool_calls: tool_calls?.map(({ id, function: call }) => ({
      id,
      function: { name: call.name, arguments: JSON.parse(call.arguments) },
    })),
    tool_call_id,
    tool_name: names.get(tool_call_id ?? ''),
  });
  return {
    model,
    messages: messages.map(toMessage),
    tools,
    think: effort === 'none' ? false : effort,
    truncate: false,
    shift: false,
    options: { num_ctx: survey?.contextWindow, num_predict: max_tokens },
  };
}

function toEvents(): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  let unfinished = '';
  let calls = 0;
  const toChunk = ({ error, message, done, done_reason, prompt_eval_count, eval_count }: Line): object => {
    if (error) return { error: { message: error } };
    const tool_calls = message?.tool_calls?.map(({ id = randomUUID(), function: call }) => ({
      index: calls++,
      id,
      function: { name: call.name, arguments: JSON.stringify(call.arguments ?? {}) },
    }));
    const delta = { content: message?.content, reasoning_content: message?.thinking, tool_calls };
    if (!done) return { choices: [{ delta }] };
    const usage = { prompt_tokens: prompt_eval_count, completion_tokens: eval_count };
    return { choices: [{ delta, finish_reason: done_reason ?? 'stop' }], usage };
  };
  return new TransformStream({
    transform(bytes, controller) {
      const lines = (unfinished + decoder.decode(bytes, { stream: true })).split('\n');
      unfinished = lines.pop() ?? '';
      const events = lines.filter(Boolean).map((line) => `data: ${JSON.stringify(toChunk(JSON.parse(line)))}\n\n`);
      controller.enqueue(Buffer.from(events.join('')));
    },
  });
}
