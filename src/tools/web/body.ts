import { reasonOf } from '../../base/errors.js';
import { MAX_DOCUMENT_BYTES } from '../../infra/documents/documents.js';
import { mayBeDocument } from '../../infra/documents/formats.js';

const MIB = 1024 * 1024;
const MAX_PAGE_BYTES = 4 * MIB;

export interface ResponseBody {
  bytes: Buffer;
  /** Why this is only the start of it. */
  cut?: string;
}

/** Reads a response up to the size limit, counted after decompression. Whatever came before a fault is kept. */
export async function readBody(stream: AsyncIterable<Uint8Array> | null): Promise<ResponseBody> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  let maxBytes = MAX_PAGE_BYTES;
  try {
    for await (const chunk of stream ?? []) {
      chunks.push(chunk);
      size += chunk.length;
      // The start of a page is of use, but a document can only be read whole.
      if (size > maxBytes && mayBeDocument(Buffer.concat(chunks, 1024))) maxBytes = MAX_DOCUMENT_BYTES;
      if (size > maxBytes) {
        return { bytes: Buffer.concat(chunks, maxBytes), cut: `It is larger than ${maxBytes / MIB} MiB.` };
      }
    }
  } catch (error) {
    if (size === 0) throw error;
    return { bytes: Buffer.concat(chunks), cut: reasonOf(error) };
  }
  return { bytes: Buffer.concat(chunks) };
}
