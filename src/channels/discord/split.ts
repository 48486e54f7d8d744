import { type Code, findCode } from '../../base/text/code.js';
import { wholeCharacterIndex } from '../../base/text/shorten.js';

export const MESSAGE_CHARS = 2000;
/** Room for a newline and the longest fence. */
const CLOSING_CHARS = 11;
/** Room for closing a preview's code and emphasis, and for its ellipsis. */
const PREVIEW_CLOSING_CHARS = 20;
/** Places to cut, the best first. */
const BOUNDARIES = ['\n\n', '\n', '. ', '。', ' '];
/** Bold text, spoilers and masked links, which stop working when cut. */
const INLINE = /\*\*[^*\n]+\*\*|\|\|[^|\n]+\|\||\[[^[\]\n]+\]\([^()\s]+\)/g;

/**
 * Parts of at most `limit` characters, none of them blank. Code that fits in one part stays whole; other code is closed
 * and opened again. Nothing else is added, and nothing is dropped but a part that would be all white space.
 */
export function splitMessage(text: string, limit = MESSAGE_CHARS): string[] {
  if (text.length <= limit) return text.trim() === '' ? [] : [text];
  return [...partsOf(withClosedFence(text), limit)];
}

/** One message for a half-written answer: as much of its start as fits, with open Markdown closed. */
export function previewOf(text: string, limit = MESSAGE_CHARS): string {
  const start = text.trim();
  const room = limit - PREVIEW_CLOSING_CHARS;
  if (start.length <= room) return withClosedMarkdown(start);
  const [first = ''] = partsOf(start.slice(0, 2 * limit), room);
  return `${withClosedMarkdown(first.trimEnd())}\n…`;
}

function* partsOf(text: string, limit: number): Generator<string> {
  const codes = findCode(text);
  let next = 0;
  let reopening = '';
  for (let from = 0; from < text.length; ) {
    const max = from + Math.max(2, limit - reopening.length);
    while ((codes[next]?.end ?? Infinity) <= from) next++;
    let last = next;
    while ((codes[last]?.start ?? Infinity) < max) last++;
    const { at, within } = max >= text.length ? { at: text.length } : cut(text, from, max, codes.slice(next, last));
    const body = text.slice(from, at);
    if (body.trim() !== '') yield reopening + body + (within ? closingOf(within, body) : '');
    reopening = within ? openingOf(within) : '';
    from = at;
  }
}

/** Where the part that starts at `from` ends, and the code that this cuts through. */
function cut(text: string, from: number, max: number, codes: readonly Code[]): { at: number; within?: Code } {
  const at = boundary(text, from, codes.length > 0 ? Math.max(from + 2, max - CLOSING_CHARS) : max);
  const code = codes.find(({ start, end }) => start < at && at < end);
  if (!code) return { at };
  if (code.end <= max) return { at: code.end };
  const room = max - from;
  const barelyBegun = at - code.start < room / 4;
  if (code.start > from && (code.end - code.start <= room || barelyBegun)) return { at: code.start };
  return openingOf(code).length < room / 2 ? { at, within: code } : { at };
}

/** The best place to cut in the later half of a part. */
function boundary(text: string, from: number, max: number): number {
  const part = text.slice(from, max);
  const mark = BOUNDARIES.find((candidate) => part.lastIndexOf(candidate) >= part.length / 2);
  const ahead = text.slice(from, max + part.length);
  const at = mark ? part.lastIndexOf(mark) + mark.length : graphemeStart(ahead, part.length);
  const broken = [...ahead.matchAll(INLINE)].find((found) => found.index < at && at < found.index + found[0].length);
  return from + (broken && broken.index >= part.length / 2 ? broken.index : at);
}

/** An emoji may be many code points, and one letter may carry more marks than a message holds. */
function graphemeStart(text: string, index: number): number {
  return new Intl.Segmenter().segment(text).containing(index)?.index || wholeCharacterIndex(text, index);
}

function openingOf({ marker, language }: Code): string {
  return language === undefined ? marker : `${marker}${language}\n`;
}

function closingOf({ marker, language }: Code, body: string): string {
  return language === undefined || body.endsWith('\n') ? marker : `\n${marker}`;
}

function withClosedFence(text: string): string {
  const last = findCode(text).at(-1);
  return last && !last.closed ? text + closingOf(last, text) : text;
}

function withClosedMarkdown(text: string): string {
  const codes = findCode(text);
  // Half a closing fence would show as code.
  if (codes.at(-1)?.closed === false) return withClosedFence(text.replace(/\n`{1,2}$/, ''));
  const lineStart = text.lastIndexOf('\n') + 1;
  const open: { mark: string; index: number }[] = [];
  for (const { 0: mark, index } of text.matchAll(/\\.|`+|\*\*|~~|\|\|/g)) {
    if (index < lineStart || mark.startsWith('\\') || mark.length > 2) continue;
    if (codes.some(({ start, end }) => start <= index && index < end)) continue;
    const opened = open.findIndex((other) => other.mark === mark);
    if (opened >= 0) open.length = opened;
    else if (text[index + mark.length] !== ' ') open.push({ mark, index });
    if (mark.startsWith('`')) break;
  }
  // A mark with nothing after it yet is left out instead.
  return open.reduceRight(
    (result, { mark, index }) => (index + mark.length === result.length ? result.slice(0, index) : result + mark),
    text,
  );
}
