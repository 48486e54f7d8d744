import type { SeenMessage } from './script.js';
import { demand, halves, message, namedEvent, signature, type Wire } from './wire.js';

type Block =
  | { type: 'text'; text: string }
  | { type: 'image'; source: { media_type: string; data: string } }
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'tool_use'; id: string; name: string; input: Record<string, unknown> }
  | { type: 'tool_result'; tool_use_id: string; content: string };

interface Body {
  model: string;
  stream?: boolean;
  max_tokens: number;
  system?: { text: string }[];
  thinking?: { type?: string; budget_tokens?: number };
  output_config?: { effort?: string };
  tools?: { name: string }[];
  messages: { role: 'user' | 'assistant'; content: Block[] }[];
}

const FINISH = { stop: 'end_turn', calls: 'tool_use', length: 'max_tokens', filter: 'refusal' };
const ERRORS: Record<number, string> = { 400: 'invalid_request', 401: 'authentication', 429: 'rate_limit' };

export const anthropicMessages: Wire = {
  path: /\/messages$/,
  read(body: Body) {
    demand(body.stream, 'this server only streams');
    const budget = body.thinking?.budget_tokens;
    demand(body.max_tokens > (budget ?? 0), 'max_tokens must be greater than the budget for thinking');
    const messages: SeenMessage[] = [];
    for (const { role, content } of body.messages) {
      demand(content.length > 0, 'a message has no content');
      // The user's messages in a row come as one. Each ends with its text, by which they are parted again.
      let current: SeenMessage | undefined;
      for (const block of content) {
        if (block.type === 'tool_result') {
          messages.push(message('result', { callId: block.tool_use_id, text: block.content }));
          continue;
        }
        if (!current || (role === 'user' && current.text)) {
          current = message(role);
          messages.push(current);
        }
        if (block.type === 'text') {
          demand(block.text.trim(), 'text content blocks must contain non-whitespace text');
          current.text += block.text;
        } else if (block.type === 'image') {
          current.images = [...(current.images ?? []), `data:${block.source.media_type};base64,${block.source.data}`];
        } else if (block.type === 'thinking') {
          demand(block.signature === signature(body.model), 'Invalid `signature` in `thinking` block');
          current.reasoning = block.thinking;
        } else {
          current.calls.push({ id: block.id, name: block.name, args: block.input });
        }
      }
    }
    const isOff = body.thinking?.type === 'disabled' || body.thinking?.type === 'between_tools';
    return {
      model: body.model,
      system: body.system?.map(({ text }) => text).join('\n') ?? '',
      messages,
      tools: body.tools?.map(({ name }) => name) ?? [],
      thinking: isOff ? 'off' : budget ? `${budget} tokens` : body.output_config?.effort,
    };
  },
  writer(model) {
    let index = -1;
    let inText = false;
    const stop = (): string => (index < 0 ? '' : namedEvent('content_block_stop', { index }));
    const open = (block: object): string =>
      stop() + namedEvent('content_block_start', { index: ++index, content_block: block });
    const add = (delta: object): string => namedEvent('content_block_delta', { index, delta });
    return {
      start: () =>
        namedEvent('message_start', {
          message: { id: 'msg_1', role: 'assistant', model, content: [], usage: { input_tokens: 0 } },
        }),
      reasoning: (thinking) =>
        open({ type: 'thinking', thinking: '' }) +
        add({ type: 'thinking_delta', thinking }) +
        add({ type: 'signature_delta', signature: signature(model) }),
      text(text) {
        const opened = inText ? '' : open({ type: 'text', text: '' });
        inText = true;
        return opened + add({ type: 'text_delta', text });
      },
      call({ id, name, json }) {
        const [first, rest] = halves(json);
        return [
          open({ type: 'tool_use', id, name, input: {} }) + add({ type: 'input_json_delta', partial_json: first }),
          add({ type: 'input_json_delta', partial_json: rest }),
        ];
      },
      end(finish, { input, output, cached }) {
        const usage = { input_tokens: input, output_tokens: output, cache_read_input_tokens: cached };
        const delta = { stop_reason: FINISH[finish] };
        return stop() + namedEvent('message_delta', { delta, usage }) + namedEvent('message_stop');
      },
    };
  },
  error: (status, text) => ({ type: 'error', error: { type: `${ERRORS[status] ?? 'api'}_error`, message: text } }),
  errorEvent: namedEvent('error', { error: { type: 'overloaded_error', message: 'Overloaded' } }),
  overflowMessage: 'prompt is too long: 200001 tokens > 200000 maximum',
};
