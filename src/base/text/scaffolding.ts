import { CODE_MARKER, codeAt, matchFrom, startsLine } from './code.js';

const THINKING_TAGS = ['think', 'thinking', 'thought', 'antthinking'];
const HIDDEN_TAGS = [
  ...THINKING_TAGS,
  'relevant-memories',
  'relevant_memories',
  'tool_call',
  'tool_calls',
  'function_call',
  'function_calls',
  'minimax:tool_call',
  'invoke',
];
/** How a tool call or its result reads when a provider has flattened it to text. */
const MARKERS = ['Tool Call:', 'Tool Result for ID', 'Historical context:'];

const TAG = `<(?<slash>/?)(?<tag>${HIDDEN_TAGS.join('|')})(?:\\s[^<>]{0,300}|/)?>`;
const CONTROL_TOKEN = '<\\|[^\\s|<>]{1,80}\\|>|<｜[^\\n｜<>]{1,80}｜>';
const MARKER = `\\[(?<marker>${MARKERS.join('|')})[^\\n[\\]]{0,300}\\](?!\\()`;
const SCAFFOLDING = new RegExp(`${TAG}|${CONTROL_TOKEN}|${MARKER}`, 'gi');
const SCAFFOLDING_OR_CODE = new RegExp(`${SCAFFOLDING.source}|(?<code>${CODE_MARKER.source})`, 'gi');

const OPENINGS = [
  ...HIDDEN_TAGS.flatMap((tag) => [`<${tag}/`, `</${tag}`]),
  ...MARKERS.map((marker) => `[${marker.toLowerCase()}`),
];
const UNFINISHED = new RegExp(
  `(?:</?(?:${HIDDEN_TAGS.join('|')})\\s[^<>]*|<\\|[^\\s|<>]*\\|?|<｜[^\\n｜<>]*｜?|\\[(?:${MARKERS.join('|')})[^\\n[\\]]*)$`,
  'i',
);
const LONGEST_UNFINISHED = 330;

/** A reply and a preview keep their code as it is. A preview may yet go on. */
export type Reader = 'reply' | 'preview' | 'history';

/** Drops what a model wrote for itself or for its harness, in one pass. */
export function stripScaffolding(text: string, reader: Reader): string {
  if (!/[<[]/.test(text)) return text;
  const pattern = reader === 'history' ? SCAFFOLDING : SCAFFOLDING_OR_CODE;
  const neverClosed = new Set<string>();
  let kept = '';
  let keptTo = 0;
  let index = 0;
  for (let found; (found = matchFrom(pattern, text, index)); ) {
    const { code, tag, slash, marker } = found.groups ?? {};
    index = found.index + found[0].length;
    if (code) {
      index = codeAt(text, found.index, code)?.end ?? index;
      continue;
    }
    if (marker) index = endOfMarked(text, index, marker.toLowerCase());
    if (tag && !slash && !found[0].endsWith('/>')) {
      const end = endOfElement(text, index, tag.toLowerCase(), neverClosed);
      if (end === undefined && reader === 'reply' && isMention(text, found.index, index)) continue;
      index = end ?? text.length;
    }
    kept += text.slice(keptTo, found.index);
    keptTo = index;
  }
  kept += text.slice(keptTo);
  return reader === 'preview' ? withoutUnfinished(kept) : kept;
}

/** `neverClosed` remembers failed searches, which would otherwise make many unclosed tags quadratic. */
function endOfElement(text: string, from: number, tag: string, neverClosed: Set<string>): number | undefined {
  if (neverClosed.has(tag)) return undefined;
  const closing = new RegExp(`</(?:${THINKING_TAGS.includes(tag) ? THINKING_TAGS.join('|') : tag})\\s{0,9}>`, 'gi');
  if (matchFrom(closing, text, from)) return closing.lastIndex;
  neverClosed.add(tag);
  return undefined;
}

/** "The <think> tag is…" speaks of a tag. To take it for an unclosed one would lose the rest of the answer. */
function isMention(text: string, start: number, end: number): boolean {
  return !startsLine(text, start) && /^(?: [a-z(]|[.,;:?)'"*])/.test(text.slice(end, end + 2));
}

/** A call takes its arguments with it, and a result its paragraph. */
function endOfMarked(text: string, from: number, marker: string): number {
  if (marker.startsWith('tool result')) return matchFrom(/\n\r?\n/g, text, from)?.index ?? text.length;
  const label = marker.startsWith('tool call') ? matchFrom(/\s{0,9}Arguments:/y, text, from) : null;
  return label ? (matchFrom(/\n(?![ \t{}\]])/g, text, from + label[0].length)?.index ?? text.length) : from;
}

function withoutUnfinished(text: string): string {
  const tail = text.slice(-LONGEST_UNFINISHED);
  const last = /[<[][^<[]*$/.exec(tail)?.[0] ?? '';
  const begun = OPENINGS.some((opening) => opening.startsWith(last.toLowerCase())) ? last : '';
  return text.slice(0, text.length - (UNFINISHED.exec(tail)?.[0] ?? begun).length);
}
