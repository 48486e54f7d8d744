import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Config } from '../config/config.js';
import { duplicate } from './duplicate.js';
import { OWN_FOLDER, Workspace } from './workspace.js';

export { OWN_FOLDER };

export const managedWorkspace = (stateDir: string, treeId: string): string => join(stateDir, 'workspaces', treeId);

/** Holds a workspace for each private place to which one of a conversation's sub-agents was brought. */
export const privateWorkspaces = (stateDir: string, treeId: string): string =>
  managedWorkspace(stateDir, `${treeId}.private`);

/** As much of a session as decides which managed workspace is its own. */
export interface WorkspaceUser {
  treeId: string;
  privateTo?: { id: string };
}

/** Holds the copies of repositories that a conversation's sub-agents work in. */
export const copiesFolder = (stateDir: string, treeId: string): string => join(stateDir, 'copies', treeId);

/** Holds the sandbox's home and /tmp for a run, or for a top-level session. */
export const scratchFolder = (stateDir: string, scope: string): string =>
  join(stateDir, 'sandbox', createHash('sha256').update(scope).digest('hex').slice(0, 32));

/** Gives everybody who works in a folder the same `Workspace`, which orders their writes. */
export class Workspaces {
  private readonly byRoot = new LRUCache<string, Workspace>({ max: 1000 });

  constructor(private readonly config: Config) {}

  /**
   * The conversation's own folder, which is there whatever folder its agent works in. A session that has been spoken to
   * in private has another, which starts as a copy of that.
   */
  async managed({ treeId, privateTo }: WorkspaceUser): Promise<Workspace> {
    const { stateDir, env } = this.config;
    const shared = this.limited(managedWorkspace(stateDir, treeId));
    if (!privateTo) return shared;
    const root = join(privateWorkspaces(stateDir, treeId), privateTo.id);
    if (!existsSync(root)) await duplicate(await shared.realRoot(), root, env);
    return this.limited(root);
  }

  private limited(root: string): Workspace {
    const workspace = this.byRoot.get(root) ?? new Workspace(root, this.config.limits.workspaceBytes);
    this.byRoot.set(root, workspace);
    return workspace;
  }

  /** A folder that the config names. Each conversation works in a view of it, with an `OWN_FOLDER` of its own. */
  async configured(root: string): Promise<Workspace> {
    const known = this.byRoot.get(root);
    if (known) return known;
    const workspace = new Workspace(root);
    this.byRoot.set(root, workspace);
    // Keeps our folder out of a checkout's commits. A checkout that can't be written gets no such folder anyway.
    if (existsSync(join(root, '.git'))) await workspace.write(`${OWN_FOLDER}/.gitignore`, '*\n').catch(() => {});
    return workspace;
  }
}
