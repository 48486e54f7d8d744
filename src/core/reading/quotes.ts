// How a model is shown messages that were not written to it.
import { cutMiddle, oneLine } from '../../base/text/shorten.js';
import { withoutMarkers } from '../sessions/markers.js';
import type { Page, Quote, ThreadListing } from './source.js';

/** More than the longest message that Discord allows, with its embeds. */
const WHOLE_CHARS = 12_000;
/** Holds Discord's longest nickname together with its longest username, and "(a bot)". */
export const NAME_CHARS = 80;
const LINE_BREAK = /\r\n|[\n\r\v\f\u0085\u2028\u2029]/g;

const timeOf = (at: number): string => `${new Date(at).toISOString().slice(0, 16).replace('T', ' ')} UTC`;

/** Further lines are indented, so that no text can pass for another message, or for the end of the quotation. */
export const quoted = (text: string): string => `> ${withoutMarkers(text).replace(LINE_BREAK, '\n>   ')}`;

export function lineOf({ id, author, at, where, text }: Quote, maxChars = WHOLE_CHARS): string {
  const facts = [timeOf(at), where, `id ${id}`].filter(Boolean).join(', ');
  return quoted(`${oneLine(author, NAME_CHARS)} (${facts}): ${cutMiddle(text, maxChars)}`);
}

export const threadLineOf = ({ id, name, activeAt }: ThreadListing): string =>
  quoted(`${oneLine(name, 100)} (id ${id}, last active ${timeOf(activeAt)})`);

/** Cuts a page down to a size, from the side on which reading goes on. One message always stays. */
export function fitted(page: Page, maxChars: number, goesOn: 'before' | 'after'): Page {
  const nearestFirst = goesOn === 'after' ? page.messages : page.messages.toReversed();
  let chars = 0;
  const kept = nearestFirst.filter((quote, index) => {
    chars += lineOf(quote).length + 1;
    return chars <= maxChars || index === 0;
  });
  if (kept.length === page.messages.length) return page;
  return { ...page, messages: goesOn === 'after' ? kept : kept.toReversed(), more: goesOn };
}
