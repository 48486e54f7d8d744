// Mounts that bubblewrap makes from open files, since another command could swap a name for a symlink to the host.
import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { credentialFiles } from '../../infra/workspace/credentials.js';
import { excludeFromGit, gitControlPaths } from '../../infra/workspace/git-guard.js';
import { isInside, makeReal, openReal } from '../../infra/workspace/paths.js';
import { OWN_FOLDER, SANDBOX_ROOT, type Workspace } from '../../infra/workspace/workspace.js';

export interface Pin {
  option: string;
  file: FileHandle;
  at: string;
}

const inSandbox = (root: string, path: string): string => join(SANDBOX_ROOT, relative(root, path));

/** What is mounted over parts of a workspace, in order. The caller closes the files. */
export async function pinsFor(workspace: Workspace, scratch: string): Promise<Pin[]> {
  const { gitMounts, isReadOnly, own } = workspace;
  const root = await workspace.realRoot();
  return [
    ...(own ? await pinOwnFolder(root, own) : []),
    // The host never obeys a copy's hooks or settings, so only a checkout's need guarding.
    ...(gitMounts || isReadOnly ? [] : await pinGitControl(root)),
    // Only a folder that the config names has the host's credentials in it.
    ...(own ? await coverCredentials(root, scratch) : []),
  ];
}

export async function namelessFile(folder: string): Promise<FileHandle> {
  const path = join(folder, randomUUID());
  const file = await open(path, 'wx+');
  await rm(path);
  return file;
}

/** Puts the conversation's own files in the place of the folder that all conversations would share. */
async function pinOwnFolder(root: string, own: Workspace): Promise<Pin[]> {
  try {
    await makeReal(join(root, OWN_FOLDER));
  } catch {
    // A workspace that can't be written has no such folder, and nothing can be mounted there.
    return [];
  }
  // The mount hides the folder's `.gitignore`.
  await excludeFromGit(root, OWN_FOLDER);
  await own.makeFolder(OWN_FOLDER);
  const file = await openReal(join(await own.realRoot(), OWN_FOLDER));
  return [{ option: '--bind-fd', file, at: join(SANDBOX_ROOT, OWN_FOLDER) }];
}

/** Puts git's files without their credentials in the place of the real ones. */
async function coverCredentials(root: string, scratch: string): Promise<Pin[]> {
  const pins = (await credentialFiles(root)).map(async ({ path, text, isLog }) => {
    const file = await namelessFile(scratch);
    // At a position, so that bubblewrap reads from the start.
    await file.write(text, 0);
    return { option: isLog ? '--bind-data' : '--ro-bind-data', file, at: inSandbox(root, path) };
  });
  return Promise.all(pins);
}

/** Makes git's hooks and settings read-only. The folders above them are mounted too, so that they can't be renamed. */
async function pinGitControl(root: string): Promise<Pin[]> {
  const guarded = await gitControlPaths(root);
  const hooks = join(root, '.git/hooks');
  if (guarded.includes(hooks)) await makeReal(hooks).catch(() => {});
  const paths = new Set<string>();
  for (const path of guarded) for (let part = path; part !== root; part = dirname(part)) paths.add(part);
  const pins = [...paths].sort().map(async (path) => {
    const file = await openReal(path).catch(() => undefined);
    const option = guarded.some((each) => isInside(each, path)) ? '--ro-bind-fd' : '--bind-fd';
    return file ? [{ option, file, at: inSandbox(root, path) }] : [];
  });
  return (await Promise.all(pins)).flat();
}
