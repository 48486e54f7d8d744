import { createHash } from 'node:crypto';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';

import { imageTypeOf, MAX_IMAGE_BYTES } from '../../base/text/image.js';
import type { ToolOutput } from '../../core/turns/tool.js';
import type { Image } from '../../infra/models/types.js';

const NAME_CHARS = 64;
const HASH_CHARS = 8;
const MAX_IMAGES = 4;
/** What every model API takes. */
const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/webp'];

/**
 * `mcp__<server>__<tool>`. A name that a model API would refuse, or that another server's tool could have too, is
 * mended and ends in a hash. It never depends on which other tools exist.
 */
export function toolName(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  const mended = name.replace(/[^\w-]/g, '_');
  if (mended === name && name.length <= NAME_CHARS && !`${server}_`.includes('__')) return name;
  const hash = createHash('sha256').update(`${server}/${tool}`).digest('hex').slice(0, HASH_CHARS);
  return `${mended.slice(0, NAME_CHARS - HASH_CHARS - 1)}_${hash}`;
}

export function toOutput({ content, structuredContent, isError }: CallToolResult): ToolOutput {
  const images: Image[] = [];
  const lines = content.map((block) => {
    if (block.type !== 'image' || images.length === MAX_IMAGES) return describe(block);
    const data = Buffer.from(block.data, 'base64');
    const mediaType = imageTypeOf(data) ?? '';
    if (!IMAGE_TYPES.includes(mediaType) || data.length > MAX_IMAGE_BYTES) return describe(block);
    images.push({ mediaType, data });
    return `[Image ${images.length}]`;
  });
  // A server is meant to repeat its structured result as text, and not all do.
  if (structuredContent !== undefined && !content.some(({ type }) => type === 'text')) {
    lines.push(JSON.stringify(structuredContent));
  }
  return { text: lines.join('\n') || '[No output]', isError: isError === true, images };
}

function describe(block: ContentBlock): string {
  switch (block.type) {
    case 'text':
      return block.text;
    case 'image':
      return `[Left out: ${block.mimeType}. Up to ${MAX_IMAGES} PNG, JPEG or WebP images under 3.7 MB are shown.]`;
    case 'audio':
      return `[Left out: ${block.mimeType}]`;
    case 'resource_link':
      return `[Resource ${block.name}: ${block.uri}]`;
    case 'resource':
      return 'text' in block.resource
        ? `[Resource ${block.resource.uri}]\n${block.resource.text}`
        : `[Left out: the binary resource ${block.resource.uri}]`;
  }
}
