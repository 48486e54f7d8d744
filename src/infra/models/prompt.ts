/// <reference lib="es2024.string" />
import type { LanguageModelV4Message, LanguageModelV4Prompt, SharedV4ProviderOptions } from '@ai-sdk/provider';
import type { Image, ModelRequest, ReplyPart } from './types.js';

type Content<Role> = Extract<LanguageModelV4Message, { role: Role }>['content'];

export interface Prompt {
  messages: LanguageModelV4Prompt;
  /** The ids of the calls in it. */
  callIds: Set<string>;
  hasImages: boolean;
  /** It gives the model back some of its reasoning, or a signature for it. */
  hasReasoning: boolean;
}

/**
 * Puts a request's history in a form that every provider accepts, whichever wrote it. Reasoning, signatures and call
 * ids mean something only to the model that made them, so they are kept for `ownModel` alone.
 * A message is converted without a look at later ones, which keeps the cached prefix the same from call to call.
 */
export function toPrompt(request: ModelRequest, ownModel?: string, cacheMark?: SharedV4ProviderOptions): Prompt {
  const messages: LanguageModelV4Prompt = [];
  const callIds = new Set<string>();
  let unanswered: string[] = [];
  let hasReasoning = false;
  if (request.system.trim()) {
    messages.push({ role: 'system', content: request.system.toWellFormed(), providerOptions: cacheMark });
  }
  for (const message of request.messages) {
    switch (message.role) {
      case 'user': {
        const content = userContent(message.text, message.images);
        const end = message.endsSharedPrefix && content.at(-1);
        if (end) end.providerOptions = cacheMark;
        messages.push({ role: 'user', content });
        break;
      }
      case 'assistant': {
        const content = assistantContent(message.parts, message.model === ownModel, callIds);
        unanswered = content.filter((part) => part.type === 'tool-call').map((part) => part.toolCallId);
        hasReasoning ||= content.some((part) => part.type === 'reasoning' || part.providerOptions);
        // This API keeps the details of reasoning on the message, where the others have them on a part.
        const providerOptions = content.find((part) => part.providerOptions?.openaiCompatible)?.providerOptions;
        if (content.length > 0) messages.push({ role: 'assistant', content, providerOptions });
        break;
      }
      case 'result': {
        const value = sendable(message.text);
        const result: Content<'tool'>[number] = {
          type: 'tool-result',
          toolCallId: unanswered.shift() ?? message.callId,
          toolName: toolName(message.name),
          output: message.isError ? { type: 'error-text', value } : { type: 'text', value },
        };
        // Google wants the results of parallel calls in one message.
        const previous = messages.at(-1);
        if (previous?.role === 'tool') previous.content.push(result);
        else messages.push({ role: 'tool', content: [result] });
      }
    }
  }
  const last = messages.findLast((message) => message.role === 'user' || message.role === 'tool')?.content.at(-1);
  if (last) last.providerOptions = cacheMark;

  const hasImages = request.messages.some((message) => message.role === 'user' && message.images?.length);
  return { messages, callIds, hasImages, hasReasoning };
}

function userContent(text: string, images: Image[] = []): Content<'user'> {
  const content: Content<'user'> = images.map(({ mediaType, data }) => ({
    type: 'file',
    mediaType,
    data: { type: 'data', data: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString('base64') },
  }));
  if (text.trim() || content.length === 0) content.push({ type: 'text', text: sendable(text) });
  return content;
}

function assistantContent(parts: ReplyPart[], isOwn: boolean, callIds: Set<string>): Content<'assistant'> {
  const content: Content<'assistant'> = [];
  for (const part of parts) {
    const providerOptions = isOwn ? (part.providerData as SharedV4ProviderOptions | undefined) : undefined;
    if (part.type === 'call') {
      const toolCallId = isOwn && !callIds.has(part.id) ? part.id : freeId(callIds);
      callIds.add(toolCallId);
      const input = toObject(part.input);
      content.push({ type: 'tool-call', toolCallId, toolName: toolName(part.name), input, providerOptions });
    } else if (part.type === 'text' ? part.text.trim() : isOwn) {
      content.push({ type: part.type, text: part.text.toWellFormed(), providerOptions });
    }
  }
  return content.every((part) => part.type === 'reasoning') ? [] : content;
}

/** Nine letters and digits suit the strictest provider. */
function freeId(taken: Set<string>): string {
  for (let number = taken.size; ; number++) {
    const id = `h${String(number).padStart(8, '0')}`;
    if (!taken.has(id)) return id;
  }
}

/** Providers refuse blank text, and half of a surrogate pair, which shortening can leave. */
function sendable(text: string): string {
  return text.trim() ? text.toWellFormed() : '(empty)';
}

/** A model can call a tool by a name that no provider would accept back. */
function toolName(name: string): string {
  return name.replace(/[^\w-]/g, '_').slice(0, 64) || '_';
}

/** Arguments that were not an object have already got an error as their result. */
function toObject(json: string): unknown {
  try {
    return json.trimStart().startsWith('{') ? JSON.parse(json) : {};
  } catch {
    return {};
  }
}
