import { randomUUID } from 'node:crypto';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { OutFile } from '../../infra/store/records.js';
import type { Workspace } from '../../infra/workspace/workspace.js';

/** The largest file that Discord takes from every server. */
export const MAX_FILE_BYTES = 10 * 1024 * 1024;

export const spoolFolder = (stateDir: string): string => join(stateDir, 'outgoing');

/** Copies a file out of a workspace, so that what is sent later, perhaps after a restart, is what it holds now. */
export async function spoolFile(stateDir: string, workspace: Workspace, file: string): Promise<OutFile> {
  const data = await workspace.read(file, MAX_FILE_BYTES);
  const path = join(spoolFolder(stateDir), randomUUID());
  await mkdir(spoolFolder(stateDir), { recursive: true });
  await writeFile(path, data);
  return { name: basename(file), path, bytes: data.length };
}

export async function discardFiles(files: OutFile[]): Promise<void> {
  await Promise.all(files.map(({ path }) => rm(path, { force: true })));
}
