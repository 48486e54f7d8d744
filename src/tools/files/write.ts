import { z } from 'zod';
import { defineTool, type Tool } from '../../core/turns/tool.js';

import { asDiff } from './as-diff.js';

export function writeTool(): Tool {
  return defineTool({
    name: 'write',
    description: 'Create or replace a file, making its folders. To change part of one, use edit.',
    schema: z.object({ path: z.string().describe('In the workspace'), content: z.string().describe('The whole text') }),
    group: 'fs',
    effect: 'change',
    describe: ({ path, content }) =>
      asDiff(`write ${JSON.stringify(path)}, in place of whatever it holds`, '', content),
    async run({ path, content }, { workspace }) {
      await workspace.write(path, content);
      return `Wrote ${Buffer.byteLength(content)} bytes to ${path}.`;
    },
  });
}
