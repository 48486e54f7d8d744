import { z } from 'zod';
import { titleOf } from '../core/delivery/markup.js';
import type { Outbox } from '../core/delivery/outbox.js';
import { spoolFile } from '../core/delivery/spool.js';
import { defineTool, type Tool } from '../core/turns/tool.js';
import type { Config } from '../infra/config/config.js';

export function attachTool({ outbox, config }: { outbox: Outbox; config: Config }): Tool {
  return defineTool({
    name: 'attach',
    description: "Post a file in the chat. People can't see your workspace.",
    schema: z.object({ path: z.string().describe('In the workspace') }),
    effect: 'change',
    safety: 'harmless',
    async run({ path }, context) {
      const file = await spoolFile(config.stateDir, context.workspace, path);
      await context.commit((tx, session, { audience, place, requester }) => {
        const text = audience ? '' : `📎 From ${titleOf(session.child)}`;
        return outbox.say(
          tx,
          audience ?? place,
          { text, files: [file] },
          { sessionKey: session.key, personId: requester.id },
        );
      });
      return `Posted ${file.name}.`;
    },
  });
}
