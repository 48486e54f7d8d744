import { findCode, mapAround } from '../text/code.js';

/** Control characters but tab and line feed, and the marks that turn the direction of a line. */
const UNSAFE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
/** An escaped mark, a timestamp, a mention, or small print. */
const MARKUP = /\\([\\*_~`|<>[\]#.-])|<t:(\d{1,12})(?::(\w))?>|<@terminal>|^-# /gm;
const BOLD = /(?<!\\)\*\*(?=\S)((?:\\.|[^*\\\n])+)\*\*/g;

/** Text that can't move the cursor, retitle the window or hide a part of itself. */
export function printable(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(UNSAFE, '\ufffd');
}

function translate(found: string, mark?: string, seconds?: string, style?: string): string {
  if (mark) return mark;
  if (!seconds) return found === '-# ' ? '' : 'you';
  const date = new Date(Number(seconds) * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return style === 'R' && isToday ? `at ${date.toLocaleTimeString()}` : date.toLocaleString();
}

/** Printable text without Discord's own markup. Code stays as it is, and other Markdown too unless `bold` is given. */
export function readable(text: string, bold?: (words: string) => string): string {
  const safe = printable(text);
  return mapAround(safe, findCode(safe), (prose) =>
    (bold ? prose.replace(BOLD, (_, words: string) => bold(words)) : prose).replace(MARKUP, translate),
  );
}

/** The start of an unfinished text that will read the same whatever follows: a terminal can't take words back. */
export function settledPart(text: string): string {
  const lineAt = text.lastIndexOf('\n') + 1;
  const markAt = text.slice(lineAt).search(/[*`<\\]|^-/);
  return (markAt < 0 ? text : text.slice(0, lineAt + markAt)).trimEnd();
}
