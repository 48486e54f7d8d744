import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { modesInForce } from '../../core/policy/modes.js';
import type { SpawnOptions, SpawnRequest } from '../../core/subagents/spawn-options.js';
import type { Spawner } from '../../core/subagents/spawner.js';
import type { StoreToolContext } from '../../core/turns/tool.js';
import { defineTool, PARKED, type Tool } from '../../core/turns/tool.js';
import type { Config } from '../../infra/config/config.js';
import { THINKING_LEVELS } from '../../infra/config/schema.js';

const DELEGATE_STEPS = { explore: 15, plan: 40 };

const options = z.object({
  task: z.string(),
  label: z.string().optional(),
  agentId: z.string().optional(),
  model: z.string().optional(),
  thinking: z.enum(THINKING_LEVELS).optional(),
  runTimeoutSeconds: z.number().min(0).max(1e8).optional(),
  thread: z.boolean().optional().describe('Give it a thread where people can go on talking to it'),
  mode: z.enum(['run', 'session']).optional(),
  context: z.enum(['isolated', 'fork']).optional().describe('fork: it sees this conversation'),
  cleanup: z.enum(['keep', 'delete']).optional(),
  sandbox: z.enum(['inherit', 'require']).optional(),
  deliver: z.enum(['relay', 'direct', 'parent']).optional().describe('You relay it; posted as is; for you only'),
  tools: z.array(z.string()).optional().describe('Allow only these'),
  maxTokens: z.int().min(1).optional(),
});

const withHarness = options.extend({
  runtime: z.enum(['subagent', 'acp']).optional(),
  resumeSessionId: z.string().optional(),
  streamTo: z.enum(['parent']).optional(),
});

function asker({
  session,
  turn,
  callRef,
}: StoreToolContext): Pick<SpawnRequest, 'parent' | 'person' | 'place' | 'callRef'> {
  return { parent: session, person: turn.requester, place: turn.audience ?? turn.place, callRef };
}

export function spawnTool({ spawner, config }: { spawner: Spawner; config: Config }): Tool {
  const hasHarness = [...config.agentsById.values()].some(({ runtime }) => runtime);
  return defineTool<SpawnOptions>({
    name: 'sessions_spawn',
    description: 'Start a background sub-agent. Returns at once; its result is announced to you later.',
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
      "Run a sub-agent and wait: its answer is this call's result. explore only reads; plan can change files.",
    schema: z.object({
      prompt: z.string(),
      mode: z.enum(['explore', 'plan']).optional(),
      maxSteps: z.int().min(1).optional(),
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
