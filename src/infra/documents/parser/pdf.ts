import { getDocumentProxy } from 'unpdf';
import { Refusal } from '../../../base/errors.js';
import { plural } from '../../../base/text/shorten.js';
import { HAS_PASSWORD } from '../formats.js';
import { type Document, pageMarker } from '../types.js';

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;
type PdfPage = Awaited<ReturnType<Pdf['getPage']>>;

const NO_TEXT = '(No text: this page is blank, a picture or a scan.)';
const DAMAGED = '(This page is damaged.)';

/** Reads page by page, and stops after `maxChars`. */
export async function parsePdf(bytes: Buffer, maxChars: number): Promise<Document> {
  const pdf = await getDocumentProxy(new Uint8Array(bytes)).catch((error: Error) => {
    throw error.name === 'PasswordException' ? new Refusal(HAS_PASSWORD) : error;
  });
  let text = '';
  let hasText = false;
  let damage: unknown;
  for (let number = 1; number <= pdf.numPages && (text.length <= maxChars || !hasText); number++) {
    let words: string;
    try {
      words = await textOf(await pdf.getPage(number));
      hasText ||= words !== '';
    } catch (error) {
      damage = error;
      words = DAMAGED;
    }
    text += `${pageMarker(number)}\n${words || NO_TEXT}\n`;
  }
  if (hasText) return { kind: `PDF, ${plural(pdf.numPages, 'page')}`, text };
  throw damage ?? new Refusal('it is a scan, or has only pictures. Send its pages as images, or run it through OCR');
}

async function textOf(page: PdfPage): Promise<string> {
  let text = '';
  for (const item of (await page.getTextContent()).items) {
    if (!('str' in item)) continue;
    // A space that is wider than the letters are tall parts the columns of a table.
    const isGap = item.str === ' ' && item.width > Math.hypot(item.transform[2], item.transform[3]);
    text += `${isGap ? '\t' : item.str}${item.hasEOL ? '\n' : ''}`;
  }
  // What was typed into a form is no part of the page's own text.
  for (const { fieldName, fieldValue } of await page.getAnnotations()) {
    if (fieldValue?.length) text += `\n${fieldName}: ${fieldValue}`;
  }
  page.cleanup();
  return text.trim();
}
