import { randomUUID } from 'node:crypto';
import type { LanguageModelV4StreamPart, LanguageModelV4StreamResult, LanguageModelV4Usage } from '@ai-sdk/provider';
import { hasBegunAnswer, readScaffolding } from '../../base/text/scaffolding.js';
import type { ModelRoute } from './catalog.js';
import { MalformedAnswer } from './failure.js';
import { tooLong } from './faults.js';
import { priced } from './prices.js';
import type { Prompt } from './prompt.js';
import { type CallOptions, ModelFault, type ModelReply, type ReplyPart, type Usage } from './types.js';

import { withoutBareCall } from './written-calls.js';

const CHARS_PER_TOKEN = 4;
const IMAGE_TOKENS = 1600;
const LONGEST_MARK = 40;
/** Reasons for ending that mean a failure, and that the provider packages take for an ordinary end. */
const BROKEN = /^(error|abort|network_error|insufficient_system_resource|OTHER|MALFORMED_\w+|UNEXPECTED_TOOL_CALL)$/;

const CUT_SHORT: Record<string, ModelReply['cutShort']> = { length: 'length', 'content-filter': 'filter' };

type Block = Extract<ReplyPart, { text: string }>;

interface ReadOptions extends CallOptions {
  maxBytes: number;
  toolNames: string[];
  /** Its text may be reasoning until a mark says otherwise, so there is no preview before then. */
  mayReasonUnmarked: boolean;
  /** Called at the answer's first piece, of whatever kind. */
  onStart: () => void;
}

/** Gathers a provider's stream into a reply. Throws unless the stream comes to a proper end. */
export async function readReply(
  { stream, response }: LanguageModelV4StreamResult,
  route: ModelRoute,
  prompt: Prompt,
  { signal, onText, onStart, maxBytes, toolNames, mayReasonUnmarked }: ReadOptions,
): Promise<{ reply: ModelReply; reasonedUnmarked: boolean }> {
  let isHeld = mayReasonUnmarked;
  const parts: ReplyPart[] = [];
  const open = { text: new Map<string, Block>(), reasoning: new Map<string, Block>() };
  let visible = '';
  let bytes = 0;
  let finish: Extract<LanguageModelV4StreamPart, { type: 'finish' }> | undefined;
  // A web page or a whole answer reads as a stream that ends before its first word.
  const isNoStream = (): boolean =>
    bytes === 0 && /html|application\/json/.test(response?.headers?.['content-type'] ?? '');
  // Read to the very end, past `finish`, or the socket could not be used again.
  for await (const event of stream) {
    signal.throwIfAborted();
    if ('delta' in event && event.delta) {
      if (bytes === 0) onStart();
      bytes += Buffer.byteLength(event.delta);
    }
    if (bytes > maxBytes) throw tooLong(maxBytes);
    switch (event.type) {
      case 'text-start':
      case 'reasoning-start': {
        const type = event.type === 'text-start' ? 'text' : 'reasoning';
        const block: Block = { type, text: '', providerData: event.providerMetadata };
        open[type].set(event.id, block);
        parts.push(block);
        break;
      }
      case 'text-delta':
        extend(open.text.get(event.id), event);
        visible += event.delta;
        isHeld &&= open.reasoning.size === 0 && !hasBegunAnswer(visible.slice(-event.delta.length - LONGEST_MARK));
        if (event.delta && !isHeld) onText?.(visible);
        break;
      case 'text-end':
        extend(open.text.get(event.id), event);
        break;
      case 'reasoning-delta':
      case 'reasoning-end':
        extend(open.reasoning.get(event.id), event);
        break;
      case 'tool-call': {
        // Some servers number the calls of each answer from zero.
        const id = event.toolCallId && !prompt.callIds.has(event.toolCallId) ? event.toolCallId : newCallId();
        prompt.callIds.add(id);
        const input = event.input.trim() || '{}';
        parts.push({ type: 'call', id, name: event.toolName, input, providerData: event.providerMetadata });
        break;
      }
      case 'finish':
        finish = event;
        break;
      case 'error':
        throw isNoStream() ? new MalformedAnswer() : event.error;
      default:
    }
  }
  const reason = finish?.finishReason.unified;
  if (!finish || reason === 'error' || reason === 'interrupted' || BROKEN.test(finish.finishReason.raw ?? '')) {
    if (isNoStream()) throw new MalformedAnswer();
    throw new Error(`its answer broke off${finish?.finishReason.raw ? ` (${finish.finishReason.raw})` : ''}`);
  }
  const { openaiCompatible, google } = finish.providerMetadata ?? {};
  // Google refuses a request with a 200.
  const blocked = (google?.promptFeedback as { blockReason?: string } | null | undefined)?.blockReason;
  if (blocked && reason === 'content-filter')
    throw new ModelFault('filter', `${route.name} failed: its filter blocked the request (${blocked}).`);
  if (openaiCompatible) parts.unshift({ type: 'reasoning', text: '', providerData: { openaiCompatible } });
  const usage = toUsage(finish.usage, route, prompt, parts);
  const { wroteCall, reasonedUnmarked } = stripTexts(parts, toolNames);
  const reply: ModelReply = {
    model: route.name,
    parts: parts.filter(
      (part) => part.type === 'call' || part.text || (part.type === 'reasoning' && part.providerData),
    ),
    usage,
    cutShort: CUT_SHORT[finish.finishReason.unified],
  };
  if (wroteCall && toolNames.length > 0 && !parts.some(({ type }) => type === 'call')) reply.garbledCall = true;
  return { reply, reasonedUnmarked };
}

/** Takes out of each text the reasoning and the calls that its server left in. Some templates refuse them back. */
function stripTexts(parts: ReplyPart[], toolNames: string[]): { wroteCall: boolean; reasonedUnmarked: boolean } {
  const found = { wroteCall: false, reasonedUnmarked: false };
  for (const part of parts) {
    if (part.type !== 'text') continue;
    const { kept, hasCall, hasUnopenedReasoning } = readScaffolding(part.text, 'reply');
    const text = withoutBareCall(kept, toolNames);
    found.wroteCall ||= hasCall || text !== kept;
    found.reasonedUnmarked ||= hasUnopenedReasoning;
    if (text !== part.text) part.text = text.trim();
  }
  return found;
}

/** For an answer that its own server could not read, and so did not count. */
export function garbledReply(route: ModelRoute, prompt: Prompt): ModelReply {
  const usage = priced({ input: estimate(prompt.messages), output: 0, cached: 0 }, route);
  return { model: route.name, parts: [], usage, garbledCall: true };
}

function extend(block: Block | undefined, event: { delta?: string; providerMetadata?: Block['providerData'] }): void {
  if (!block) return;
  block.text += event.delta ?? '';
  block.providerData = event.providerMetadata ?? block.providerData;
}

function newCallId(): string {
  return `call_${randomUUID().replaceAll('-', '')}`;
}

/** An image costs about the same whatever its bytes. */
function estimate(value: unknown): number {
  let images = 0;
  const json = JSON.stringify(value, (_, part) => (part?.type === 'file' ? images++ : part));
  return Math.ceil(json.length / CHARS_PER_TOKEN) + images * IMAGE_TOKENS;
}

function toUsage(reported: LanguageModelV4Usage, route: ModelRoute, prompt: Prompt, parts: ReplyPart[]): Usage {
  // A server that reports no usage must not escape the budgets.
  const { total = estimate(prompt.messages), cacheRead: cached = 0, cacheWrite = 0 } = reported.inputTokens;
  const input = Math.max(0, total - cached);
  const output = reported.outputTokens.total ?? estimate(parts);
  return priced({ input, output, cached, cacheWrite }, route);
}
