import { existsSync } from 'node:fs';
import { lstat, readdir, realpath, rm } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';
import { Refusal } from '../../base/errors.js';
import { atName, inFolder, isInside, readText, realPathOf, replaceFile } from './paths.js';

/** Settings whose value is a file or folder that git runs or obeys. `path` is that of an `[include]`. */
const PATH_SETTING = /^[ \t]*(hooksPath|path)[ \t]*=[ \t]*"?([^"#;\r\n]+)/gim;

/**
 * The real paths in a checkout that make git run programs: whoever can change them gets to run code on the host
 * at the owner's next git command. Hooks may live outside `.git`, by `core.hooksPath` or by a symlink.
 */
export async function gitControlPaths(root: string): Promise<string[]> {
  const git = join(root, '.git');
  const config = await readText(join(git, 'config'));
  // In a linked worktree, `.git` is a file that names the repository.
  if (config === undefined) return [git];
  const hooks = await readdir(join(git, 'hooks'), { withFileTypes: true }).catch(() => []);
  const named = [
    ...['config', 'config.worktree', 'hooks', 'modules', 'worktrees'].map((name) => join(git, name)),
    ...hooks.filter((hook) => hook.isSymbolicLink()).map((hook) => join(git, 'hooks', hook.name)),
    ...[...config.matchAll(PATH_SETTING)].map(([, key, value = '']) =>
      // Husky points git at ".husky/_", whose scripts run those in the folder above.
      resolve(key?.toLowerCase() === 'path' ? git : root, value.trim().replace(/\/_$/, '')),
    ),
  ];
  const real = await Promise.all(named.map((path) => realPathOf(path).catch(() => path)));
  return real.filter((path) => path !== root && isInside(root, path));
}

/** Refuses a write to a real path in any `.git` folder, or to one of `gitControlPaths`. */
export async function refuseGitControl(root: string, path: string, { hooksToo = true } = {}): Promise<void> {
  // Some disks ignore letter case.
  const target = path.toLowerCase();
  const name = relative(root, path);
  const guarded = [
    await realpath(join(root, '.git')).catch(() => join(root, '.git')),
    ...(hooksToo ? await gitControlPaths(root) : []),
  ];
  if (name.toLowerCase().split(sep).includes('.git') || guarded.some((at) => isInside(at.toLowerCase(), target))) {
    throw new Refusal(
      `"${name}" is one of git's own files or hooks, which can run programs on the host. ` +
        'Use git commands for the repository, and ask an operator to change a hook or setting.',
    );
  }
}

/**
 * Removes `.git/commondir`, which points git at other settings and hooks. A main checkout never has one, so there
 * is nothing to mount read-only, and a command that may commit may also make it.
 */
export async function removeGitRedirect(root: string): Promise<void> {
  await inFolder(join(root, '.git'), (git) => rm(join(git, 'commondir'), { force: true })).catch(() => {});
}

/** Has the checkout at `root`, if there is one, ignore a folder, and changes none of the files that it tracks. */
export async function excludeFromGit(root: string, folder: string): Promise<void> {
  const path = join(root, '.git/info/exclude');
  const line = `/${folder}/`;
  const lines = (await readText(path))?.trimEnd().split('\n') ?? [];
  if (lines.includes(line) || !existsSync(join(root, '.git/HEAD'))) return;
  const text = [...lines, line, ''].join('\n');
  await atName(path, async (pinned) => replaceFile(pinned, text, await lstat(pinned).catch(() => undefined))).catch(
    () => {},
  );
}
