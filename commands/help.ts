import { Refusal } from '../src/base/errors.js';
import { literal } from '../src/base/text/markdown.js';
import { oneLine } from '../src/base/text/shorten.js';
import { among, type Command, defineCommand, name, type Rank, type Reply } from '../src/core/commands/command.js';
import { type CommandContext, filterAsync } from '../src/core/commands/command-context.js';
import { gateFor } from '../src/core/commands/gate.js';
import { correctionFor } from '../src/core/commands/mistyped.js';
import { usageOf } from '../src/core/commands/typed.js';

const SECTIONS: [Rank | undefined, string][] = [
  [undefined, 'What you can do here'],
  ['moderator', 'As a moderator'],
  ['manager', 'With Manage Server'],
  ['operator', 'As an operator'],
];

const exampleOf = ({ name: words, example }: Command): string => `\`/${words}${example ? ` ${example}` : ''}\``;

async function usable(table: Command[], { core, caller }: CommandContext): Promise<Command[]> {
  const objectionTo = await gateFor(core, caller);
  return filterAsync(table, async (command) => !command.hidden && !(await objectionTo(command)));
}

async function introduction({ core, person, place, bound }: CommandContext): Promise<string> {
  const agent = core.config.agentsById.get(bound?.agentId ?? '');
  const refusal = await core.access.refusal(core.store, person, place, agent);
  if (refusal) return `${refusal} You can still moderate.`;
  if (bound) return 'Whatever you write here goes to the sub-agent of this thread.';
  const how = place.guildId ? 'Mention me' : 'Write to me';
  return `${how}, and I answer. Long jobs go to a **sub-agent**, which works in the background and has a number, like #1.`;
}

async function overview(commands: Command[], context: CommandContext): Promise<Reply> {
  const sections = SECTIONS.flatMap(([rank, title]) => {
    const lines = commands
      .filter((command) => command.rank === rank)
      .map((command) => `${exampleOf(command)} · ${command.description}`);
    // A heading stays on the page of its first line.
    return lines.map((line, i) => (i === 0 ? `### ${title}\n${line}` : line));
  });
  return { text: '', lines: [await introduction(context), ...sections] };
}

function details(command: Command): string {
  const options = Object.entries(command.options).map(([key, { description, choices }]) => {
    return `- **${key}**: ${description}${choices ? ` (${choices.join(', ')})` : ''}`;
  });
  const example = command.example ? [`For example: ${exampleOf(command)}`] : [];
  return [`### /${command.name}`, `${command.description}.`, usageOf(command), ...options, ...example].join('\n');
}

/** Lists the commands of this table, and itself. */
export function helpFor(others: Command[]): Command {
  const help: Command = defineCommand({
    name: 'help',
    description: 'What you can do here, or all about one command',
    options: {
      command: name('The command to explain', async (typed, context) =>
        among(
          (await usable([help, ...others], context)).map((command) => command.name),
          typed,
        ),
      ),
    },
    example: 'spawn',
    answer: 'private',
    forModerators: true,
    forManagers: true,
    async run({ command: asked }, context) {
      const table = [help, ...others];
      if (!asked) return overview(await usable(table, context), context);
      const meant = correctionFor(table, `/${asked.replace(/^\//, '')}`)?.meant ?? [];
      if (meant.length > 0) return { text: '', lines: meant.map(details) };
      throw new Refusal(`I have no command "${literal(oneLine(asked, 40))}". \`/help\` lists them.`);
    },
  });
  return help;
}
