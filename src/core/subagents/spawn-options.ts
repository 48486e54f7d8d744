// Turns what a spawn asks for into what the child gets, or refuses. Touches no state.

import { Refusal } from '../../base/errors.js';
import { cleanHistory } from '../../base/text/clean.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Agent, Config } from '../../infra/config/config.js';
import type { Thinking } from '../../infra/config/schema.js';
import type { Models } from '../../infra/models/models.js';
import type { CallRef, Child, Modes, Person, Place, Session, StoredImage } from '../../infra/store/records.js';
import { agentNamed } from '../bindings/routing.js';
import { requireBindings } from '../bindings/settings.js';
import { type Access, isSandboxed } from '../policy/access.js';
import { isKnownName } from '../policy/tool-names.js';
import { modelNamed, modelsOf, thinkingOf } from '../sessions/model-choice.js';
import type { Toolbox } from '../turns/toolbox.js';

export interface SpawnOptions {
  task: string;
  label?: string;
  agentId?: string;
  model?: string;
  thinking?: Thinking;
  runTimeoutSeconds?: number;
  thread?: boolean;
  mode?: 'run' | 'session';
  context?: 'isolated' | 'fork';
  cleanup?: 'keep' | 'delete';
  sandbox?: 'inherit' | 'require';
  runtime?: 'subagent' | 'acp';
  resumeSessionId?: string;
  streamTo?: 'parent';
  deliver?: 'relay' | 'direct' | 'parent';
  tools?: string[];
  maxTokens?: number;
}

export interface SpawnRequest extends SpawnOptions {
  parent: Session;
  person: Person;
  /** The author and time of a task that came as a message. */
  stamp?: string;
  /** The reply address. */
  place: Place;
  /** Set when a model asks, and not a person or a schedule. */
  callRef?: CallRef;
  source?: 'cron';
  /** A ceiling for its whole life, beside the modes that are in force. */
  modes?: Modes;
  delegate?: { role: 'explore' | 'plan'; maxSteps: number };
  images?: StoredImage[];
  /** If its thread can't be made, post why. */
  reportsFailure?: boolean;
}

interface Parts {
  config: Config;
  access: Access;
  models: Models;
  toolbox: Toolbox;
}

const LABEL_CHARS = 60;

/** Why `caller` may not name `agent` in a spawn for this person. A person's own command can always name `caller`. */
function objectionTo(
  access: Access,
  agent: Agent,
  caller: Agent,
  person: Person,
  byModel: boolean,
): string | undefined {
  if (!access.mayUse(person, agent)) return 'serves only operators and the people in its allowFrom';
  if (byModel && isSandboxed(caller) && !isSandboxed(agent)) {
    return `runs outside the sandbox, and a sandboxed agent can't spawn it (a person can, with /subagents spawn)`;
  }
  if (!byModel && (agent.id === caller.id || access.isOperator(person))) return undefined;
  const listed = caller.subagents.allowAgents ?? [caller.id];
  return listed.includes('*') || listed.includes(agent.id) ? undefined : 'is not in subagents.allowAgents';
}

/** The models that a child of this agent gets, unless its spawn names one. */
export function usualModels(agent: Agent, parent: Session): string[] {
  return agent.subagents.model ?? (agent.id === parent.agentId ? modelsOf(parent, agent) : agent.model);
}

export function usualThinking(config: Config, agent: Agent, parent: Session): Thinking | undefined {
  const inherited = thinkingOf(parent, agentNamed(config, parent.agentId));
  return agent.subagents.thinking ?? (agent.id === parent.agentId ? inherited : (agent.thinking ?? inherited));
}

export function spawnableAgents(
  { config, access }: Pick<Parts, 'config' | 'access'>,
  caller: Agent,
  person: Person,
  byModel: boolean,
): Agent[] {
  return [...config.agentsById.values()].filter((agent) => !objectionTo(access, agent, caller, person, byModel));
}

function chooseAgent(parts: Parts, request: SpawnRequest, caller: Agent): Agent {
  const byModel = request.callRef !== undefined;
  const allowed = spawnableAgents(parts, caller, request.person, byModel);
  const harnesses = allowed.filter(({ runtime }) => runtime);
  const choices = `You can use: ${allowed.map(({ id }) => id).join(', ') || 'none (see subagents.allowAgents)'}.`;
  if (!request.agentId) {
    if (byModel && !request.delegate && caller.subagents.requireAgentId) {
      throw new Refusal(`agentId is required (subagents.requireAgentId). ${choices}`);
    }
    if (request.runtime !== 'acp') return caller;
    if (harnesses[0] && harnesses.length === 1) return harnesses[0];
    throw new Refusal(`runtime "acp" needs the agentId of an ACP agent. ${choices}`);
  }
  const agent = parts.config.agentsById.get(request.agentId.trim().toLowerCase());
  if (!agent) throw new Refusal(`There is no agent "${literal(oneLine(request.agentId, 40))}". ${choices}`);
  const why = objectionTo(parts.access, agent, caller, request.person, byModel);
  if (why) throw new Refusal(`The agent ${agent.id} ${why}. ${choices}`);
  if (request.runtime === 'acp' && !agent.runtime) throw new Refusal(`${agent.id} is no ACP agent. Leave runtime out.`);
  return agent;
}

function chooseModels({ access, models }: Parts, request: SpawnRequest, usual: string[], warnings: string[]): string[] {
  if (!request.model) return usual;
  try {
    return [modelNamed(models, request.model, access.isOperator(request.person))];
  } catch (error) {
    if (!request.callRef || !(error instanceof Refusal)) throw error;
    warnings.push(`${error.message} ${usual[0]} is used.`);
    return usual;
  }
}

export function resolveSpawn(
  parts: Parts,
  request: SpawnRequest,
): { agent: Agent; child: Omit<Child, 'number' | 'path'>; fork: boolean; warnings: string[] } {
  const { config, models } = parts;
  const { parent, thread, delegate } = request;
  const caller = agentNamed(config, parent.agentId);
  const agent = chooseAgent(parts, request, caller);
  const { maxSpawnDepth } = config.agents.defaults.subagents;
  const depth = (parent.child?.depth ?? 0) + 1;
  if (!request.task.trim()) throw new Refusal('The task is empty. Say what the sub-agent should do.');
  if (depth > maxSpawnDepth)
    throw new Refusal(`Sub-agents nest ${maxSpawnDepth} deep at most (maxSpawnDepth). Do this yourself.`);
  if (request.mode === 'session' && !thread) throw new Refusal('mode "session" needs thread: true.');
  if (thread) requireBindings(config, true);
  if (thread && !request.place.guildId) {
    throw new Refusal(
      'There are no threads in a direct conversation. Spawn without one; /focus can then bind a DM to the run.',
    );
  }
  const requireSandbox = request.sandbox === 'require' || Boolean(parent.child?.requireSandbox);
  if (requireSandbox && !isSandboxed(agent))
    throw new Refusal(`sandbox is "require", but ${agent.id} runs outside the sandbox.`);

  if (agent.runtime && (request.tools?.length || parent.child?.toolLimits.length)) {
    throw new Refusal(
      `${agent.id} is an ACP agent, which can't be held to a list of tools. Use another agent, or no list.`,
    );
  }

  const warnings: string[] = [];
  const ignored = agent.runtime ? (['model', 'thinking'] as const) : (['resumeSessionId', 'streamTo'] as const);
  for (const key of ignored)
    if (request[key]) warnings.push(`${key} is ignored: it is ${agent.runtime ? 'not' : 'only'} for ACP agents.`);
  if (agent.runtime && request.context === 'fork') warnings.push('An ACP agent always starts isolated.');
  const tools = request.tools?.map((name) => name.trim().toLowerCase());
  for (const name of tools ?? [])
    if (!isKnownName(name, parts.toolbox.builtInNames)) warnings.push(`There is no tool "${name}".`);

  const child: Omit<Child, 'number' | 'path'> = {
    label:
      oneLine(cleanHistory(request.label?.trim() || request.task.slice(0, 1000), models.secrets()), LABEL_CHARS) ||
      'task',
    owner: request.person,
    depth,
    role: delegate?.role ?? (depth < maxSpawnDepth && !agent.runtime ? 'orchestrator' : 'leaf'),
    parentId: parent.id,
    models: agent.runtime ? [`acp/${agent.id}`] : chooseModels(parts, request, usualModels(agent, parent), warnings),
    thinking: request.thinking ?? usualThinking(config, agent, parent),
    toolLimits: [...(parent.child?.toolLimits ?? []), ...(tools?.length ? [tools] : [])],
    modes: request.modes,
    taskByPerson: !request.callRef,
    mode: request.mode ?? (thread ? 'session' : 'run'),
    cleanup: request.cleanup ?? 'keep',
    requireSandbox,
    timeoutMs: Math.ceil((request.runTimeoutSeconds ?? agent.subagents.runTimeoutSeconds ?? 0) * 1000),
    maxSteps: delegate?.maxSteps,
    maxTokens: request.maxTokens,
    streamToParent: Boolean(agent.runtime && request.streamTo),
  };
  const fork = !agent.runtime && (request.context ?? (thread ? 'fork' : 'isolated')) === 'fork';
  return { agent, child, fork, warnings };
}
