// Pages through text by lines, without holding more of it than a page.
import { Refusal } from '../errors.js';

const SCAN_BYTES = 256 * 1024 * 1024;
const NEWLINE = 0x0a;

/** Gives up to `length` bytes of UTF-8 from a position. */
export type ByteSource = (position: number, length: number) => Promise<Buffer>;

export interface LineRange {
  offset?: number;
  limit?: number;
  column?: number;
}

export const sourceOf =
  (bytes: Buffer): ByteSource =>
  async (position, length) =>
    bytes.subarray(position, position + length);

/** Unlike `Buffer.toString`, it drops a byte order mark. */
const utf8 = new TextDecoder();

/** Whole lines that fit in `maxBytes`. A longer line comes in pieces, with `column` counting its bytes from 0. */
export async function readLines(
  source: ByteSource,
  { offset = 1, limit = Number.POSITIVE_INFINITY, column = 0 }: LineRange,
  maxBytes: number,
  signal?: AbortSignal,
): Promise<string> {
  const first = Math.max(1, Math.floor(offset));
  const bytes = await source((await findLine(source, first, signal)) + Math.floor(column), maxBytes + 1);
  if (bytes.length === 0) throw new Refusal(`The file ends before line ${first}, column ${column}. Start earlier.`);
  let end = 0;
  let lines = 0;
  for (let next; lines < limit && (next = bytes.indexOf(NEWLINE, end)) >= 0 && next < maxBytes; lines++) end = next + 1;
  if (bytes.length <= maxBytes && (lines < limit || end === bytes.length)) return utf8.decode(bytes);
  if (lines > 0) {
    return `${utf8.decode(bytes.subarray(0, end))}[Lines ${first}-${first + lines - 1}. Go on with offset ${first + lines}.]`;
  }
  // Step back to the first byte of a character.
  for (end = maxBytes; end > maxBytes - 3 && bytes.readUInt8(end) >> 6 === 0b10; ) end--;
  return `${utf8.decode(bytes.subarray(0, end))}\n[Line ${first} is cut. Go on with offset ${first}, column ${column + end}.]`;
}

/** The position of a line's first byte. */
async function findLine(source: ByteSource, wanted: number, signal?: AbortSignal): Promise<number> {
  let line = 1;
  for (let position = 0; position < SCAN_BYTES; ) {
    if (line === wanted) return position;
    signal?.throwIfAborted();
    const chunk = await source(position, 256 * 1024);
    if (chunk.length === 0) throw new Refusal(`The file ends at line ${line}. Give a smaller offset.`);
    for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, at + 1)) {
      if (++line === wanted) return position + at + 1;
    }
    position += chunk.length;
  }
  throw new Refusal(`Line ${wanted} is more than ${SCAN_BYTES} bytes into the file. Use grep or a command.`);
}
