// The one reader behind attachments, `read` and `web_fetch`.
import { formatOf } from './formats.js';
import { type ParseOptions, parseInProcess } from './process.js';
import type { Document } from './types.js';

/** A larger file is not parsed. */
export const MAX_DOCUMENT_BYTES = 50 * 1024 * 1024;
/** Text holds no NUL, and nearly every other file has one this early. */
export const SNIFF_BYTES = 8000;
const NOT_UTF8 = 'text with unreadable characters, shown as �. To have them, the original must be saved as UTF-8';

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
  const text = await decodeText(bytes, web);
  if (text.slice(0, SNIFF_BYTES).includes('\0')) return undefined;
  if (web?.isHtml) return parseInProcess({ format: 'html', bytes: Buffer.from(text), url: web.url }, options);
  return { text, kind: !web && text.includes('�') ? NOT_UTF8 : undefined };
}

/** Text is UTF-8 unless a byte order mark says otherwise. Only a web page may also name its encoding. */
export async function decodeText(bytes: Buffer, web?: ReadOptions['web']): Promise<string> {
  const { decodeBuffer } = await import('encoding-sniffer');
  return decodeBuffer(bytes, { transportLayerEncodingLabel: web ? web.charset : 'utf-8', defaultEncoding: 'utf-8' });
}
