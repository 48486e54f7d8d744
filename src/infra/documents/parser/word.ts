import mammoth from 'mammoth';
import { Refusal } from '../../../base/errors.js';
import type { Document } from '../types.js';
import { parseHtml, toMarkdown } from './html.js';

export async function parseWord(buffer: Buffer): Promise<Document> {
  const { value: html } = await mammoth.convertToHtml(
    { buffer },
    {
      // Only a picture's description is kept, so its bytes need not be unpacked.
      convertImage: mammoth.images.imgElement(async () => ({ src: '' })),
      styleMap: ["p[style-name='Title'] => h1:fresh", 'comment-reference => sup'],
    },
  );
  const { body } = parseHtml(html);
  const text = body ? toMarkdown(body) : '';
  if (!text && html.includes('<img')) throw new Refusal('it has only pictures, as a scan does. Send them as images');
  return { kind: 'Word document', text };
}
