// The names that tool policy speaks in.

export const GROUPS = ['fs', 'runtime', 'web', 'memory', 'sessions'] as const;

/** What a tool declares about itself for policy. */
export interface ToolTraits {
  name: string;
  /** The config's tool lists name its group as `group:fs`, say. */
  group?: (typeof GROUPS)[number];
  /**
   * A tool with any of these needs no approval in `ask` mode. One with none is taken to change things.
   * - `read-only`: every work mode has it, and so does an `explore` delegation.
   * - `harmless`: every work mode has it.
   * - `planning`: `plan` mode has it, and `discuss` mode does not.
   */
  safety?: 'read-only' | 'harmless' | 'planning';
}

export const ALIASES: Record<string, string[]> = {
  'group:mcp': ['mcp__*'],
  bash: ['exec'],
  bash_output: ['process'],
  bash_kill: ['process'],
};

const MESSAGING = ['session_status', 'sessions_list', 'sessions_history', 'sessions_send', 'attach', 'ask_user'];
/** `coding` has every tool but those in `NOT_FOR_CODING`. */
export const PROFILES = { minimal: ['session_status'], messaging: MESSAGING, coding: [], full: ['*'] };
export const NOT_FOR_CODING = ['browser'];

/** Members get one of these only if `tools.members.alsoAllow` names it. */
export const FOR_OPERATORS = ['group:runtime', 'group:mcp', 'cron', 'browser'];
export const NOT_FOR_SUB_AGENTS = ['cron', 'group:sessions'];
export const ONLY_FOR_SUB_AGENTS = ['submit_result'];
export const ORCHESTRATING = ['sessions_spawn', 'sessions_yield', 'subagents', 'sessions_list', 'sessions_history'];
export const NEVER_DELEGATED = ['git_commit', 'memory_write', 'todo_write', 'submit_result', 'process', 'group:mcp'];

export const isMcp = ({ name }: ToolTraits): boolean => name.startsWith('mcp__');

/** Whether a list names a tool: by its name, its group, an alias, or a prefix that ends in `*`. */
export function listsTool(list: readonly string[], tool: ToolTraits): boolean {
  const name = tool.name.toLowerCase();
  const group = tool.group && `group:${tool.group}`;
  return list.some((entry) => {
    if (Object.hasOwn(ALIASES, entry)) return listsTool(ALIASES[entry] ?? [], tool);
    if (entry.endsWith('*')) return name.startsWith(entry.slice(0, -1));
    return entry === name || entry === group;
  });
}

/** Whether an entry of a tool list can match anything. An MCP server's tools are not known until it has started. */
export function isKnownName(entry: string, builtInNames: readonly string[]): boolean {
  if (entry.endsWith('*') || entry.startsWith('mcp__') || Object.hasOwn(ALIASES, entry)) return true;
  return builtInNames.includes(entry) || GROUPS.some((group) => entry === `group:${group}`);
}
