import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { type LineRange, readLines, sourceOf } from '../../base/text/lines.js';
import { oneLine, plural, wholeCharacterIndex } from '../../base/text/shorten.js';
import { readDocument } from '../../infra/documents/documents.js';
import { type Document, MAX_TEXT_CHARS, pageMarker } from '../../infra/documents/types.js';

const CACHE_CHARS = 12_000_000;
const CACHE_MS = 10 * 60_000;
const MAX_MATCHES = 50;
const MATCH_CHARS = 400;

interface Wanted extends LineRange {
  path: string;
  page?: number;
  find?: string;
}

/** Does the work of `read` for whatever has to be parsed or decoded first. */
export class DocumentPager {
  /** By content, so a changed file is read afresh, and nobody gets a text whose file they don't have. */
  private readonly parsed = new LRUCache<string, Document>({
    maxSize: CACHE_CHARS,
    sizeCalculation: ({ text }) => text.length + 1,
    ttl: CACHE_MS,
    ttlAutopurge: true,
  });

  constructor(
    private readonly maxChars: number,
    private readonly clock: Clock,
  ) {}

  /** Nothing if the file holds no text. */
  async read(bytes: Buffer, wanted: Wanted, signal: AbortSignal): Promise<string | undefined> {
    const { path, offset = 1, column, page = 0, find } = wanted;
    const isStart = offset <= 1 && page <= 1 && !column && !find;
    const document = await (isStart ? this.startOf(bytes, signal) : this.whole(bytes, signal)).catch(
      (error: unknown) => {
        throw error instanceof Refusal ? new Refusal(`${path} can't be read: ${error.message}.`) : error;
      },
    );
    if (!document) return undefined;
    const { kind, text, cut } = document;
    const heading = kind ? `[${kind}${cut && !isStart ? `. Only its start can be read. ${cut}` : ''}]\n` : '';
    if (!text) return `${heading}It has no text.`;
    // Only plain text can be this long, and searching it here would hold up everybody else.
    if (find && text.length > MAX_TEXT_CHARS) throw new Refusal(`${path} is too long for find. Use grep.`);
    if (find) return heading + this.matches(text.split('\n'), find, offset);
    // A model that goes on with an offset may well repeat the page that it began with.
    const first = page > 1 && offset <= 1 ? lineOfPage(text, page) : offset;
    return (
      heading + (await readLines(sourceOf(Buffer.from(text)), { ...wanted, offset: first }, this.maxChars, signal))
    );
  }

  /** A little more than fits, so that the result says how to go on. */
  private startOf(bytes: Buffer, signal: AbortSignal): Promise<Document | undefined> {
    return readDocument(bytes, { clock: this.clock, signal, maxChars: this.maxChars + 2 });
  }

  private async whole(bytes: Buffer, signal: AbortSignal): Promise<Document | undefined> {
    const key = hash('sha256', bytes);
    const document = this.parsed.get(key) ?? (await readDocument(bytes, { clock: this.clock, signal }));
    this.parsed.set(key, document);
    return document;
  }

  /** The lines from `offset` on where the words start, in any letter case. They may run on into the next line. */
  private matches(lines: string[], words: string, offset: number): string {
    const plain = (text: string): string => text.normalize().replace(/\s+/g, ' ').trim();
    const wanted = plain(words).toLowerCase();
    const found: string[] = [];
    let room = this.maxChars;
    let page = 0;
    for (const [index, line] of lines.entries()) {
      if (line === pageMarker(page + 1)) page++;
      if (index + 1 < offset) continue;
      const own = plain(line);
      const both = `${own} ${plain(lines[index + 1] ?? '')}`;
      const at = both.toLowerCase().indexOf(wanted);
      if (at < 0 || at >= own.length) continue;
      const shown = at + wanted.length > own.length ? both : own;
      const around = shown.slice(wholeCharacterIndex(shown, Math.max(0, at - MATCH_CHARS / 2)));
      const match = `${page ? `page ${page}, ` : ''}line ${index + 1}: ${oneLine(around, MATCH_CHARS)}`;
      room -= match.length + 1;
      if (found.length === MAX_MATCHES || (room < 0 && found.length > 0)) {
        return `${found.join('\n')}\n[There are more. Go on with offset ${index + 1}.]`;
      }
      found.push(match);
    }
    return found.join('\n') || `Nothing matches in its ${plural(lines.length, 'line')}. Try fewer or other words.`;
  }
}

function lineOfPage(text: string, page: number): number {
  const index = text.split('\n').indexOf(pageMarker(page));
  if (index < 0) throw new Refusal(`It has no page ${page}. Give a smaller one, or offset if it is not a PDF.`);
  return index + 1;
}
