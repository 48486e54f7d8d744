/**
 * Finds code spans and fenced blocks, for the cleaner, the splitter and tables. A Markdown parser would not do: this
 * must be linear on any input, and Discord, unlike CommonMark, lets a fence open and close at the end of a line of text.
 */
export interface Code {
  start: number;
  end: number;
  /** The backticks or tildes that open it. */
  marker: string;
  /** Set for a fenced block, and empty if that names none. */
  language?: string;
  /** False for a block that runs to the end of the text. */
  closed: boolean;
}

/** A run of marks that may open code. A very long one is decoration. */
export const CODE_MARKER = /(?<![`\\])`{1,10}(?!`)|(?<!~)~{3,10}(?!~)/g;
const LANGUAGE = /([\w+#.-]{0,20})[ \t]*$/my;
const RUN_OR_LINE_END = /`+|\n/g;
const CLOSING_BACKTICKS = /(?<!`)`{3,}(?=[ \t]*$)/gm;
const CLOSING_TILDES = /(?<=^[ \t]{0,12})~{3,}(?=[ \t]*$)/gm;

/** The first match of a global or sticky pattern at or after `index`. */
export function matchFrom(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

export function startsLine(text: string, index: number): boolean {
  return matchFrom(/(?<=^[ \t>]{0,12})/my, text, index) !== null;
}

/** The code that `marker`, found at `start`, opens, if any. */
export function codeAt(text: string, start: number, marker: string): Code | undefined {
  const inside = start + marker.length;
  const backticks = marker.startsWith('`');
  const closes = (run: string): boolean => (marker.length < 3 ? run === marker : run.length >= 3);
  if (backticks) {
    const end = endOfFirst(RUN_OR_LINE_END, text, inside, (run) => run === '\n' || closes(run));
    if (end !== undefined && text[end - 1] === '`') return { start, end, marker, closed: true };
    if (marker.length < 3) return undefined;
  }
  const language = matchFrom(LANGUAGE, text, inside)?.[1];
  const signs = Number(language !== undefined) + Number(startsLine(text, start));
  if (signs < (backticks ? 1 : 2)) return undefined;
  const closing = backticks ? CLOSING_BACKTICKS : CLOSING_TILDES;
  const end = endOfFirst(closing, text, inside, (run) => run.length >= marker.length);
  return { start, end: end ?? text.length, marker, language: language ?? '', closed: end !== undefined };
}

/** All the code in a text, in order. */
export function findCode(text: string): Code[] {
  const all: Code[] = [];
  let index = 0;
  for (let found; (found = matchFrom(CODE_MARKER, text, index)); ) {
    const code = codeAt(text, found.index, found[0]);
    if (code) all.push(code);
    index = code?.end ?? found.index + found[0].length;
  }
  return all;
}

/** Rewrites each stretch of text that lies outside the given code. */
export function mapAround(text: string, codes: readonly Code[], rewrite: (prose: string) => string): string {
  let result = '';
  let index = 0;
  for (const { start, end } of codes) {
    result += rewrite(text.slice(index, start)) + text.slice(start, end);
    index = end;
  }
  return result + rewrite(text.slice(index));
}

function endOfFirst(pattern: RegExp, text: string, from: number, fits: (run: string) => boolean): number | undefined {
  for (let found = matchFrom(pattern, text, from); found; found = pattern.exec(text)) {
    if (fits(found[0])) return pattern.lastIndex;
  }
  return undefined;
}
