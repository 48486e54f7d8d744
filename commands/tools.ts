import { literal } from '../src/base/text/markdown.js';
import { defineCommand } from '../src/core/commands/command.js';
import { listsTool, type ToolTraits } from '../src/core/policy/tool-names.js';
import type { Stage } from '../src/core/policy/tool-policy.js';

/** What tools are good for. A tool belongs to the first purpose that lists it. */
const PURPOSES: [purpose: string, tools: string[]][] = [
  ['Change files', ['write', 'edit']],
  ['Read and search files', ['group:fs']],
  ['Run commands', ['group:runtime']],
  ['Read the web', ['group:web']],
  ['Use a web browser', ['browser']],
  ["Read this server's channels", ['read_messages']],
  ['Keep notes and a todo list', ['group:memory']],
  ['Follow skills', ['skill']],
  ['Start and guide sub-agents', ['group:sessions']],
  ['Run tasks on a schedule', ['cron']],
  ['Ask you questions and send you files', ['ask_user', 'attach']],
  ['Use connected services', ['group:mcp']],
  ['Other things', ['*']],
];
/** How a sub-agent ends its work, which is nothing that people ask for. */
const INTERNAL = 'submit_result';
const NAMES_PER_LINE = 24;

/** A line for each purpose, with the names that the config knows these tools by. */
function byPurpose(tools: ToolTraits[]): string[] {
  const purposeOf = (tool: ToolTraits): string | undefined => PURPOSES.find(([, list]) => listsTool(list, tool))?.[0];
  return PURPOSES.flatMap(([purpose]) => {
    const names = tools.filter((tool) => purposeOf(tool) === purpose).map(({ name }) => `\`${name}\``);
    const lines: string[] = [];
    while (names.length > 0) lines.push(`- ${purpose}: ${names.splice(0, NAMES_PER_LINE).join(' ')}`);
    return lines;
  });
}

function headingFor(against: Stage | undefined): string {
  if (!against) return '✅ **For you, here, I can:**';
  return `🚫 **${against.why ?? `Turned off in the config (${literal(against.rule)})`}:**`;
}

export const tools = defineCommand({
  name: 'tools',
  description: 'What I can and cannot do for you here, and why',
  options: {},
  answer: 'private',
  async run(_, context) {
    const reviewed = await context.core.toolbox.review(await context.subject(), context.person, context.place);
    const byHeading = new Map<string, ToolTraits[]>([[headingFor(undefined), []]]);
    for (const { tool, against } of reviewed.filter((one) => one.tool.name !== INTERNAL)) {
      byHeading.set(headingFor(against), [...(byHeading.get(headingFor(against)) ?? []), tool]);
    }
    const lines = [...byHeading].flatMap(([heading, found]) => {
      const [first = '- Only talk', ...rest] = byPurpose(found);
      return [`${heading}\n${first}`, ...rest];
    });
    return { text: '', lines };
  },
});
