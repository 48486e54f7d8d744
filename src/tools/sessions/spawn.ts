import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Access } from '../../core/policy/access.js';
import { modesInForce } from '../../core/policy/modes.js';
import { type SpawnOptions, type SpawnRequest, spawnableAgents } from '../../core/subagents/spawn-options.js';
import type { Spawner } from '../../core/subagents/spawner.js';
import type { StoreToolContext } from '../../core/turns/tool.js';
import { defineTool, PARKED, type Tool } from '../../core/turns/tool.js';
import type { Agent, Config } from '../../infra/config/config.js';
import { THINKING_LEVELS } from '../../infra/config/schema.js';

const DELEGATE_STEPS = { explore: 15, plan: 40 };

/** More than this many are left to `agents_list`. */
const NAMED_AGENTS = 10;

const options = z.object({
  task: z.string().describe('Must stand alone: the goal, the facts, links and paths it needs, and what to report'),
  label: z.string().optional().describe('A few words, for its card'),
  agentId: z.string().optional().describe('Default: your own agent'),
  model: z.string().optional().describe('provider/id, only if a person names one'),
  thinking: z.enum(THINKING_LEVELS).optional().describe('How hard it reasons'),
  runTimeoutSeconds: z.number().min(0).max(1e8).optional().describe('Stops it after this long'),
  thread: z.boolean().optional().describe('Give it a Discord thread, where it answers and people can follow up'),
  mode: z.enum(['run', 'session']).optional().describe('With a thread: run leaves it after one result'),
  context: z
    .enum(['isolated', 'fork'])
    .optional()
    .describe('fork, the default with a thread, shows it this conversation'),
  cleanup: z.enum(['keep', 'delete']).optional().describe('delete archives it as soon as it has reported'),
  sandbox: z.enum(['inherit', 'require']).optional().describe('require refuses to run outside the sandbox'),
  deliver: z
    .enum(['relay', 'direct', 'parent'])
    .optional()
    .describe(
      'relay (default): you pass its result on. direct (default with a thread): posted as is. parent: for you only',
    ),
  tools: z.array(z.string()).optional().describe('Limit it to these tools'),
  maxTokens: z.int().min(1).optional().describe('Cap on all that it spends'),
});

const withHarness = options.extend({
  runtime: z.enum(['subagent', 'acp']).optional().describe('acp: an external coding agent'),
  resumeSessionId: z.string().optional().describe('For acp: the id of an earlier session to go on with'),
  streamTo: z.enum(['parent']).optional().describe('For acp: post its progress here'),
});

const describeAgent = ({ id, description, runtime }: Agent): string =>
  `- ${id}${runtime ? ' (external coding agent)' : ''}${description ? `: ${oneLine(description, 160)}` : ''}`;

function spawnGuidance(config: Config, caller: Agent, agents: Agent[]): string {
  const { maxChildrenPerAgent } = config.agents.defaults.subagents;
  const advice =
    'Use sessions_spawn for work that takes minutes, or that splits into independent parts. Do what takes a few ' +
    `calls yourself. Up to ${maxChildrenPerAgent} sub-agents can work for one person at once. Each result comes to ` +
    'you by itself as an [announce], so never poll. For one answer from several, call sessions_yield with until "all" along with the spawns.';
  const { requireAgentId } = caller.subagents;
  if (!requireAgentId && agents.every(({ id }) => id === caller.id)) return `${advice} They run as your own agent.`;
  return [
    `${advice} agentId ${requireAgentId ? 'must' : 'can'} name one of these (you are ${caller.id}):`,
    ...agents.slice(0, NAMED_AGENTS).map(describeAgent),
    ...(agents.length > NAMED_AGENTS ? ['agents_list has the rest.'] : []),
  ].join('\n');
}

function asker({
  session,
  turn,
  callRef,
}: StoreToolContext): Pick<SpawnRequest, 'parent' | 'person' | 'place' | 'callRef'> {
  return { parent: session, person: turn.requester, place: turn.audience ?? turn.place, callRef };
}

export function spawnTool(parts: { spawner: Spawner; access: Access; config: Config }): Tool {
  const { spawner, config } = parts;
  const hasHarness = [...config.agentsById.values()].some(({ runtime }) => runtime);
  return defineTool<SpawnOptions>({
    name: 'sessions_spawn',
    description: 'Start a sub-agent in the background, and return at once. Usually task and label are all it needs.',
    guidance: (caller, person) => spawnGuidance(config, caller, spawnableAgents(parts, caller, person, true)),
    // A misspelt option would start the wrong work without a word.
    schema: withHarness.strict(),
    shown: hasHarness ? withHarness : options,
    group: 'sessions',
    effect: 'store',
    async needs({ sandbox }) {
      const probe =
        sandbox === 'require' && (await (await import('../../infra/workspace/sandbox.js')).probeSandbox(config.env));
      if (probe && !probe.works) throw new Refusal(`sandbox is "require", but ${probe.reason} ${probe.fix}`);
      return undefined;
    },
    async run(args, context) {
      const { receipt } = await spawner.spawn(context.tx, { ...args, ...asker(context) });
      return args.thread ? PARKED : JSON.stringify(receipt);
    },
  });
}

export function delegateTool(parts: { spawner: Spawner; config: Config }): Tool {
  return defineTool({
    name: 'delegate_task',
    description:
      "Have a helper do one piece of work while you wait, to keep long reading out of your context. Its answer is this call's result.",
    schema: z.object({
      prompt: z.string().describe('Must stand alone: it sees nothing of this conversation'),
      mode: z
        .enum(['explore', 'plan'])
        .optional()
        .describe('explore (default) only reads. plan, despite its name, can also change files and run commands'),
      maxSteps: z
        .int()
        .min(1)
        .optional()
        .describe(`Default ${DELEGATE_STEPS.explore}, or ${DELEGATE_STEPS.plan} for plan`),
    }),
    group: 'sessions',
    effect: 'store',
    async run({ prompt, mode = 'explore', maxSteps }, context) {
      const { work, permission } = await modesInForce(context.tx, parts, context.session, context.turn.place);
      const role = work === 'build' && permission === 'auto' ? mode : 'explore';
      const delegate = { role, maxSteps: maxSteps ?? DELEGATE_STEPS[role] };
      await parts.spawner.spawn(context.tx, { task: prompt, delegate, ...asker(context) });
      return PARKED;
    },
  });
}
