import { messageOf } from '../../base/errors.js';

const MAX_BODY_MIB = 4;
const MAX_BODY_BYTES = MAX_BODY_MIB * 1024 * 1024;

export interface Body {
  bytes: Buffer;
  /** Why this is only the start of it. */
  cut?: string;
}

/** Reads a response up to the size limit, counted after decompression. Whatever came before a fault is kept. */
export async function readBody(stream: AsyncIterable<Uint8Array> | null): Promise<Body> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of stream ?? []) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_BODY_BYTES) {
        return { bytes: Buffer.concat(chunks, MAX_BODY_BYTES), cut: `It is larger than ${MAX_BODY_MIB} MiB.` };
      }
    }
  } catch (error) {
    if (size === 0) throw error;
    return { bytes: Buffer.concat(chunks), cut: reasonOf(error) };
  }
  return { bytes: Buffer.concat(chunks) };
}

/** `fetch` says only "fetch failed", and keeps what happened in `cause`. */
export function reasonOf(error: unknown): string {
  if (error instanceof AggregateError) return reasonOf(error.errors[0]);
  return (error instanceof Error && error.cause ? reasonOf(error.cause) : '') || messageOf(error);
}
