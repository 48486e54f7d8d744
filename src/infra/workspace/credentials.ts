// Git keeps logins and tokens among its own files: in settings, in what those include, and in the log of a `git pull URL`.
import { readdir, realpath } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import { isInside, readText } from './paths.js';

/** The login in a web address, and the settings that can hold a token. */
const CREDENTIAL = /(?<=https?:\/\/)[^\s/]+@|^[ \t]*(?:extraHeader|helper|password)[ \t]*=(?:.*\\\r?\n)*.*/gim;
const SUBMODULE_PATH = /^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]+)/gim;
/** Files such as `HEAD` and `index`, which git rewrites as it works, and which hold no credentials. */
const WORKING_FILE = /^([A-Z_]+|index|sharedindex\..*|packed-refs|.*\.lock)$/;

/** One of git's files that holds credentials. */
export interface CredentialFile {
  /** A real path. */
  path: string;
  /** Its text without them. */
  text: string;
  /** Git can't commit unless it can add to its logs. */
  isLog: boolean;
}

async function withoutCredentials(path: string): Promise<string | undefined> {
  const text = await readText(path);
  const cleaned = text?.replace(CREDENTIAL, '');
  return cleaned === text ? undefined : cleaned;
}

/** Whether the file at a real path in `root` is one of git's own, and holds credentials. */
export async function holdsCredentials(root: string, path: string): Promise<boolean> {
  const gitDir = await realpath(join(root, '.git')).catch(() => undefined);
  const isGits = relative(root, path).toLowerCase().split(sep).includes('.git') || (gitDir && isInside(gitDir, path));
  return Boolean(isGits) && (await withoutCredentials(path)) !== undefined;
}

/** Those of the checkout at `root`, of the checkouts in its top folders, and of their submodules and worktrees. */
export async function credentialFiles(root: string): Promise<CredentialFile[]> {
  const found = new Map<string, CredentialFile>();
  const seen = new Set<string>();

  const look = async (path: string, isLog: boolean): Promise<void> => {
    const text = await withoutCredentials(path);
    if (text !== undefined) found.set(path, { path, text, isLog });
  };
  const inLogs = async (folder: string): Promise<void> => {
    const { files, folders } = await entriesOf(folder);
    for (const name of files) await look(join(folder, name), true);
    // A pull writes to the log of HEAD too, so the logs of the branches are read only if that has any.
    if (files.includes('HEAD') && !found.has(join(folder, 'HEAD'))) return;
    for (const name of folders) await inLogs(join(folder, name));
  };
  /** A folder of git's, or one that leads to some: a submodule's name may have slashes. */
  const inGitDir = async (folder: string): Promise<void> => {
    const { files, folders } = await entriesOf(folder);
    for (const name of files) if (!WORKING_FILE.test(name)) await look(join(folder, name), false);
    for (const name of folders) {
      if (!files.includes('HEAD') || name === 'modules' || name === 'worktrees') await inGitDir(join(folder, name));
      else if (name === 'logs') await inLogs(join(folder, name));
    }
  };
  const inCheckout = async (folder: string): Promise<void> => {
    const gitDir = await realpath(join(folder, '.git')).catch(() => undefined);
    if (!gitDir || !isInside(root, gitDir) || seen.has(gitDir)) return;
    seen.add(gitDir);
    await inGitDir(gitDir);
    const submodules = (await readText(join(folder, '.gitmodules')))?.matchAll(SUBMODULE_PATH) ?? [];
    for (const [, path = ''] of submodules) await inCheckout(join(folder, path.trim()));
  };

  const { folders } = await entriesOf(root);
  await Promise.all(['.', ...folders].map((name) => inCheckout(join(root, name))));
  return [...found.values()];
}

async function entriesOf(folder: string): Promise<{ files: string[]; folders: string[] }> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  return {
    files: entries.filter((entry) => entry.isFile()).map(({ name }) => name),
    folders: entries.filter((entry) => entry.isDirectory()).map(({ name }) => name),
  };
}
