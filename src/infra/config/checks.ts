import { readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import type { Agent, Config } from './config.js';
import { type KeyPath, nearest, problem } from './problems.js';

/** As many links as Linux follows in one path. */
const MOST_LINKS = 40;

/** The faults that no single key shows. */
export function conflictsIn(config: Config): string[] {
  return [...repeatedAgents(config), ...unknownAgents(config), ...exposures(config)];
}

function repeatedAgents({ agents: { list } }: Config): string[] {
  return list.flatMap(({ id }, at) =>
    list.findIndex((other) => other.id === id) < at
      ? problem(['agents', 'list', at, 'id'], `another agent is called "${id}" too. Give each an id of its own.`)
      : [],
  );
}

/** `agents.defaults` and each agent, with the key of each. */
function agentSections({ agents }: Config): ({ path: KeyPath } & Pick<Agent, 'workspace' | 'subagents'>)[] {
  const listed = agents.list.map((entry, at) => ({ ...entry, path: ['agents', 'list', at] }));
  return [{ ...agents.defaults, path: ['agents', 'defaults'] }, ...listed];
}

function unknownAgents(config: Config): string[] {
  const ids = [...config.agentsById.keys()];
  const check = (path: KeyPath, id: string): string[] => {
    if (ids.includes(id)) return [];
    const meant = nearest(id, ids);
    const fix = meant ? `Did you mean "${meant}"?` : `Add it to agents.list, or use one of: ${ids.join(', ')}`;
    return [problem(path, `there is no agent "${id}". ${fix}`)];
  };
  return [
    ...config.bindings.flatMap(({ agentId }, at) => check(['bindings', at, 'agentId'], agentId)),
    ...agentSections(config).flatMap(({ path, subagents }) =>
      (subagents.allowAgents ?? []).flatMap((id) =>
        id === '*' ? [] : check([...path, 'subagents', 'allowAgents'], id),
      ),
    ),
  ];
}

function exposures(config: Config): string[] {
  const guarded: [what: string, path: string | undefined][] = [
    ['the config', config.file],
    ['the .env file', join(dirname(config.file), '.env')],
    ['the hooks module', config.hooks],
    ['the store', config.stateDir],
    ...[...config.agentsById.values()].map(({ id, agentDir }): [string, string] => [
      `the keys of agent "${id}"`,
      join(agentDir, 'auth-profiles.json'),
    ]),
  ];
  return agentSections(config).flatMap(({ path, workspace }) => {
    if (workspace === undefined) return [];
    const root = realPath(workspace);
    const [what, where] = reaches(realPath(config.stateDir), root)
      ? ['a part of the store', config.stateDir]
      : (guarded.find(([, file]) => file !== undefined && reaches(root, file)) ?? []);
    const fix = 'Use a folder that is apart from it, or move it out of the workspace.';
    return what ? problem([...path, 'workspace'], `${workspace} would give the model ${what} (${where}). ${fix}`) : [];
  });
}

/** Whether `path` ends in the real folder `root`, or passes through it, where a link could be swapped. */
function reaches(root: string, path: string): boolean {
  if ((realPath(path) + sep).startsWith(join(root, sep))) return true;
  return dirname(path) !== path && reaches(root, dirname(path));
}

/** Follows links like `realpath`, but also for a path that does not exist yet. */
function realPath(path: string, linksLeft = MOST_LINKS): string {
  try {
    return realpathSync.native(path);
  } catch {
    if (dirname(path) === path) return path;
    const folder = realPath(dirname(path), linksLeft);
    const target = linksLeft > 0 ? linkTarget(path) : undefined;
    return target ? realPath(resolve(folder, target), linksLeft - 1) : join(folder, basename(path));
  }
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}
