import { z } from 'zod';
import { defineTool, type Tool } from '../agent/tool.js';
import type { Config } from '../config/config.js';
import type { Outbox } from '../delivery/outbox.js';
import { spoolFile } from '../delivery/spool.js';
import { titleOf } from '../text/chat.js';

export function attachTool({ outbox, config }: { outbox: Outbox; config: Config }): Tool {
  return defineTool({
    name: 'attach',
    description: 'Post a workspace file in the chat.',
    schema: z.object({ path: z.string() }),
    effect: 'change',
    async run({ path }, context) {
      const file = await spoolFile(config.stateDir, context.workspace, path);
      await context.commit((session, { audience, place, requester }) => {
        const text = audience ? '' : `📎 From ${titleOf(session.child)}`;
        return outbox.say(
          audience ?? place,
          { text, files: [file] },
          { sessionKey: session.key, personId: requester.id },
        );
      });
      return `Posted ${file.name}.`;
    },
  });
}
