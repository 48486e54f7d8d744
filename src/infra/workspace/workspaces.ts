import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Agent, Config } from '../config/config.js';
import { Workspace } from './workspace.js';

/** Holds attachments and run outputs, apart from the files that people work on. */
export const OWN_FOLDER = '.heddle';

export const managedWorkspace = (stateDir: string, treeId: string): string => join(stateDir, 'workspaces', treeId);

/** Holds the sandbox's home and /tmp for a run, or for a top-level session. */
export const scratchFolder = (stateDir: string, scope: string): string =>
  join(stateDir, 'sandbox', createHash('sha256').update(scope).digest('hex').slice(0, 32));

/** Gives everybody who works in a folder the same `Workspace`, which orders their writes. */
export class Workspaces {
  private readonly byRoot = new LRUCache<string, Workspace>({ max: 1000 });

  constructor(private readonly config: Config) {}

  /** The conversation's own folder, which is there whatever folder its agent works in. */
  managed(treeId: string): Workspace {
    const root = managedWorkspace(this.config.stateDir, treeId);
    const workspace = this.byRoot.get(root) ?? new Workspace(root, this.config.limits.workspaceBytes);
    this.byRoot.set(root, workspace);
    return workspace;
  }

  async of({ workspace: root }: Agent, treeId: string): Promise<Workspace> {
    if (!root) return this.managed(treeId);
    const known = this.byRoot.get(root);
    if (known) return known;
    const workspace = new Workspace(root);
    this.byRoot.set(root, workspace);
    // Keeps our folder out of a checkout's commits. A checkout that can't be written gets no such folder anyway.
    if (existsSync(join(root, '.git'))) await workspace.write(`${OWN_FOLDER}/.gitignore`, '*\n').catch(() => {});
    return workspace;
  }
}
