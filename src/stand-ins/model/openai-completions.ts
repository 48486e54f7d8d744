import { DIVIDER, FILLER, type Message, textOf } from '../../infra/models/history.js';
import type { SeenMessage } from './script.js';
import { demand, event, halves, message, type Wire } from './wire.js';

interface Body {
  model: string;
  stream?: boolean;
  reasoning_effort?: string;
  tools?: { function: { name: string } }[];
  messages: Message[];
}

const FINISH = { stop: 'stop', calls: 'tool_calls', length: 'length', filter: 'content_filter' };

/** Parts again the user's messages that came as one. */
function usersMessages(content: Message['content']): SeenMessage[] {
  if (!Array.isArray(content))
    return textOf(content)
      .split(DIVIDER)
      .map((text) => message('user', { text }));
  let current = message('user', { images: [] });
  const messages = [current];
  for (const { text = '', image_url } of content) {
    if (image_url) current.images?.push(image_url.url);
    const [first, ...others] = text.split(DIVIDER);
    current.text += first;
    for (const other of others) {
      current = message('user', { text: other, images: [] });
      messages.push(current);
    }
  }
  return messages;
}

export const openaiCompletions: Wire = {
  path: /\/chat\/completions$/,
  read(body: Body) {
    demand(body.stream, 'this server only streams');
    demand(body.tools?.length !== 0, 'tools must not be an empty array');
    return {
      model: body.model,
      system: body.messages.flatMap(({ role, content }) => (role === 'system' ? textOf(content) : [])).join('\n'),
      tools: body.tools?.map((tool) => tool.function.name) ?? [],
      thinking: body.reasoning_effort === 'none' ? 'off' : body.reasoning_effort,
      messages: body.messages.flatMap(({ role, content, tool_calls = [], ...rest }) => {
        // A filler is there for the chat template, and says nothing.
        if (role === 'system' || (role !== 'tool' && content === FILLER && tool_calls.length === 0)) return [];
        if (role === 'user') return usersMessages(content);
        return message(role === 'tool' ? 'result' : 'assistant', {
          text: textOf(content),

          reasoning: rest.reasoning_content,
          callId: rest.tool_call_id,
          calls: tool_calls.map(({ id, function: call }) => ({
            id,
            name: call.name,
            args: JSON.parse(call.arguments),
          })),
        });
      }),
    };
  },
  writer(model) {
    const head = { id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 1, model };
    const chunk = (delta: object, finish: string | null = null): string =>
      event({ ...head, choices: [{ index: 0, delta, finish_reason: finish }] });
    let calls = 0;
    return {
      start: () => chunk({ role: 'assistant', content: '' }),
      reasoning: (text) => chunk({ reasoning_content: text }),
      text: (content) => chunk({ content }),
      call({ id, name, json }) {
        const index = calls++;
        const [first, rest] = halves(json);
        return [
          chunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: first } }] }),
          chunk({ tool_calls: [{ index, function: { arguments: rest } }] }),
        ];
      },
      end(finish, { input, output, cached }) {
        const usage = {
          prompt_tokens: input + cached,
          completion_tokens: output,
          total_tokens: input + cached + output,
          prompt_tokens_details: { cached_tokens: cached },
        };
        return `${chunk({}, FINISH[finish])}${event({ ...head, choices: [], usage })}data: [DONE]\n\n`;
      },
    };
  },
  error: (status, text) => ({
    error: { message: text, type: status < 500 ? 'invalid_request_error' : 'server_error' },
  }),
  errorEvent: event({ error: { message: 'The server had an error', type: 'server_error' } }),
  overflowMessage: "This model's maximum context length is 128000 tokens. However, your messages resulted in more.",
};
