import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import type { Shell } from './shell.js';

/** The message and the paths come as arguments, so the shell never reads them. */
const COMMIT = `
git rev-parse --git-dir >/dev/null || { echo 'The workspace needs a .git folder of its own. Run git init first.'; exit 1; }
export GIT_LITERAL_PATHSPECS=1
git add --all -- "\${@:2}" && git commit --message="$1" -- "\${@:2}"`;

export function gitCommitTool(shell: Shell): Tool {
  return defineTool({
    name: 'git_commit',
    description: "Stage and commit in the workspace's repository. It does not push.",
    schema: z.object({
      message: z.string().describe('A short subject, then why'),
      paths: z.array(z.string()).optional().describe('Default: all changes'),
    }),
    group: 'runtime',
    usesWorkbench: true,
    effect: 'change',
    needs: (_args, context) => shell.needs(context),
    async run({ message, paths = [] }, context) {
      if (message.trim() === '') throw new Refusal('The message is empty. Say what the commit changes.');
      return shell.run({ source: COMMIT, args: [message, ...paths] }, context);
    },
  });
}
