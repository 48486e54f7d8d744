import type { Agent, Config } from '../../infra/config/config.js';
import type { ToolFilter, WorkMode } from '../../infra/config/schema.js';
import type { Child, Place } from '../../infra/store/records.js';
import { rulesFor } from '../bindings/routing.js';
import type { ToolTraits } from './tool-names.js';
import {
  FOR_OPERATORS,
  isKnownName,
  listsTool,
  NEVER_DELEGATED,
  NOT_FOR_CODING,
  NOT_FOR_SUB_AGENTS,
  ONLY_FOR_SUB_AGENTS,
  ORCHESTRATING,
  PROFILES,
} from './tool-names.js';

/** Whose tools are being decided. */
export interface ToolSubject {
  agent: Agent;
  /** The primary and its fallbacks: any of them may get the request. */
  models: string[];
  place: Place;
  isOperator: boolean;
  workMode: WorkMode;
  child?: Pick<Child, 'role' | 'toolLimits' | 'requireSandbox'>;
  /** It has been spoken to in a place that is more private than its conversation's memory. */
  isPrivate?: boolean;
  /** A moderator has stopped its task, so it may only answer questions. */
  isBarred?: boolean;
  /** It has a copy of a repository. Its spawned children get their own, so it may delegate to share that one. */
  hasCopy?: boolean;
}

export interface Stage extends ToolFilter {
  /** Finishes "denied by …", for a model that calls a tool which this stage removes. */
  rule: string;
  /** The same for people, in `/tools`. A list in the config needs none: its `rule` names it. */
  why?: string;
  /** Tools that this stage leaves alone. */
  except?: string[];
  /** Allows tools beside those that `allow` names. */
  allowIf?: (tool: ToolTraits) => boolean;
}

const NOT_GIVEN = 'This sub-agent was started without it';

/** Every stage that applies, in order. The first says what there is; the others can only take away. */
export function stagesFor(config: Config, subject: ToolSubject): Stage[] {
  const { agent, models, place, isOperator, workMode, child, isPrivate } = subject;
  const { tools } = config;
  const profile = agent.tools.profile ?? tools.profile;
  const stages: Stage[] = [];
  const add = (rule: string, { allow, deny }: ToolFilter, more?: Pick<Stage, 'except' | 'allowIf' | 'why'>): unknown =>
    stages.push({ rule, allow, deny, ...more });

  const isForCoding = (tool: ToolTraits): boolean => profile === 'coding' && !listsTool(NOT_FOR_CODING, tool);
  add(
    `the ${profile} profile`,
    { allow: [...PROFILES[profile], ...tools.alsoAllow, ...agent.tools.alsoAllow] },
    { allowIf: isForCoding },
  );
  add('tools', tools);
  for (const [key, filter] of Object.entries(tools.byProvider)) {
    const covers = (model: string): boolean => `${model}/`.toLowerCase().startsWith(`${key.toLowerCase()}/`);
    if (models.some(covers)) add(`tools.byProvider.${key}`, filter);
  }
  add(`the tools of agent ${agent.id}`, agent.tools);
  for (const filter of rulesFor(config, place).tools) add("this channel's tools", filter);
  if (place.kind === 'terminal')
    add(
      'the terminal, which has no messages to read',
      { deny: ['read_messages'] },
      { why: 'The terminal has no channels' },
    );
  if (!isOperator) {
    add('tools.members', tools.members);
    stages.push({
      rule: 'tools.members, whose alsoAllow lacks it',
      why: 'Only for operators, unless the config has it in `tools.members.alsoAllow`',
      deny: FOR_OPERATORS,
      except: tools.members.alsoAllow,
    });
  }
  if (agent.sandbox.mode === 'require' || child?.requireSandbox) {
    add(
      'the required sandbox, which they would run outside',
      { deny: ['group:mcp', 'browser'] },
      { why: 'Work here must stay in the sandbox' },
    );
  }
  if (workMode !== 'build') {
    const allowIf = ({ safety }: ToolTraits): boolean =>
      safety === 'planning' ? workMode === 'plan' : Boolean(safety);
    add(
      `${workMode} mode`,
      { allow: ['sessions_spawn', 'delegate_task'] },
      { allowIf, why: `Nothing is changed in ${workMode} mode: see \`/mode\`` },
    );
  }

  if (!child) {
    add('being no sub-agent', { deny: ONLY_FOR_SUB_AGENTS });
    return stages;
  }
  const kept = child.role === 'orchestrator' ? [...ORCHESTRATING, ...(subject.hasCopy ? ['delegate_task'] : [])] : [];
  add(
    'being a sub-agent',
    { deny: NOT_FOR_SUB_AGENTS },
    { except: kept, why: 'Not for sub-agents: ask me in the channel' },
  );
  if (isPrivate)
    add(
      'this private thread, whose memory others share',
      { deny: ['memory_write'] },
      { why: 'This thread is private, and others read my notes' },
    );
  if (subject.isBarred)
    add("a moderator's stop", { allow: ['read', 'todo_read'] }, { why: 'A moderator has stopped this sub-agent' });
  add('tools.subagents.tools', tools.subagents.tools);
  if (child.role === 'explore')
    add(
      'explore delegation',
      { allow: [], deny: ['submit_result'] },
      { allowIf: ({ safety }) => safety === 'read-only', why: 'This sub-agent was started only to look' },
    );
  if (child.role === 'plan') add('plan delegation', { deny: NEVER_DELEGATED }, { why: NOT_GIVEN });
  for (const allow of child.toolLimits) add('the tools given at spawn', { allow }, { why: NOT_GIVEN });
  return stages;
}

/** The first stage that removes a tool, or nothing if the tool is allowed. */
export function stageAgainst(stages: readonly Stage[], tool: ToolTraits): Stage | undefined {
  return stages.find(({ allow, deny, except, allowIf }) => {
    if (except && listsTool(except, tool)) return false;
    if (deny && listsTool(deny, tool)) return true;
    // A list of what a sub-agent may work with does not take away its means to say that it failed.
    return allow && tool.name !== 'submit_result' && !listsTool(allow, tool) && !allowIf?.(tool);
  });
}

/** The same in words, which finish "The tool is …". */
export function ruleAgainst(stages: readonly Stage[], tool: ToolTraits): string | undefined {
  const stage = stageAgainst(stages, tool);
  return stage && `${listsTool(stage.deny ?? [], tool) ? 'denied' : 'not allowed'} by ${stage.rule}`;
}

/** Whether any MCP tool could pass. If none can, no server needs to start. */
export function mayAllowMcp(stages: readonly Stage[]): boolean {
  const named = stages
    .flatMap(({ allow = [], except = [] }) => [...allow, ...except])
    .filter((entry) => entry.startsWith('mcp__'));
  return ['mcp__any', ...named].some((name) => !ruleAgainst(stages, { name }));
}

/** Names in the config's tool lists that match no tool. */
export function unknownToolNames({ tools, agentsById, channels }: Config, builtInNames: readonly string[]): string[] {
  const guilds = Object.values(channels.discord.guilds);
  const places = [...guilds, ...guilds.flatMap((guild) => Object.values(guild.channels ?? {}))];
  const filters: (ToolFilter & { alsoAllow?: string[] })[] = [
    tools,
    tools.members,
    tools.subagents.tools,
    ...Object.values(tools.byProvider),
    ...[...agentsById.values(), ...places].map((owner) => owner.tools ?? {}),
  ];
  const entries = filters.flatMap(({ allow = [], deny = [], alsoAllow = [] }) => [...allow, ...deny, ...alsoAllow]);
  return [...new Set(entries)].filter((entry) => !isKnownName(entry, builtInNames));
}
