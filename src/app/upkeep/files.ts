// Finds the files in `stateDir` that no record names.

import { readdir, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { spoolFolder } from '../../core/delivery/spool.js';
import type { Post } from '../../infra/store/posts.js';
import type { OutFile } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { codeOf } from '../../infra/workspace/paths.js';
import { copiesFolder } from '../../infra/workspace/workspaces.js';
import { holds } from './conditions.js';
import { rowsOf } from './rows.js';

interface Parts {
  store: Store;
  stateDir: string;
}

export const filesOf = ({ body }: Post): OutFile[] => (body.kind === 'message' && body.files) || [];

function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
}

export const namesIn = async (folder: string): Promise<string[]> => (await readdir(folder).catch(unlessMissing)) ?? [];

/** What is not there never counts as old. */
export const changedAt = async (path: string): Promise<number> =>
  (await stat(path).catch(unlessMissing))?.mtimeMs ?? Infinity;

/** Copies of outgoing files that were made before this time, and that no run or post names. */
export async function orphanedFiles({ store, stateDir }: Parts, before: number): Promise<string[]> {
  const names = new Set(await namesIn(spoolFolder(stateDir)));
  if (names.size === 0) return [];
  const withFiles = { where: holds('"files":[{') };
  for await (const { files = [] } of rowsOf(store, store.runs, withFiles))
    for (const { path } of files) names.delete(basename(path));
  for await (const post of rowsOf(store, store.outbox, withFiles))
    for (const { path } of filesOf(post)) names.delete(basename(path));
  const orphans: string[] = [];
  for (const name of names) {
    const path = join(spoolFolder(stateDir), name);
    if ((await changedAt(path)) < before) orphans.push(path);
  }
  return orphans;
}

/** Copies of repositories whose sub-agent is gone, such as one whose thread could not be made. */
export async function orphanedCopies({ store, stateDir }: Parts): Promise<string[]> {
  const orphans: string[] = [];
  for (const tree of await namesIn(copiesFolder(stateDir, ''))) {
    for (const name of await namesIn(copiesFolder(stateDir, tree))) {
      const [owner] = await store.sessions.numbered(tree, Number.parseInt(name) || 0);
      if (!owner) orphans.push(join(copiesFolder(stateDir, tree), name));
    }
  }
  return orphans;
}
