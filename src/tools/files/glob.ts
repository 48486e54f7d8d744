import { z } from 'zod';
import { defineTool, type Tool } from '../../core/turns/tool.js';

export function globTool(maxChars: number): Tool {
  return defineTool({
    name: 'glob',
    description: 'List workspace files.',
    schema: z.object({
      pattern: z.string().describe('Such as src/**/*.ts. With no slash it matches names in any folder'),
    }),
    group: 'fs',
    effect: 'read',
    safety: 'read-only',
    async run({ pattern }, context) {
      const { search } = await import('./search.js');
      return search({ path: '.', glob: pattern }, context, maxChars);
    },
  });
}
