import { Refusal } from '../../base/errors.js';
import { wholeCharacterIndex } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';

const EXCERPT_CHARS = 20_000;
/** Kept free for the address and the notes, so that the cut of long tool output never takes them. */
const MARGIN_CHARS = 2000;

/** The part of a long text that starts at `offset`, and how to read on. */
export function excerpt(text: string, offset: number, { toolOutputChars }: Config['limits']): string {
  if (offset > 0 && offset >= text.length) {
    throw new Refusal(`The page has only ${text.length} characters. Use a smaller offset.`);
  }
  const size = Math.min(EXCERPT_CHARS, Math.max(toolOutputChars - MARGIN_CHARS, Math.ceil(toolOutputChars / 2)));
  const end = wholeCharacterIndex(text, offset + size);
  const part = text.slice(offset, end);
  return end < text.length ? `${part}\n\n[${text.length - end} more characters. Read on with offset ${end}.]` : part;
}
