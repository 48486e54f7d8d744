import { Refusal } from '../src/base/errors.js';
import { literal } from '../src/base/text/markdown.js';
import { defineCommand } from '../src/core/commands/command.js';

const NAMED = 12;

function listOf(names: string[], limit = NAMED): string {
  const shown = names.slice(0, limit).map((name) => `\`${name}\``);
  return shown.join(', ') + (names.length > limit ? ' and more' : '');
}

export const reload = defineCommand({
  name: 'reload',
  description: 'Read the config and .env again, while all work goes on',
  options: {},
  answer: 'private',
  rank: 'operator',
  async run(_, { core, person }) {
    const outcome = await core.reloader.reload(person.id).catch((error: unknown) => {
      throw error instanceof Refusal ? new Refusal(`⚠️ Nothing was changed.\n${literal(error.message)}`) : error;
    });
    const { processes, changed, needRestart, overridden } = outcome;
    const lines = [
      `🔄 Reloaded${processes > 1 ? ` in ${processes} processes` : ''}.`,
      changed.length > 0 && `**Now in force:** ${listOf(changed)}`,
      needRestart.length > 0 && `**Needs a restart,** and is as it was until then: ${listOf(needRestart, Infinity)}`,
      changed.length + needRestart.length === 0 && 'No key or variable has changed.',
      overridden.length > 0 &&
        `**Ignored in .env,** since the environment sets it too: ${listOf(overridden)}. Change it there, and restart.`,
    ];
    // Not in pages, since turning one would reload again.
    return lines.filter(Boolean).join('\n');
  },
});
