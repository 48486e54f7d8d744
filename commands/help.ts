import { Refusal } from '../src/base/errors.js';
import { literal } from '../src/base/text/markdown.js';
import { oneLine } from '../src/base/text/shorten.js';
import { among, type Command, defineCommand, name, type Reply } from '../src/core/commands/command.js';
import { type CommandContext, filterAsync } from '../src/core/commands/command-context.js';
import { gateFor } from '../src/core/commands/gate.js';
import { correctionFor } from '../src/core/commands/mistyped.js';
import { usageOf } from '../src/core/commands/typed.js';

/** Commands by heading. */
type Table = Record<string, Command[]>;

const exampleOf = ({ name: words, example }: Command): string => `\`/${words}${example ? ` ${example}` : ''}\``;

async function usable(table: Table, context: CommandContext): Promise<Command[]> {
  const objectionTo = await gateFor(context.core, context.caller);
  const offered = Object.values(table)
    .flat()
    .filter((command) => !command.hidden && (command.isOffered?.(context) ?? true));
  return filterAsync(offered, async (command) => !(await objectionTo(command)));
}

async function introduction({ core, person, place, bound }: CommandContext): Promise<string> {
  const standing = await core.access.standing(core.store, person, place);
  if (standing.kind !== 'member') return `${standing.reason} You can still use these:`;
  if (bound) return 'Whatever you write here goes to the sub-agent of this thread.';
  const how = place.guildId ? 'Mention me' : 'Write to me';
  return (
    `${how}, and I answer: "sum up this week in #general", "remember that we ship on Fridays", or a question with a PDF.\n` +
    'Long jobs go to a **sub-agent**, which works in the background and has a number, like #1.'
  );
}

async function overview(table: Table, context: CommandContext): Promise<Reply> {
  const shown = await usable(table, context);
  // A section is one piece, so that no page ends in the middle of it.
  const sections = Object.entries(table).flatMap(([heading, commands]) => {
    const lines = commands
      .filter((command) => shown.includes(command))
      .map((command) => `${exampleOf(command)} · ${command.description}`);
    return lines.length > 0 ? [`### ${heading}`, ...lines].join('\n') : [];
  });
  const more = 'For all about one command, try `/help spawn`.';
  return { text: '', lines: [`${await introduction(context)}\n-# ${more}`, ...sections] };
}

function details(command: Command): string {
  const options = Object.entries(command.options).map(([key, { description, choices }]) => {
    return `- **${key}**: ${description}${choices ? ` (${choices.join(', ')})` : ''}`;
  });
  const example = command.example ? [`For example: ${exampleOf(command)}`] : [];
  return [`### /${command.name}`, `${command.description}.`, usageOf(command), ...options, ...example].join('\n');
}

export function helpFor(table: Table): Command {
  const help: Command = defineCommand({
    name: 'help',
    description: 'What you can do here, or all about one command',
    options: {
      command: name('The command to explain', async (typed, context) =>
        among(
          (await usable(table, context)).map((command) => command.name),
          typed,
        ),
      ),
    },
    example: 'spawn',
    answer: 'private',
    forModerators: true,
    forManagers: true,
    async run({ command: asked }, context) {
      if (!asked) return overview(table, context);
      const meant = correctionFor([help, ...Object.values(table).flat()], `/${asked.replace(/^\//, '')}`)?.meant ?? [];
      if (meant.length > 0) return { text: '', lines: meant.map(details) };
      throw new Refusal(`I have no command "${literal(oneLine(asked, 40))}". \`/help\` lists them.`);
    },
  });
  return help;
}
