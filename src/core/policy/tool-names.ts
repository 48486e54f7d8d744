// The names that tool policy speaks in.

export const GROUPS: Record<string, string[]> = {
  'group:fs': ['read', 'write', 'edit', 'glob', 'grep'],
  'group:runtime': ['exec', 'process', 'git_commit'],
  'group:web': ['web_fetch', 'web_search'],
  'group:memory': ['memory_read', 'memory_write', 'todo_read', 'todo_write'],
  'group:sessions': [
    'sessions_spawn',
    'sessions_yield',
    'subagents',
    'agents_list',
    'sessions_list',
    'sessions_send',
    'session_status',
    'sessions_history',
    'delegate_task',
  ],
  'group:mcp': ['mcp__*'],
  bash: ['exec'],
  bash_output: ['process'],
  bash_kill: ['process'],
};

const MESSAGING = ['session_status', 'sessions_list', 'sessions_history', 'sessions_send', 'attach', 'ask_user'];
const CODING = [...Object.keys(GROUPS), 'attach', 'ask_user', 'submit_result', 'cron'];
export const PROFILES = { minimal: ['session_status'], messaging: MESSAGING, coding: CODING, full: ['*'] };

/** Looks, and changes nothing. */
export const EXPLORING = ['read', 'glob', 'grep', 'group:web', 'memory_read', 'todo_read'];
/** Needs no approval in `ask` mode. */
export const HARMLESS = [
  ...EXPLORING,
  'session_status',
  'sessions_list',
  'sessions_history',
  'agents_list',
  'sessions_yield',
  'subagents',
  'attach',
  'ask_user',
  'submit_result',
];
/** Members get one of these only if `tools.members.alsoAllow` names it. */
export const FOR_OPERATORS = ['group:runtime', 'group:mcp', 'cron', 'browser'];
export const ORCHESTRATING = ['sessions_spawn', 'sessions_yield', 'subagents', 'sessions_list', 'sessions_history'];
export const NEVER_DELEGATED = ['git_commit', 'memory_write', 'todo_write', 'submit_result', 'process', 'group:mcp'];

/** Whether a list names a tool: by its name, a group, an alias, or a prefix that ends in `*`. */
export function names(list: readonly string[], tool: string): boolean {
  const name = tool.toLowerCase();
  return list.some((entry) => {
    if (Object.hasOwn(GROUPS, entry)) return names(GROUPS[entry] ?? [], name);
    return entry.endsWith('*') ? name.startsWith(entry.slice(0, -1)) : entry === name;
  });
}

export function isKnownName(entry: string): boolean {
  return entry.endsWith('*') || Object.hasOwn(GROUPS, entry) || names([...CODING, 'browser'], entry);
}
