// The one reader behind attachments, `read` and `web_fetch`.
import { isUtf8 } from 'node:buffer';
import { formatOf } from './formats.js';
import { type ParseOptions, parseInProcess } from './process.js';
import type { Document } from './types.js';

/** A larger file is not parsed. */
export const MAX_DOCUMENT_BYTES = 50 * 1024 * 1024;
/** Text holds no NUL, and nearly every other file has one this early. */
export const SNIFF_BYTES = 8000;

export interface ReadOptions extends ParseOptions {
  /** Set for what came from the web. Its HTML becomes Markdown, whereas an HTML file is shown as its source. */
  web?: { url: string; isHtml: boolean; charset?: string };
}

/**
 * The text of a PDF, Word, Excel or text file, and nothing for any other file. If it is one of them and can't be read,
 * rejects with a `Refusal` whose message finishes "It can't be read: …".
 */
export async function readDocument(bytes: Buffer, options: ReadOptions): Promise<Document | undefined> {
  const format = formatOf(bytes);
  if (format) return parseInProcess({ format, bytes }, options);
  const { web } = options;
  const document = await decodeText(bytes, web);
  if (document.text.slice(0, SNIFF_BYTES).includes('\0')) return undefined;
  if (!web?.isHtml) return document;
  return parseInProcess({ format: 'html', bytes: Buffer.from(document.text), url: web.url }, options);
}

/** Text in UTF-8, or in one of the encodings that Windows saves. */
export async function decodeText(bytes: Buffer, web?: ReadOptions['web']): Promise<Document> {
  const { decodeBuffer, getEncoding } = await import('encoding-sniffer');
  // A download that was cut may end inside a character.
  const likely = isUtf8(bytes) || (web && isUtf8(withoutLastCharacter(bytes))) ? 'UTF-8' : 'windows-1252';
  // A byte order mark overrides both. Only a web page may name its own encoding: a file might just quote such a tag.
  const hints = { transportLayerEncodingLabel: web ? web.charset : likely, defaultEncoding: likely };
  const encoding = getEncoding(bytes, hints);
  return {
    text: decodeBuffer(bytes, hints),
    kind: web || encoding === 'UTF-8' ? undefined : `text, read as ${encoding}`,
  };
}

function withoutLastCharacter(bytes: Buffer): Buffer {
  return bytes.subarray(
    0,
    bytes.findLastIndex((byte) => byte >> 6 !== 0b10),
  );
}
