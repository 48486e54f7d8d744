import { join } from 'node:path';
import type { Agent } from './config.js';
import { type ConfigFile, configSchema } from './schema.js';

type Defaults = ConfigFile['agents']['defaults'];
type ListedAgent = ConfigFile['agents']['list'][number];

/** Every agent, `main` first, with what it does not set taken from `agents.defaults`. */
export function resolveAgents(settings: ConfigFile, folder: string, model: string | undefined): Map<string, Agent> {
  const { defaults, list } = settings.agents;
  const implied = configSchema.shape.agents.parse({ list: [{ id: 'main' }] }).list;
  return new Map([...implied, ...list].map((entry) => [entry.id, resolveAgent(entry, defaults, folder, model)]));
}

function resolveAgent(entry: ListedAgent, defaults: Defaults, folder: string, model: string | undefined): Agent {
  const permission = entry.permissionMode ?? defaults.permissionMode ?? 'auto';
  let workMode = entry.workMode ?? defaults.workMode ?? 'build';
  if (permission === 'readonly') workMode = 'discuss';
  if (permission === 'plan' && workMode === 'build') workMode = 'plan';
  const [own, shared] = [entry.subagents, defaults.subagents];
  return {
    ...entry,
    agentDir: entry.agentDir ?? join(folder, 'agents', entry.id),
    model: entry.model ?? defaults.model ?? (model ? [model] : []),
    thinking: entry.thinking ?? defaults.thinking,
    workspace: entry.workspace ?? defaults.workspace,
    workMode,
    permissionMode: permission === 'auto' ? 'auto' : 'ask',
    sandbox: {
      mode: entry.sandbox?.mode ?? defaults.sandbox?.mode ?? 'auto',
      network: entry.sandbox?.network ?? defaults.sandbox?.network ?? false,
    },
    repo: { isolate: true, land: 'merge', ...defaults.repo, ...entry.repo },
    subagents: {
      model: own.model ?? shared.model,
      thinking: own.thinking ?? shared.thinking,
      allowAgents: own.allowAgents ?? shared.allowAgents,
      requireAgentId: own.requireAgentId ?? shared.requireAgentId,
      runTimeoutSeconds: own.runTimeoutSeconds ?? shared.runTimeoutSeconds,
    },
  };
}
