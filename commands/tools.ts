import { literal } from '../src/base/text/markdown.js';
import { defineCommand } from '../src/core/commands/command.js';
import { topLevelKey } from '../src/core/sessions/create.js';

export const tools = defineCommand({
  name: 'tools',
  description: 'What I can and cannot do for you here, and why',
  options: {},
  answer: 'private',
  async run(_, context) {
    const session = (await context.session()) ?? {
      agentId: context.agentId,
      key: topLevelKey(context.agentId, context.place),
    };
    const byRule = new Map<string | undefined, string[]>([[undefined, []]]);
    for (const { name, rule } of await context.core.toolbox.review(session, context.person, context.place)) {
      byRule.set(rule, [...(byRule.get(rule) ?? []), `\`${name}\``]);
    }
    const lines = [...byRule].flatMap(([rule, names]) => {
      const title = rule ? `🚫 ${literal(rule)}:` : '✅ **Available:**';
      const rows = Array.from({ length: Math.ceil(names.length / 24) }, (_, i) =>
        names.slice(i * 24, i * 24 + 24).join(' '),
      );
      return (rows.length > 0 ? rows : ['none']).map((row) => `${title} ${row}`);
    });
    return { text: '', lines };
  },
});
