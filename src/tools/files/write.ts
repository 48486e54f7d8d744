import { z } from 'zod';
import { defineTool, type Tool } from '../../core/turns/tool.js';

export function writeTool(): Tool {
  return defineTool({
    name: 'write',
    description: 'Create or replace a workspace file.',
    schema: z.object({ path: z.string(), content: z.string() }),
    effect: 'change',
    async run({ path, content }, { workspace }) {
      await workspace.write(path, content);
      return `Wrote ${Buffer.byteLength(content)} bytes to ${path}.`;
    },
  });
}
