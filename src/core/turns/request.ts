import { MAX_IMAGES } from '../../base/text/image.js';
import { cutMiddle } from '../../base/text/shorten.js';
import type { Image, ModelMessage } from '../../infra/models/types.js';
import type { CallRef, Entry, StoredImage } from '../../infra/store/records.js';

/** A careful guess: prose has about four, code and other scripts fewer. */
export const CHARS_PER_TOKEN = 3;
const IMAGE_CHARS = 1600 * CHARS_PER_TOKEN;
const NO_RESULT = 'This call was interrupted, and has no result.';

export const callRefOf = (entrySeq: number, partIndex: number): CallRef => `${entrySeq}.${partIndex}`;

/** The most characters of one message that a model is sent. */
export const messageCharsFor = (contextWindow: number): number => Math.floor(contextWindow * CHARS_PER_TOKEN * 0.4);

/** About how much of a window an entry takes. */
export function weightOf(entry: Entry, maxChars: number): number {
  if (entry.type === 'assistant') {
    return entry.parts.reduce((sum, part) => sum + (part.type === 'call' ? part.input : part.text).length, 20);
  }
  if (entry.type === 'cut') return 0;
  const images = entry.type === 'summary' ? 0 : (entry.images?.length ?? 0);
  return Math.min(entry.text.length, maxChars) + images * IMAGE_CHARS + 20;
}

export const weightOfAll = (entries: readonly Entry[], maxChars: number): number =>
  entries.reduce((sum, entry) => sum + weightOf(entry, maxChars), 0);

/**
 * The messages for a transcript. Each call is followed by exactly one result, whatever happened in between, and more
 * entries only add messages at the end, so that providers can cache the rest.
 */
export function buildMessages(entries: readonly Entry[], maxChars: number): ModelMessage[] {
  const results = new Map<CallRef, Extract<Entry, { type: 'result' }>>();
  const sendable: StoredImage[] = [];
  let summary: string | undefined;
  for (const entry of entries) {
    if (entry.type === 'result') results.set(entry.callRef, entry);
    if (entry.type === 'summary') summary = entry.text;
    // An image that the model refuses would otherwise fail every later turn too.
    if (entry.type === 'input' && entry.from === 'fault') sendable.length = 0;
    if ('images' in entry && entry.images) sendable.push(...entry.images);
  }
  const latest = new Set(sendable.slice(-MAX_IMAGES));
  const imagesOf = (stored: StoredImage[] = []): Image[] =>
    stored
      .filter((image) => latest.has(image))
      .map(({ mediaType, data }) => ({ mediaType, data: Buffer.from(data, 'base64') }));

  const messages: ModelMessage[] = [];
  if (summary !== undefined) messages.push({ role: 'user', text: `[summary of the earlier conversation]\n${summary}` });
  for (const entry of entries) {
    if (entry.type === 'input') {
      messages.push({
        role: 'user',
        text: cutMiddle(entry.text, maxChars),
        images: entry.images && imagesOf(entry.images),
      });
    }
    if (entry.type !== 'assistant') continue;
    if (!entry.parts.some((part) => part.type === 'call' || (part.type === 'text' && part.text.trim()))) continue;
    messages.push({ role: 'assistant', parts: entry.parts, model: entry.model });
    const images: Image[] = [];
    for (const [index, part] of entry.parts.entries()) {
      if (part.type !== 'call') continue;
      const { text = NO_RESULT, isError = true, images: stored } = results.get(callRefOf(entry.seq, index)) ?? {};
      messages.push({ role: 'result', callId: part.id, name: part.name, text: cutMiddle(text, maxChars), isError });
      images.push(...imagesOf(stored));
    }
    if (images.length > 0) messages.push({ role: 'user', text: '[images from the calls above]', images });
  }
  return messages;
}
