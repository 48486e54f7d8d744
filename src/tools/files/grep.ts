import { z } from 'zod';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import type { Environment } from '../../infra/workspace/processes.js';

export function grepTool(maxChars: number, env: Environment): Tool {
  return defineTool({
    name: 'grep',
    description: 'Search workspace files by regular expression.',
    schema: z.object({
      pattern: z.string(),
      path: z.string().optional(),
      glob: z.string().optional(),
      ignoreCase: z.boolean().optional(),
    }),
    group: 'fs',
    effect: 'read',
    safety: 'read-only',
    async run({ path = '.', ...query }, context) {
      const { search } = await import('./search.js');
      return search({ path, ...query }, context, maxChars, env);
    },
  });
}
