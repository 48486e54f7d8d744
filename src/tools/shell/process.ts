import { z } from 'zod';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import { DEFAULT_TIMEOUT_SECONDS, type Shell } from './shell.js';

export function processTool(shell: Shell): Tool {
  return defineTool({
    name: 'process',
    description: 'Get new output of a background exec, or kill it.',
    schema: z.object({
      id: z.string().describe('As exec gave it'),
      action: z.enum(['output', 'kill']).describe('Both return the new output'),
      waitSeconds: z
        .number()
        .optional()
        .describe(`Wait for its end, up to ${DEFAULT_TIMEOUT_SECONDS}. Do not poll without it`),
    }),
    group: 'runtime',
    usesWorkbench: true,
    effect: 'change',
    async run({ id, action, waitSeconds = 0 }, context) {
      const command = shell.find(id, context);
      if (action === 'kill') await command.stop('you killed it');
      else await command.wait(context.signal, Math.max(0, Math.min(waitSeconds, DEFAULT_TIMEOUT_SECONDS)));
      // The call itself worked, however the command ended.
      return command.report().text;
    },
  });
}
