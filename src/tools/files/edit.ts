import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { defineTool, type Tool } from '../../core/turns/tool.js';

import { asDiff } from './as-diff.js';

const MAX_BYTES = 4 * 1024 * 1024;

const schema = z.object({
  path: z.string().describe('In the workspace'),
  oldText: z.string().describe('Exactly as in the file, and enough of it to occur once'),
  newText: z.string().describe('What replaces it'),
  all: z.boolean().optional().describe('Replace every occurrence'),
});

export function editTool(): Tool {
  return defineTool({
    name: 'edit',
    description: 'Replace text in a file. Read the file first.',
    schema,
    group: 'fs',
    effect: 'change',
    describe: ({ path, oldText, newText, all }) =>
      asDiff(`edit ${JSON.stringify(path)}${all ? ', wherever this occurs' : ''}`, oldText, newText),
    async run(args, { workspace }) {
      let count = 0;
      await workspace.update(args.path, MAX_BYTES, (bytes) => {
        if (!isUtf8(bytes)) throw new Refusal(`"${args.path}" is not UTF-8 text. Change it with a command instead.`);
        const edited = replaceText(bytes.toString(), args);
        count = edited.count;
        return edited.text;
      });
      return `Replaced ${count} ${count === 1 ? 'place' : 'places'} in ${args.path}.`;
    },
  });
}

/** Models write LF whatever the file has, so line ends match either way, and new ones follow the file. */
function replaceText(text: string, args: z.infer<typeof schema>): { text: string; count: number } {
  if (args.oldText === '') throw new Refusal('oldText is empty. Give the text to replace, or use write.');
  const usual = /\r?\n/.exec(text)?.[0] ?? '\n';
  const withEnds = (part: string, lineEnd: string): string => part.replace(/\r?\n/g, lineEnd);
  const [oldText, lineEnd] = [
    [withEnds(args.oldText, usual), usual] as const,
    [withEnds(args.oldText, '\n'), '\n'] as const,
    [withEnds(args.oldText, '\r\n'), '\r\n'] as const,
  ].find(([candidate]) => text.includes(candidate)) ?? [args.oldText, usual];
  const parts = text.split(oldText);
  const count = parts.length - 1;
  if (count === 0) {
    throw new Refusal(`oldText is not in "${args.path}". Read the file, and copy the text with its exact spacing.`);
  }
  if (count > 1 && !args.all) {
    throw new Refusal(`oldText occurs ${count} times in "${args.path}". Add the lines around it, or set all.`);
  }
  if (text.length + count * (args.newText.length - oldText.length) > 2 * MAX_BYTES) {
    throw new Refusal(`That would make "${args.path}" larger than ${2 * MAX_BYTES} bytes. Replace less.`);
  }
  return { text: parts.join(withEnds(args.newText, lineEnd)), count };
}
