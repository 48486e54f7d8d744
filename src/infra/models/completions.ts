import type { MetadataExtractor, OpenAICompatibleProviderSettings } from '@ai-sdk/openai-compatible';
import type { ModelRoute } from './catalog.js';
import { type Body, callsAsText, oneCallAtATime, takingTurns, textOf, withPlainIds } from './history.js';
import { throughOllamaApi } from './ollama.js';

/** A piece of OpenRouter's `reasoning_details`. It has more fields, which go back as they came. */
type Detail = { type?: string; text?: string; summary?: string; signature?: string };

/** By a detail's type, the field that comes in pieces. */
const STREAMED_FIELDS = new Map<Detail['type'], 'text' | 'summary'>([
  ['reasoning.text', 'text'],
  ['reasoning.summary', 'summary'],
]);

/** The three levels that Ollama and gpt-oss have. */
const NEAREST_EFFORTS: Record<string, string> = { minimal: 'low', xhigh: 'high' };

/** Where the servers behind `openai-completions` want something other than what the provider package sends. */
export function dialectOf(route: ModelRoute, send: typeof fetch): Partial<OpenAICompatibleProviderSettings> {
  const { software, callsTools, callsInParallel } = route.survey ?? {};
  return {
    fetch: software === 'ollama' ? throughOllamaApi(route, send) : send,
    transformRequestBody(plain) {
      let body = withMarksOnText(plain as Body);
      if (callsTools === false) body.messages = callsAsText(body.messages);
      body.messages = withPlainIds(takingTurns(body.messages));
      if (callsInParallel === false) body.messages = oneCallAtATime(body.messages);
      if (software === 'llama-server') body = forLlamaServer(body);
      if (software === 'ollama' || route.provider.id.toLowerCase() === 'ollama') body = forOllama(body);
      return body;
    },
    metadataExtractor: { extractMetadata: async () => undefined, createStreamExtractor: gatherReasoningDetails },
  };
}

/** OpenRouter reads a cache mark from a part of a message. */
function withMarksOnText(body: Body): Body {
  if (!body.messages.some((message) => message.cache_control)) return body;
  const messages = body.messages.map(({ cache_control, ...message }) =>
    cache_control ? { ...message, content: [{ type: 'text', text: textOf(message.content), cache_control }] } : message,
  );
  return { ...body, messages };
}

/** Ollama has fewer levels, and its own name for earlier reasoning. */
function forOllama({ messages, reasoning_effort: effort, ...body }: Body): Body {
  return {
    ...body,
    reasoning_effort: effort && (NEAREST_EFFORTS[effort] ?? effort),
    messages: messages.map(({ reasoning_content: reasoning, ...message }) => ({ ...message, reasoning })),
  };
}

/** llama-server leaves thinking to the chat template, and parts reasoning from the answer only if asked. */
function forLlamaServer({ reasoning_effort: effort, ...body }: Body): Body {
  const isOff = effort === 'none';
  const level = effort && {
    enable_thinking: !isOff,
    reasoning_effort: isOff ? 'low' : (NEAREST_EFFORTS[effort] ?? effort),
  };
  return { ...body, reasoning_format: 'deepseek', chat_template_kwargs: level || undefined };
}

/**
 * Behind OpenRouter, Gemini and Claude want their signed reasoning back with the results of their calls. A signature
 * covers a whole block, so the streamed pieces are joined. Their `index` does not tell blocks apart.
 */
function gatherReasoningDetails(): ReturnType<MetadataExtractor['createStreamExtractor']> {
  const details: Detail[] = [];
  return {
    processChunk(chunk) {
      const { choices } = chunk as { choices?: { delta?: { reasoning_details?: Detail[] } }[] };
      for (const piece of choices?.[0]?.delta?.reasoning_details ?? []) {
        const field = STREAMED_FIELDS.get(piece.type);
        const last = details.at(-1);
        if (field && last && last.type === piece.type && !last.signature) {
          Object.assign(last, piece, { [field]: (last[field] ?? '') + (piece[field] ?? '') });
        } else details.push(piece);
      }
    },
    buildMetadata: () => (details.length > 0 ? { openaiCompatible: { reasoning_details: details } } : undefined),
  };
}
