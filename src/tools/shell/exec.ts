import { z } from 'zod';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import { DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS, type Shell } from './shell.js';

export function execTool(shell: Shell): Tool {
  return defineTool({
    name: 'exec',
    description:
      "Run bash in the workspace, in a new shell with no input. A sub-agent's background commands, home and /tmp " +
      'last between messages, until it is stopped, unbound or idle for 30 minutes.',
    schema: z.object({
      command: z.string().describe('Its output and exit code come back'),
      timeoutSeconds: z
        .number()
        .min(0)
        .optional()
        .describe(`It is killed after this long. Default ${DEFAULT_TIMEOUT_SECONDS}, or a day in the background`),
      background: z.boolean().optional().describe('Return at once, with an id for process'),
      network: z.boolean().optional().describe('Needed to reach the internet. It may take an approval'),
    }),
    group: 'runtime',
    usesWorkbench: true,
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
