import { literal } from '../src/base/text/markdown.js';
import { agentNamed } from '../src/core/bindings/routing.js';
import { defineCommand } from '../src/core/commands/command.js';
import { filterAsync } from '../src/core/commands/command-context.js';
import { link, titleOf } from '../src/core/delivery/markup.js';
import { spawnableAgents } from '../src/core/subagents/spawn-options.js';
import { statusWords, subAgentOf } from '../src/core/subagents/standing.js';
import { iconOf } from '../src/core/subagents/wording.js';
import type { Session } from '../src/infra/store/records.js';

const RECENT = 60;

export const agents = defineCommand({
  name: 'agents',
  description: 'Active runs with their threads, and the agents that can be spawned',
  options: {},
  answer: 'private',
  forModerators: true,
  async run(_, context) {
    const { core, agentId, person } = context;
    const live = await filterAsync(await context.sessionsOf(await context.liveRuns()), (session) =>
      context.mayName(session),
    );
    const bound = (await context.listed(RECENT)).filter(
      ({ thread, key }) => thread && !live.some((other) => other.key === key),
    );
    const rowOf = async (session: Session): Promise<string> => {
      const subAgent = await subAgentOf(core.store, session);
      if (!subAgent) return titleOf(session.child);
      return `${iconOf(subAgent)} ${titleOf(session.child)} · ${statusWords(subAgent)} · ${session.thread ? `thread:${link(session.thread.id)}` : 'unbound'}`;
    };
    const spawnable = spawnableAgents(core, agentNamed(core.config, agentId), person, false).map((agent) => {
      const model = agent.runtime ? 'ACP' : (agent.subagents.model ?? agent.model)[0];
      return `- \`${agent.id}\` · ${literal(model ?? 'no model')}${agent.description ? ` · ${literal(agent.description)}` : ''}`;
    });
    const active = live.length > 0 ? await Promise.all(live.map(rowOf)) : ['None.'];
    const idle = bound.length > 0 ? ['**Idle, with a thread**', ...(await Promise.all(bound.map(rowOf)))] : [];
    return { text: '', lines: ['**Active runs**', ...active, ...idle, '**Agents**', ...spawnable] };
  },
});
