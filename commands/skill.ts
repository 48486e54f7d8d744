import { Refusal } from '../src/base/errors.js';
import { literal } from '../src/base/text/markdown.js';
import { oneLine } from '../src/base/text/shorten.js';
import { agentNamed } from '../src/core/bindings/routing.js';
import { defineCommand, name, required, text } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { handOver } from '../src/core/intake/hand-over.js';
import type { SkillUser } from '../src/core/skills/skills.js';

const QUOTED_CHARS = 300;

/** The agent that a message here would go to, if it serves the caller. */
async function userOf(context: CommandContext): Promise<SkillUser> {
  const { core, bound, person, place } = context;
  const agent = agentNamed(core.config, bound?.agentId ?? context.agentId);
  await context.requireView();
  await core.access.require(core.store, person, place, agent);
  return { agent, session: bound };
}

export const skill = defineCommand({
  name: 'skill',
  description: 'Start one of my skills',
  options: {
    name: required(
      name('The skill', async (typed, context) =>
        (await context.core.skills.of(await userOf(context)))
          .filter((one) => one.name.includes(typed.toLowerCase()))
          .map((one) => ({ name: oneLine(`${one.name} · ${one.description}`, 100), value: one.name })),
      ),
    ),
    task: text('What to do with it'),
  },
  answer: 'public',
  async run({ name: wanted, task }, context) {
    const { core, person, place, bound } = context;
    const { store, skills, toolbox, clock } = core;
    const user = await userOf(context);
    const found = await skills.named(user, wanted).catch((error: unknown) => {
      throw error instanceof Refusal ? new Refusal(literal(error.message)) : error;
    });
    const request = `Use the skill ${found.name}, which is loaded below${task ? `, for this: ${task}` : '.'}`;
    const words = `${request}\n\n${await skills.instructions(found, user.agent)}`;
    await store.transaction({ tree: context.tree }, async (tx) => {
      const session = bound ? await tx.sessions.get(bound.key) : await context.topLevel(tx);
      if (!session) throw new Refusal('The session of this thread no longer exists. Mention me to start afresh.');
      const rule = await toolbox.ruleAgainst(session, person, place, 'skill', tx);
      if (rule) throw new Refusal(`Your turns here have no skills, because of ${rule}. See \`/tools\`.`);
      const at = clock.now();

      await handOver(tx, core, session, { person, place, at, text: words, label: task ?? found.name });
    });
    return `🧩 Started the skill **${literal(found.name)}**${task ? `: ${literal(oneLine(task, QUOTED_CHARS))}` : '.'}`;
  },
});
