// Makes a model's messages from a transcript. Touches no state.
import { hash } from 'node:crypto';
import { cutMiddle } from '../../base/text/shorten.js';
import type { Image, ModelMessage, ReplyPart, ToolSpec } from '../../infra/models/types.js';
import type { CallRef, CallResult, Entry, StoredImage } from '../../infra/store/records.js';
import { backgroundMessages } from '../sessions/fork-background.js';
import { callsOf, type Step } from '../sessions/open-calls.js';
import { imagesOf } from '../sessions/transcript.js';

/** A careful guess: prose has about four, code and other scripts fewer. */
export const CHARS_PER_TOKEN = 3;
const IMAGE_CHARS = 1600 * CHARS_PER_TOKEN;
const MAX_SENT_IMAGES = 10;
/** As base64, this leaves room for words in a request of 5 MB. */
const MAX_SENT_IMAGE_BYTES = 3_200_000;
const NO_RESULT: CallResult = { text: 'This call was interrupted, and has no result.', isError: true };

/** The most characters of one message that a model is sent. */
export const messageCharsFor = (contextWindow: number): number => Math.floor(contextWindow * CHARS_PER_TOKEN * 0.4);

/** Whether a reply has neither words nor calls. */
export const isEmpty = (parts: ReplyPart[]): boolean =>
  !parts.some((part) => part.type === 'call' || (part.type === 'text' && part.text.trim()));

/** By schema, which is a tool's own and which copies of its spec share. */
const toolTexts = new WeakMap<object, string>();

/** All that a model is told of a tool. It is written out once, since each step weighs it. */
export function textOfTool({ name, description, parameters }: ToolSpec): string {
  const text = toolTexts.get(parameters) ?? JSON.stringify({ name, description, parameters });
  toolTexts.set(parameters, text);
  return text;
}

const bytesOf = (image: StoredImage): number => ('data' in image ? image.data.length * 0.75 : image.bytes);

const notShown = (image: StoredImage): string =>
  `\n[An image that came with this is not shown now.${'path' in image ? ` To see it, read ${image.path}` : ''}]`;

/** About how much of a window the words of an entry take. */
export function weightOf(entry: Entry, maxChars: number): number {
  if (entry.type === 'assistant') {
    return entry.parts.reduce((sum, part) => sum + (part.type === 'call' ? part.input : part.text).length, 20);
  }
  return entry.type === 'cut' || entry.type === 'omit' ? 0 : Math.min(entry.text.length, maxChars) + 20;
}

export const weightOfAll = (entries: readonly Entry[], maxChars: number): number =>
  entries.reduce((sum, entry) => sum + weightOf(entry, maxChars), imagesToSend(entries).length * IMAGE_CHARS);

/** When a new image does not fit, all that the model has seen leave at once, so that the prefix seldom changes. */
export function imagesToSend(entries: readonly Entry[]): StoredImage[] {
  let seen: StoredImage[] = [];
  let unseen: StoredImage[] = [];
  const fit = (images: StoredImage[]): boolean =>
    images.length === 1 ||
    (images.length <= MAX_SENT_IMAGES && images.reduce((sum, one) => sum + bytesOf(one), 0) <= MAX_SENT_IMAGE_BYTES);
  for (const entry of entries) {
    if (entry.type === 'assistant' && unseen.length > 0) {
      seen.push(...unseen);
      unseen = [];
    }
    for (const image of imagesOf(entry)) {
      if (!fit([...seen, ...unseen, image])) seen = [];
      unseen.push(image);
      while (!fit(unseen)) unseen.shift();
    }
  }
  return [...seen, ...unseen];
}

export interface RequestSettings {
  /** The system prompt and the tools, as text. */
  head: string;
  maxChars: number;
  /** The images that are sent. */
  images: Map<StoredImage, Image>;
}

/** Differs between two requests whenever the later one does not start with the whole of the earlier. */
function basisOf(entries: readonly Entry[], { head, maxChars, images }: RequestSettings): string {
  const lastRewrite = entries.findLast(({ type }) => type === 'summary' || type === 'omit')?.seq;
  let hiddenImages = 0;
  for (const entry of entries) for (const image of imagesOf(entry)) if (!images.has(image)) hiddenImages += 1;
  return hash('sha1', `${maxChars} ${lastRewrite} ${hiddenImages} ${head}`, 'base64url').slice(0, 12);
}

/** Each step's results are those that were stored before the next step. */
function resultsByStep(entries: readonly Entry[]): Map<Step, Map<CallRef, CallResult>> {
  const byStep = new Map<Step, Map<CallRef, CallResult>>();
  let step: Step | undefined;
  for (const entry of entries) {
    if (entry.type === 'assistant') step = entry;
    if (entry.type === 'result' && step) byStep.set(step, (byStep.get(step) ?? new Map()).set(entry.callRef, entry));
  }
  return byStep;
}

function contentOf(
  said: Pick<CallResult, 'text' | 'images'>,
  settings: RequestSettings,
): { text: string; images: Image[] } {
  let text = cutMiddle(said.text, settings.maxChars);
  const images: Image[] = [];
  for (const stored of said.images ?? []) {
    const image = settings.images.get(stored);
    if (image) images.push(image);
    else text += notShown(stored);
  }
  return { text, images };
}

/**
 * Each call is followed by exactly one result, and more entries only add messages at the end, so that providers can
 * cache the rest. Reasoning holds only for the request that led to it, so none is sent from before a change of `basis`.
 */
export function buildMessages(
  entries: readonly Entry[],
  settings: RequestSettings,
): { messages: ModelMessage[]; basis: string } {
  const basis = basisOf(entries, settings);
  const results = resultsByStep(entries);
  const isOriginal = (entry: Entry): entry is Step => entry.type === 'assistant' && !entry.callRefs;
  const lastBreak = entries.findLast((entry) => isOriginal(entry) && entry.basis !== basis)?.seq ?? -1;
  const messages: ModelMessage[] = [];
  const summary = entries.findLast((entry) => entry.type === 'summary');
  if (summary) messages.push({ role: 'user', text: `[summary of the earlier conversation]\n${summary.text}` });
  for (const entry of entries) {
    if (entry.type === 'input') {
      const { text, images } = contentOf(entry, settings);
      if (entry.from === 'background') messages.push(...backgroundMessages(text));
      else messages.push({ role: 'user', text, images });
    }
    if (entry.type !== 'assistant' || isEmpty(entry.parts)) continue;
    const model = entry.seq > lastBreak && !entry.callRefs ? entry.model : undefined;
    messages.push({ role: 'assistant', parts: entry.parts, model });
    const images: Image[] = [];
    for (const { call, callRef } of callsOf(entry)) {
      const result = results.get(entry)?.get(callRef) ?? NO_RESULT;
      const content = contentOf(result, settings);
      messages.push({ role: 'result', callId: call.id, name: call.name, text: content.text, isError: result.isError });
      images.push(...content.images);
    }
    if (images.length > 0) messages.push({ role: 'user', text: '[images from the calls above]', images });
  }
  return { messages, basis };
}
