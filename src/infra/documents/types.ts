/** The formats that take a parser. */
export type Format = 'pdf' | 'word' | 'excel' | 'html';

/** A parser gives no more than this. */
export const MAX_TEXT_CHARS = 5_000_000;

/** A file as a model reads it. */
export interface Document {
  /** What it is, such as "PDF, 200 pages". Plain text has none. */
  kind?: string;
  text: string;
  /** Why this is only the start of it. */
  cut?: string;
}

/** What the parser process is sent. */
export interface ParseJob {
  format: Format;
  bytes: Uint8Array;
  /** The parser may stop once it has this much text. */
  maxChars: number;
  /** What the links of an HTML page are relative to. */
  url?: string;
}

/** What it answers. A `problem` finishes "It can't be read: …". */
export type ParseResult = { document: Document } | { problem: string };

/** The line that starts each page in a PDF's text. */
export const pageMarker = (page: number): string => `[Page ${page}]`;
