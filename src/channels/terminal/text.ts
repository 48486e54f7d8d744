import { findCode, mapAround } from '../../base/text/code.js';

/** Control characters but tab and line feed, and the marks that turn the direction of a line. */
const UNSAFE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
/** An escaped mark, a timestamp, a mention, or small print. */
const MARKUP = /\\([\\*_~`|<>[\]#.-])|<t:(\d{1,12})(?::(\w))?>|<@terminal>|^-# /gm;
/** Heddle's notices, and the title above a sub-agent's result, are a line that starts with an icon. */
const OWN_LEAD = /^(?:-# )?\p{Extended_Pictographic}.*/u;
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

type Bold = (words: string) => string;

function render(text: string, replace: typeof translate, bold?: Bold): string {
  const safe = printable(text);
  return mapAround(safe, findCode(safe), (prose) =>
    (bold ? prose.replace(BOLD, (_, words: string) => bold(words)) : prose).replace(MARKUP, replace),
  );
}

/** Heddle's own words without Discord's markup. Code stays as it is, and other Markdown too unless `bold` is given. */
export function readable(text: string, bold?: Bold): string {
  return render(text, translate, bold);
}

/** The same for a model's words, which keep their backslashes: they may be a regular expression, a path or JSON. */
export function readableAnswer(text: string, bold?: Bold): string {
  const [lead = ''] = OWN_LEAD.exec(text) ?? [];
  const keepEscapes: typeof translate = (found, mark, ...time) => (mark ? found : translate(found, mark, ...time));
  return readable(lead, bold) + render(text.slice(lead.length), keepEscapes, bold);
}

/** The start of an unfinished text that will read the same whatever follows: a terminal can't take words back. */
export function settledPart(text: string): string {
  const lineAt = text.lastIndexOf('\n') + 1;
  const markAt = text.slice(lineAt).search(/[*`<\\]|^-/);
  return (markAt < 0 ? text : text.slice(0, lineAt + markAt)).trimEnd();
}
