import type { MetadataExtractor, OpenAICompatibleProviderSettings } from '@ai-sdk/openai-compatible';
import type { Route } from './catalog.js';

/** A piece of OpenRouter's `reasoning_details`. It has more fields, which go back as they came. */
type Detail = { type?: string; text?: string; summary?: string; signature?: string };

interface Message {
  role: string;
  content: unknown;
  reasoning_content?: string;
  cache_control?: object;
}

interface Body {
  messages: Message[];
  reasoning_effort?: string;
}

const OLLAMA_EFFORTS: Record<string, string> = { minimal: 'low', xhigh: 'high' };
const MISTRAL_MODEL = /(mi[sx]|(code|dev|magi|mini)s|pix)tral/i;

/** Where the servers behind `openai-completions` want something other than what the provider package sends. */
export function dialectOf({ id, provider }: Route): Partial<OpenAICompatibleProviderSettings> {
  const isOllama = provider.id.toLowerCase() === 'ollama';
  const mends = [withMarksOnText, ...(isOllama ? [forOllama] : []), ...(MISTRAL_MODEL.test(id) ? [forMistral] : [])];
  return {
    transformRequestBody: (body) => mends.reduce((sofar, mend) => mend(sofar), body as Body),
    metadataExtractor: { extractMetadata: async () => undefined, createStreamExtractor: gatherReasoningDetails },
  };
}

/** OpenRouter reads a cache mark from a part of a message. */
function withMarksOnText(body: Body): Body {
  const messages = body.messages.map(({ cache_control, ...message }) =>
    cache_control ? { ...message, content: [{ type: 'text', text: message.content, cache_control }] } : message,
  );
  return { ...body, messages };
}

/** Ollama has fewer levels, and its own name for earlier reasoning. */
function forOllama({ messages, reasoning_effort: effort, ...body }: Body): Body {
  return {
    ...body,
    reasoning_effort: effort && (OLLAMA_EFFORTS[effort] ?? effort),
    messages: messages.map(({ reasoning_content: reasoning, ...message }) => ({ ...message, reasoning })),
  };
}

/** Mistral's models refuse a user's message straight after a tool's. */
function forMistral(body: Body): Body {
  const messages = body.messages.flatMap((message, at, all) =>
    message.role === 'user' && all[at - 1]?.role === 'tool' ? [{ role: 'assistant', content: '…' }, message] : message,
  );
  return { ...body, messages };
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
        const field = piece.type === 'reasoning.text' ? 'text' : piece.type === 'reasoning.summary' && 'summary';
        const last = details.at(-1);
        if (field && last && last.type === piece.type && !last.signature) {
          Object.assign(last, piece, { [field]: (last[field] ?? '') + (piece[field] ?? '') });
        } else details.push(piece);
      }
    },
    buildMetadata: () => (details.length > 0 ? { openaiCompatible: { reasoning_details: details } } : undefined),
  };
}
