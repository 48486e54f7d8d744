import { openaiCompletions } from './openai-completions.js';
import type { SeenMessage } from './script.js';
import { demand, halves, message, namedEvent, signature, type Wire } from './wire.js';

type Content = string | { text?: string; image_url?: string }[];

type Item =
  | { type?: 'message'; role: 'system' | 'developer' | 'user' | 'assistant'; content: Content }
  | { type: 'reasoning'; encrypted_content?: string; summary: Content }
  | { type: 'function_call'; call_id: string; name: string; arguments: string }
  | { type: 'function_call_output'; call_id: string; output: Content }
  | { type: 'item_reference' };

interface Body {
  model: string;
  stream?: boolean;
  input: Item[];
  reasoning?: { effort?: string };
  tools?: { name: string }[];
  prompt_cache_key?: string;
}

const textOf = (content: Content): string =>
  Array.isArray(content) ? content.map((part) => part.text ?? '').join('') : content;

export const openaiResponses: Wire = {
  path: /\/responses$/,
  read(body: Body) {
    demand(body.stream, 'this server only streams');
    demand((body.prompt_cache_key ?? '').length <= 64, 'prompt_cache_key is too long');
    const takesBreakpoints = /^gpt-(5\.[6-9]|[6-9])/.test(body.model);
    const hasBreakpoint = JSON.stringify(body.input).includes('"prompt_cache_breakpoint":');
    demand(takesBreakpoints || !hasBreakpoint, 'Unknown parameter: prompt_cache_breakpoint');
    const system: string[] = [];
    const messages: SeenMessage[] = [];
    // One answer is several items in a row.
    const answer = (): SeenMessage => {
      if (messages.at(-1)?.role !== 'assistant') messages.push(message('assistant'));
      return messages.at(-1) as SeenMessage;
    };
    for (const item of body.input) {
      demand(item.type !== 'item_reference', 'no item is stored here');
      if (item.type === 'reasoning') {
        demand(item.encrypted_content === signature(body.model), 'the encrypted content could not be verified');
        answer().reasoning = textOf(item.summary);
      } else if (item.type === 'function_call') {
        answer().calls.push({ id: item.call_id, name: item.name, args: JSON.parse(item.arguments) });
      } else if (item.type === 'function_call_output') {
        const output = textOf(item.output);
        // This API has no flag for a failed call, so the client wraps the text.
        const text = /^\{"error":"(?:[^"\\]|\\.)*"\}$/.test(output) ? JSON.parse(output).error : output;
        messages.push(message('result', { callId: item.call_id, text }));
      } else if (item.role === 'assistant') {
        answer().text += textOf(item.content);
      } else if (item.role === 'user') {
        const images = Array.isArray(item.content) ? item.content.flatMap((part) => part.image_url ?? []) : [];
        messages.push(message('user', { text: textOf(item.content), images }));
      } else {
        system.push(textOf(item.content));
      }
    }
    const effort = body.reasoning?.effort;
    const tools = body.tools?.map(({ name }) => name) ?? [];
    return {
      model: body.model,
      system: system.join('\n'),
      messages,
      tools,
      thinking: effort === 'none' ? 'off' : effort,
    };
  },
  writer(model) {
    let index = -1;
    let text: string | undefined;
    const about = (type: string, data: object): string =>
      namedEvent(`response.${type}`, { output_index: index, item_id: `item_${index}`, ...data });
    const item = (stage: string, fields: object): string =>
      about(`output_item.${stage}`, { item: { id: `item_${index}`, ...fields } });
    const add = (fields: object): string => {
      const closed = closeText();
      index++;
      return closed + item('added', fields);
    };
    const closeText = (): string => {
      const content = [{ type: 'output_text', text, annotations: [] }];
      const closed = text === undefined ? '' : item('done', { type: 'message', role: 'assistant', content });
      text = undefined;
      return closed;
    };
    return {
      start: () => namedEvent('response.created', { response: { id: 'resp_1', created_at: 1, model } }),
      reasoning: (delta) =>
        add({ type: 'reasoning' }) +
        about('reasoning_summary_part.added', { summary_index: 0 }) +
        about('reasoning_summary_text.delta', { summary_index: 0, delta }) +
        about('reasoning_summary_part.done', { summary_index: 0 }) +
        item('done', { type: 'reasoning', encrypted_content: signature(model) }),
      text(delta) {
        const opened = text === undefined ? add({ type: 'message', role: 'assistant', content: [] }) : '';
        text = (text ?? '') + delta;
        return opened + about('output_text.delta', { content_index: 0, delta });
      },
      call({ id, name, json }) {
        const call = { type: 'function_call', call_id: id, name };
        const [first, rest] = halves(json);
        return [
          add({ ...call, arguments: '' }) + about('function_call_arguments.delta', { delta: first }),
          about('function_call_arguments.delta', { delta: rest }) +
            item('done', { ...call, arguments: json, status: 'completed' }),
        ];
      },
      end(finish, { input, output, cached }) {
        const usage = {
          input_tokens: input + cached,
          input_tokens_details: { cached_tokens: cached },
          output_tokens: output,
          total_tokens: input + cached + output,
        };
        const reason = { stop: null, calls: null, length: 'max_output_tokens', filter: 'content_filter' }[finish];
        const response = { id: 'resp_1', usage, incomplete_details: reason && { reason } };
        return closeText() + namedEvent(reason ? 'response.incomplete' : 'response.completed', { response });
      },
    };
  },
  error: (status, text) => openaiCompletions.error(status, text),
  errorEvent: namedEvent('response.failed', {
    sequence_number: 1,
    response: { error: { code: 'server_error', message: 'The server had an error' } },
  }),
  overflowMessage: 'Your input exceeds the context window of this model. Please adjust your input and try again.',
};
