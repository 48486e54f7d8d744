import { CODE_MARKER, codeAt, matchFrom, startsLine } from './code.js';
import { type Hidden, LABELS, REASONING_ENDS, SPANS, TAGS } from './marks.js';

const anyOf = (texts: string[]): string => texts.map((text) => text.replace(/[|[\]]/g, '\\$&')).join('|');

const TAG_NAMES = Object.keys(TAGS);
const CLOSES_REASONING = `</(?:${TAG_NAMES.filter((tag) => TAGS[tag] === 'reasoning').join('|')})\\s{0,9}>`;
const SCAFFOLDING = new RegExp(
  [
    `(?<end>${CLOSES_REASONING}|${anyOf(REASONING_ENDS)})`,
    `<(?<slash>/?)(?<tag>${TAG_NAMES.join('|')})(?:\\s[^<>]{0,300}|/)?>`,
    `(?<open>${anyOf(SPANS.map(({ open }) => open))})(?!\\()`,
    // gpt-oss heads each message with its channel, and with the tool that it is for.
    '(?<header>(?:<\\|start\\|>(?:assistant|[a-z]{1,8}$)?|<\\|channel\\|>[a-z]{0,10})(?: to=[\\w.-]{0,99})?)',
    '<\\|constrain\\|>[a-z]{0,10}',
    '<\\|[^\\s|<>]{1,80}\\|>|<｜[^\\n｜<>]{1,80}｜>',
    `\\[(?<label>${LABELS.join('|')})[^\\n[\\]]{0,300}\\](?!\\()`,
  ].join('|'),
  'gi',
);
const SCAFFOLDING_OR_CODE = new RegExp(`${SCAFFOLDING.source}|(?<code>${CODE_MARKER.source})`, 'gi');
const MAY_HAVE_SCAFFOLDING = /[<[◁]|assistantfinal|^analysis/;
const ANY_REASONING_END = new RegExp(`${CLOSES_REASONING}|${anyOf(REASONING_ENDS)}`, 'i');
const LOWER_CASE_BRACKETS = /^\[\/?[A-Z_]*[a-z]\w*\]$/;
const END_OF_MESSAGE = /<\|(?:end|call)\|>|(?=<\|channel\|>final)/g;
/** How gpt-oss begins when its server drops the control tokens and leaves the rest. */
const BARE_ANALYSIS = /^analysis(?=[A-Z])/;
const BARE_ANALYSIS_END = /assistantfinal|(?<call>assistant(?:commentary|analysis) to=[^]*)/g;

const OPENINGS = [
  ...TAG_NAMES.flatMap((tag) => [`<${tag}/`, `</${tag}`]),
  ...LABELS.map((label) => `[${label}`),
  ...SPANS.flatMap(({ open, close }) => [open, close ?? open]),
].map((opening) => opening.toLowerCase());
const UNFINISHED = new RegExp(
  `(?:</?(?:${TAG_NAMES.join('|')})\\s[^<>]*|<\\|[^\\s|<>]*\\|?|<｜[^\\n｜<>]*｜?|\\[(?:${LABELS.join('|')})[^\\n[\\]]*)$`,
  'i',
);
const LONGEST_UNFINISHED = 330;

/** A reply and a preview keep their code as it is. A preview may yet go on. History holds others' text too. */
export type TextAudience = 'reply' | 'preview' | 'history';

export interface Reading {
  kept: string;
  hasCall: boolean;
  /** It closed reasoning that it never opened, because its prompt had. */
  hasUnopenedReasoning: boolean;
}

/** A stretch to drop. With no `end`, it was never closed. */
interface Stretch {
  kind: Hidden;
  end?: number;
}

/** Drops what a model wrote for itself or for its harness. */
export function stripScaffolding(text: string, reader: TextAudience): string {
  return readScaffolding(text, reader).kept;
}

/** Whether reasoning ends somewhere in this text. */
export function hasBegunAnswer(text: string): boolean {
  return ANY_REASONING_END.test(text);
}

/** Takes one pass over the text. */
export function readScaffolding(text: string, reader: TextAudience): Reading {
  const reading: Reading = { kept: text, hasCall: false, hasUnopenedReasoning: false };
  if (reader === 'preview' && 'analysis'.startsWith(text)) return { ...reading, kept: '' };
  if (!MAY_HAVE_SCAFFOLDING.test(text)) return reading;
  const pattern = reader === 'history' ? SCAFFOLDING : SCAFFOLDING_OR_CODE;
  const neverClosed = new Set<string>();
  let hasReasoned = false;
  let kept = '';
  let index = 0;
  if (BARE_ANALYSIS.test(text)) {
    const ending = matchFrom(BARE_ANALYSIS_END, text, 0);
    reading.hasCall = ending?.groups?.call !== undefined;
    if (ending) index = BARE_ANALYSIS_END.lastIndex;
    else if (reader === 'preview') index = text.length;
  }
  let keptTo = index;
  for (let found; (found = matchFrom(pattern, text, index)); ) {
    const { code, end: reasoningEnd } = found.groups ?? {};
    index = found.index + found[0].length;
    if (code) {
      index = codeAt(text, found.index, code)?.end ?? index;
      continue;
    }
    // `[think]` is not Mistral's `[THINK]`.
    if (LOWER_CASE_BRACKETS.test(found[0])) continue;
    const { kind, end } = stretchAt(text, found, neverClosed);
    const mayBeMention = reasoningEnd
      ? reader !== 'history' && text[found.index - 1] === ' '
      : end === undefined && reader === 'reply';
    if (mayBeMention && isMention(text, found.index, index)) continue;
    index = end ?? text.length;
    kept += text.slice(keptTo, found.index);
    keptTo = index;
    // All before a lone end is reasoning, unless that end merely trails an answer.
    if (reasoningEnd && reader !== 'history' && (!hasReasoned || matchFrom(/\S/g, text, index))) {
      reading.hasUnopenedReasoning ||= !hasReasoned;
      reading.hasCall = false;
      kept = '';
    }
    hasReasoned ||= kind === 'reasoning';
    reading.hasCall ||= kind === 'call';
  }
  kept += text.slice(keptTo);
  reading.kept = reader === 'preview' ? withoutUnfinished(kept) : kept;
  return reading;
}

/** `neverClosed` remembers failed searches, which would otherwise make many unclosed marks quadratic. */
function stretchAt(text: string, found: RegExpExecArray, neverClosed: Set<string>): Stretch {
  const { end, tag, slash, open, header, label } = found.groups ?? {};
  const after = found.index + found[0].length;
  const until = (kind: Hidden, closing: string | undefined): Stretch => {
    if (!closing || neverClosed.has(closing)) return { kind };
    const search = new RegExp(closing, 'gi');
    if (matchFrom(search, text, after)) return { kind, end: search.lastIndex };
    neverClosed.add(closing);
    return { kind };
  };
  if (end) return { kind: 'reasoning', end: after };
  if (tag && !slash && !found[0].endsWith('/>')) {
    const kind = TAGS[tag.toLowerCase()] ?? 'other';
    return until(kind, kind === 'reasoning' ? CLOSES_REASONING : `</${tag.toLowerCase()}\\s{0,9}>`);
  }
  const span = open && SPANS.find((each) => each.open.toLowerCase() === open.toLowerCase());
  if (span) return until(span.kind, span.close && anyOf([span.close]));
  if (header?.includes(' to=')) return until('call', END_OF_MESSAGE.source);
  if (header?.includes('analysis')) return until('reasoning', END_OF_MESSAGE.source);
  if (!label) return { kind: 'other', end: after };
  return { kind: /^tool call/i.test(label) ? 'call' : 'other', end: endOfLabelled(text, after, label.toLowerCase()) };
}

/** "The <think> tag is…" speaks of a tag. To take it for a real one would lose part of the answer. */
function isMention(text: string, start: number, end: number): boolean {
  return !startsLine(text, start) && /^(?: [a-z(]|[.,;:?)'"*])/.test(text.slice(end, end + 2));
}

/** A call takes its arguments with it, and a result its paragraph. */
function endOfLabelled(text: string, from: number, label: string): number {
  if (label.startsWith('tool result')) return matchFrom(/\n\r?\n/g, text, from)?.index ?? text.length;
  const heading = label.startsWith('tool call') ? matchFrom(/\s{0,9}Arguments:/y, text, from) : null;
  return heading ? (matchFrom(/\n(?![ \t{}\]])/g, text, from + heading[0].length)?.index ?? text.length) : from;
}

function withoutUnfinished(text: string): string {
  const tail = text.slice(-LONGEST_UNFINISHED);
  const last = /[<[◁][^<[◁]*$/.exec(tail)?.[0] ?? '';
  const begun = OPENINGS.some((opening) => opening.startsWith(last.toLowerCase())) ? last : '';
  return text.slice(0, text.length - (UNFINISHED.exec(tail)?.[0] ?? begun).length);
}
