import { createHash } from 'node:crypto';
import type { SeenMessage } from './script.js';
import { demand, halves, message, namedEvent, signature, type Wire } from './wire.js';

type Block =
  | { type: 'text'; text: string }
  | { type: 'image'; source: { media_type: string; data: string } }
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'tool_use'; id: string; name: string; input: Record<string, unknown> }
  | { type: 'tool_result'; tool_use_id: string; content?: Content };

type Content = string | Block[];

interface Body {
  model: string;
  stream?: boolean;
  max_tokens: number;
  system?: Content;
  thinking?: { type?: string; budget_tokens?: number };
  output_config?: { effort?: string };
  tools?: { name: string; input_schema?: { properties?: object } }[];
  messages: { role: 'user' | 'assistant' | 'system'; content: Content }[];
}

const FINISH = { stop: 'end_turn', calls: 'tool_use', length: 'max_tokens', filter: 'refusal' };
const ERRORS: Record<number, string> = { 400: 'invalid_request', 401: 'authentication', 429: 'rate_limit' };

const blocksOf = (content: Content = []): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;
const textOf = (content?: Content): string =>
  blocksOf(content)
    .flatMap((block) => (block.type === 'text' ? block.text : []))
    .join('\n');

/**
 * Claude binds a thinking block to the instructions, tools and messages before it, and to the block before it.
 * Blocks may be left out from the start, but not from between others, and cache marks may move.
 * Throws for a block that is out of place, and returns the signature for the next.
 */
function checkThinking({ model, system, tools = [], messages }: Body): string {
  const prefix = createHash('sha256');
  const add = (value: unknown): unknown =>
    prefix.update(JSON.stringify(value, (key, inner) => (key === 'cache_control' ? undefined : inner)));
  const soFar = (): string => prefix.copy().digest('hex').slice(0, 16);
  add([blocksOf(system), tools]);
  let previous = '';
  for (const { role, content } of messages) {
    for (const block of blocksOf(content)) {
      if (block.type !== 'thinking') {
        add([role, block]);
        continue;
      }
      const [signer, boundTo, follows] = block.signature.split(' ');
      const invalid = 'Invalid `signature` in `thinking` block';
      demand(signer === signature(model), invalid);
      demand(
        boundTo === soFar() && (!previous || follows === previous),
        `${invalid}. The block is bound to a different conversation.`,
      );
      previous = boundTo;
    }
  }
  return [signature(model), soFar(), previous].join(' ');
}

export const anthropicMessages: Wire = {
  path: /\/messages$/,
  read(body: Body) {
    demand(body.stream, 'this server only streams');
    const budget = body.thinking?.budget_tokens;
    demand(body.max_tokens > (budget ?? 0), 'max_tokens must be greater than the budget for thinking');
    const messages: SeenMessage[] = [];
    checkThinking(body);
    for (const key of body.tools?.flatMap(({ input_schema }) => Object.keys(input_schema?.properties ?? {})) ?? []) {
      demand(/^[\w.-]{1,64}$/.test(key), "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'");
    }
    for (const { role, content } of body.messages) {
      if (role === 'system') continue;
      demand(content.length > 0, 'a message has no content');
      // The user's messages in a row come as one. Each ends with its text, by which they are parted again.
      let current: SeenMessage | undefined;
      for (const block of blocksOf(content)) {
        if (block.type === 'tool_result') {
          messages.push(message('result', { callId: block.tool_use_id, text: textOf(block.content) }));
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
          current.reasoning = block.thinking;
        } else {
          current.calls.push({ id: block.id, name: block.name, args: block.input });
        }
      }
    }
    const isOff = body.thinking?.type === 'disabled' || body.thinking?.type === 'between_tools';
    const level = budget ? `${budget} tokens` : body.output_config?.effort;
    return {
      model: body.model,
      system: textOf(body.system),
      messages,
      tools: body.tools?.map(({ name }) => name) ?? [],
      thinking: isOff ? 'off' : level,
    };
  },
  writer(model, body: Body) {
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
        add({ type: 'signature_delta', signature: checkThinking(body) }),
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
