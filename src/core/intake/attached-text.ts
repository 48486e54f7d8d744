// What the model is shown of an attached document or text file.
import type { Clock } from '../../base/clock.js';
import { fenced } from '../../base/text/markdown.js';
import { wholeCharacterIndex } from '../../base/text/shorten.js';
import { readDocument } from '../../infra/documents/documents.js';

const MAX_INLINE_CHARS = 20_000;
/** Enough of a longer document to tell what it is. */
const PREVIEW_CHARS = 6000;
/** Later messages in the channel wait for this one, so a slow file is left to `read`. */
const PATIENCE_MS = 5000;

/** Nothing if the file holds no text. Rejects as `readDocument` does. */
export async function attachedText(data: Uint8Array, path: string, clock: Clock): Promise<string | undefined> {
  const saved = `[attachment saved as ${path}]`;
  const patience = new AbortController();
  const { signal } = patience;
  const cancel = clock.after(PATIENCE_MS, () => patience.abort());
  try {
    const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
    const document = await readDocument(bytes, { clock, signal, maxChars: MAX_INLINE_CHARS + 2 });
    if (!document) return undefined;
    const { kind, text } = document;
    const heading = kind ? `${saved} [${kind}]` : saved;
    if (text.length <= MAX_INLINE_CHARS) return `${heading}\n${fenced(text)}`;
    if (!kind) return saved;
    const start = text.slice(0, wholeCharacterIndex(text, PREVIEW_CHARS));
    const more = `[This is only its start. Use read on it, with offset ${start.split('\n').length} to go on or find to search it.]`;
    return `${heading}\n${fenced(start)}\n${more}`;
  } catch (error) {
    if (signal.aborted) return `${saved} [Use read on it.]`;
    throw error;
  } finally {
    cancel();
  }
}
