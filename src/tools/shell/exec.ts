import { z } from 'zod';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import { MAX_TIMEOUT_SECONDS, type Shell } from './shell.js';

export function execTool(shell: Shell): Tool {
  return defineTool({
    name: 'exec',
    description: 'Run bash in the workspace. Offline unless network is set, which may need approval.',
    schema: z.object({
      command: z.string(),
      timeoutSeconds: z.number().min(0).optional(),
      background: z.boolean().optional(),
      network: z.boolean().optional(),
    }),
    group: 'runtime',
    effect: 'change',
    needs: ({ network }, context) => shell.needs(context, network),
    async run({ command, timeoutSeconds, background, network }, context) {
      const script = { source: command, network };
      const seconds = timeoutSeconds ? Math.min(timeoutSeconds, MAX_TIMEOUT_SECONDS) : undefined;
      if (!background) return shell.run(script, context, seconds);
      const id = await shell.runInBackground(script, context, seconds);
      return `Started process ${id}. Get its output, or kill it, with the process tool.`;
    },
  });
}
