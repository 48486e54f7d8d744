import { isUtf8 } from 'node:buffer';
import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { imageTypeOf } from '../../base/text/image.js';
import { readLines } from '../../base/text/lines.js';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import { MAX_DOCUMENT_BYTES, SNIFF_BYTES } from '../../infra/documents/documents.js';
import { mayBeDocument } from '../../infra/documents/formats.js';
import { DocumentPager } from './document-pager.js';

const schema = z.object({
  path: z.string().describe('In the workspace'),
  offset: z.number().min(0).optional().describe('First line'),
  limit: z.number().min(1).optional().describe('How many lines'),
  column: z.number().min(0).optional().describe('To go on in a line that was cut'),
  page: z.int().min(0).optional().describe('Of a PDF'),
  find: z.string().optional().describe('Words to look for'),
});

export function readTool(maxChars: number, clock: Clock): Tool {
  const documents = new DocumentPager(maxChars, clock);
  return defineTool({
    name: 'read',
    description: 'Read a workspace file: text, image, PDF, Word or Excel. A long one comes in parts.',
    schema,
    group: 'fs',
    effect: 'read',
    safety: 'read-only',
    async run(args, { workspace, signal }) {
      const file = await workspace.open(args.path);
      try {
        const { size } = await file.stat();
        if (size === 0) return `${args.path} is empty.`;
        const start = await readAt(file, 0, SNIFF_BYTES);
        const mediaType = imageTypeOf(start);
        if (mediaType) {
          const data = await workspace.read(args.path, MAX_DOCUMENT_BYTES);
          return { text: `${args.path} (${mediaType}, ${size} bytes)`, images: [{ mediaType, data }] };
        }
        const binary = `${args.path} is a binary file of ${size} bytes, and can't be shown as text.`;
        const isBinary = mayBeDocument(start) || start.includes(0);
        if (size <= MAX_DOCUMENT_BYTES) {
          const bytes = await readAt(file, 0, size);
          if (isBinary || args.find || !isUtf8(bytes)) return (await documents.read(bytes, args, signal)) ?? binary;
        } else if (mayBeDocument(start) || args.find) {
          const fix = isBinary ? 'Use a smaller part of it.' : 'Use grep in place of find.';
          throw new Refusal(`${args.path} has ${size} bytes, and the limit is ${MAX_DOCUMENT_BYTES}. ${fix}`);
        }
        if (isBinary) return binary;
        return await readLines((position, length) => readAt(file, position, length), args, maxChars, signal);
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
