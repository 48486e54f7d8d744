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
  /** What `/tools` shows for a tool that this stage removes. */
  rule: string;
  /** Tools that this stage leaves alone. */
  except?: string[];
  /** Allows tools beside those that `allow` names. */
  allowIf?: (tool: ToolTraits) => boolean;
}

/** Every stage that applies, in order. The first says what there is; the others can only take away. */
export function stagesFor(config: Config, subject: ToolSubject): Stage[] {
  const { agent, models, place, isOperator, workMode, child, isPrivate } = subject;
  const { tools } = config;
  const profile = agent.tools.profile ?? tools.profile;
  const stages: Stage[] = [];
  const add = (rule: string, { allow, deny }: ToolFilter, more?: Pick<Stage, 'except' | 'allowIf'>): unknown =>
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
  if (place.kind === 'terminal') add('the terminal, which has no messages to read', { deny: ['read_messages'] });
  if (!isOperator) {
    add('tools.members', tools.members);
    stages.push({
      rule: 'tools.members, whose alsoAllow lacks it',
      deny: FOR_OPERATORS,
      except: tools.members.alsoAllow,
    });
  }
  if (agent.sandbox.mode === 'require' || child?.requireSandbox) {
    add('the required sandbox, which they would run outside', { deny: ['group:mcp', 'browser'] });
  }
  if (workMode !== 'build') {
    const todos = workMode === 'plan' ? ['todo_write'] : [];
    add(
      `${workMode} mode`,
      { allow: ['sessions_spawn', 'delegate_task', ...todos] },
      { allowIf: ({ safety }) => safety !== undefined },
    );
  }

  if (!child) {
    add('being no sub-agent', { deny: ['submit_result'] });
    return stages;
  }
  const kept = child.role === 'orchestrator' ? [...ORCHESTRATING, ...(subject.hasCopy ? ['delegate_task'] : [])] : [];
  add('being a sub-agent', { deny: ['cron', 'group:sessions'] }, { except: kept });
  if (isPrivate) add('this private thread, whose memory others share', { deny: ['memory_write'] });
  if (subject.isBarred) add("a moderator's stop", { allow: ['read', 'todo_read'] });
  add('tools.subagents.tools', tools.subagents.tools);
  if (child.role === 'explore')
    add(
      'explore delegation',
      { allow: [], deny: ['submit_result'] },
      { allowIf: ({ safety }) => safety === 'read-only' },
    );
  if (child.role === 'plan') add('plan delegation', { deny: NEVER_DELEGATED });
  for (const allow of child.toolLimits) add('the tools given at spawn', { allow });
  return stages;
}

/** The rule that removes a tool, or nothing if the tool is allowed. */
export function ruleAgainst(stages: readonly Stage[], tool: ToolTraits): string | undefined {
  for (const { rule, allow, deny, except, allowIf } of stages) {
    if (except && listsTool(except, tool)) continue;
    if (deny && listsTool(deny, tool)) return `denied by ${rule}`;
    // A list of what a sub-agent may work with does not take away its means to say that it failed.
    if (tool.name === 'submit_result') continue;
    if (allow && !listsTool(allow, tool) && !allowIf?.(tool)) return `not allowed by ${rule}`;
  }
  return undefined;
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
