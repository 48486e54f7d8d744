import { z } from 'zod';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import type { Environment } from '../../infra/workspace/processes.js';

export function grepTool(maxChars: number, env: Environment): Tool {
  return defineTool({
    name: 'grep',
    description: 'Find lines in workspace files.',
    schema: z.object({
      pattern: z.string().describe('A regular expression'),
      path: z.string().optional().describe('A file or folder. Default: all'),
      glob: z.string().optional().describe('Only files such as *.ts'),
      ignoreCase: z.boolean().optional().describe('Default false'),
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
