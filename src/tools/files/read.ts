import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { imageTypeOf, MAX_IMAGE_BYTES } from '../../base/text/image.js';
import { defineTool, type Tool } from '../../core/turns/tool.js';

const SCAN_BYTES = 256 * 1024 * 1024;
const SNIFF_BYTES = 8000;
const NEWLINE = 0x0a;

const schema = z.object({
  path: z.string(),
  offset: z.number().min(0).optional().describe('First line'),
  limit: z.number().min(1).optional(),
  column: z.number().min(0).optional(),
});

export function readTool(maxChars: number): Tool {
  return defineTool({
    name: 'read',
    description: 'Read a workspace file or image.',
    schema,
    effect: 'read',
    async run(args, { workspace, signal }) {
      const file = await workspace.open(args.path);
      try {
        const { size } = await file.stat();
        if (size === 0) return `${args.path} is empty.`;
        const start = await readAt(file, 0, SNIFF_BYTES);
        const mediaType = imageTypeOf(start);
        if (mediaType) {
          const data = await workspace.read(args.path, MAX_IMAGE_BYTES);
          return { text: `${args.path} (${mediaType}, ${size} bytes)`, images: [{ mediaType, data }] };
        }
        if (start.includes(0)) return `${args.path} is a binary file of ${size} bytes, and can't be shown as text.`;
        return await readPage(file, args, maxChars, signal);
      } finally {
        await file.close();
      }
    },
  });
}

export async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

/** Whole lines that fit in `maxBytes`. A longer line comes in pieces, with `column` counting its bytes from 0. */
async function readPage(
  file: FileHandle,
  { offset = 1, limit = Number.POSITIVE_INFINITY, column = 0 }: z.infer<typeof schema>,
  maxBytes: number,
  signal: AbortSignal,
): Promise<string> {
  const first = Math.max(1, Math.floor(offset));
  const bytes = await readAt(file, (await findLine(file, first, signal)) + Math.floor(column), maxBytes + 1);
  if (bytes.length === 0) throw new Refusal(`The file ends before line ${first}, column ${column}. Start earlier.`);
  let end = 0;
  let lines = 0;
  for (let next; lines < limit && (next = bytes.indexOf(NEWLINE, end)) >= 0 && next < maxBytes; lines++) end = next + 1;
  if (bytes.length <= maxBytes && (lines < limit || end === bytes.length)) return bytes.toString();
  if (lines > 0) {
    return `${bytes.toString('utf8', 0, end)}[Lines ${first}-${first + lines - 1}. Go on with offset ${first + lines}.]`;
  }
  // Step back to the first byte of a character.
  for (end = maxBytes; end > maxBytes - 3 && bytes.readUInt8(end) >> 6 === 0b10; ) end--;
  return `${bytes.toString('utf8', 0, end)}\n[Line ${first} is cut. Go on with offset ${first}, column ${column + end}.]`;
}

/** The position of a line's first byte. */
async function findLine(file: FileHandle, wanted: number, signal: AbortSignal): Promise<number> {
  let line = 1;
  for (let position = 0; position < SCAN_BYTES; ) {
    if (line === wanted) return position;
    signal.throwIfAborted();
    const chunk = await readAt(file, position, 256 * 1024);
    if (chunk.length === 0) throw new Refusal(`The file ends at line ${line}. Give a smaller offset.`);
    for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, at + 1)) {
      if (++line === wanted) return position + at + 1;
    }
    position += chunk.length;
  }
  throw new Refusal(`Line ${wanted} is more than ${SCAN_BYTES} bytes into the file. Use grep or a command.`);
}
