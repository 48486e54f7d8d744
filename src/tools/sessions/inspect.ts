import { z } from 'zod';
import { agentNamed } from '../../core/bindings/routing.js';
import type { Access } from '../../core/policy/access.js';
import type { Budgets } from '../../core/policy/budgets.js';
import { modesInForce } from '../../core/policy/modes.js';
import { modelsOf } from '../../core/sessions/model-choice.js';
import { spawnableAgents, usualModels } from '../../core/subagents/spawn-options.js';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import type { Config } from '../../infra/config/config.js';
import type { Store } from '../../infra/store/store.js';
import { factsOf, listedBelow, ownTarget } from './tree.js';

export function agentsListTool(parts: { config: Config; access: Access }): Tool {
  return defineTool({
    name: 'agents_list',
    description: 'The agents that you can spawn, with their models.',
    schema: z.object({}),
    group: 'sessions',
    effect: 'read',
    safety: 'harmless',
    async run(_, { agent: caller, session, turn }) {
      const agents = spawnableAgents(parts, caller, turn.requester, true).map((agent) => {
        const models = usualModels(agent, session);
        const { id, description, runtime } = agent;
        return { id, description, model: runtime ? undefined : models[0], runtime: runtime?.type ?? 'subagent' };
      });
      return JSON.stringify({ agents, requireAgentId: caller.subagents.requireAgentId ?? false });
    },
  });
}

export function sessionsListTool({ store }: { store: Store }): Tool {
  return defineTool({
    name: 'sessions_list',
    description: 'Your sub-agents and theirs, with status and spend.',
    schema: z.object({}),
    group: 'sessions',
    effect: 'read',
    safety: 'harmless',
    async run(_, { session }) {
      const below = await listedBelow(store, session);
      return JSON.stringify(await Promise.all(below.map((child) => factsOf(store, child))));
    },
  });
}

export function statusTool({ store, budgets, config }: { store: Store; budgets: Budgets; config: Config }): Tool {
  return defineTool({
    name: 'session_status',
    description: "The model, the modes and today's spend.",
    schema: z.object({ target: z.string().optional().describe("A sub-agent's #number. Default: yourself") }),
    group: 'sessions',
    effect: 'read',
    safety: 'harmless',
    async run({ target }, { session: own, turn }) {
      const session = target && target !== own.key ? await ownTarget(store, own, target) : own;
      const agent = agentNamed(config, session.agentId);
      return JSON.stringify({
        ...(await factsOf(store, session)),
        model: modelsOf(session, agent)[0],
        modes: await modesInForce(store, { config }, session, session === own ? turn.place : session.origin),
        today: await budgets.dailyMeters(store, turn.requester, turn.place),
      });
    },
  });
}
