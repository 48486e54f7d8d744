// Work on real paths, in folders where a command may swap any name for a symlink at any moment.
import { randomUUID } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { type FileHandle, lstat, mkdir, open, readdir, readlink, realpath, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, sep } from 'node:path';
import { text } from 'node:stream/consumers';
import { Refusal } from '../../base/errors.js';

/** macOS 11 and later: fail if any part of the path is a symlink. Node has no name for it. */
const O_NOFOLLOW_ANY = 0x2000_0000;
const ON_MAC = process.platform === 'darwin';
const MAX_TEXT_BYTES = 8 * 1024 * 1024;

/** Opens without following a symlink, and without waiting for the other end of a FIFO. */
export const OPEN_SAFELY = (ON_MAC ? O_NOFOLLOW_ANY : constants.O_NOFOLLOW) | constants.O_NONBLOCK | constants.O_NOCTTY;

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

/** Whether `path` is `folder` or lies below it. Both are absolute and normalised. */
export function isInside(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Resolves the symlinks in as much of a path as exists. */
export async function realPathOf(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    return join(await realPathOf(dirname(path)), basename(path));
  }
}

/**
 * Calls `use` with a name for `folder` (a real path) that a swapped symlink cannot redirect. Node has no `openat`,
 * so on Linux it is the open folder's entry in /proc. On macOS `OPEN_SAFELY` has the kernel check the whole path.
 */
export async function inFolder<T>(folder: string, use: (pinned: string) => Promise<T>): Promise<T> {
  const handle = await open(folder, OPEN_SAFELY | constants.O_DIRECTORY);
  try {
    if (ON_MAC) return await use(folder);
    const pinned = `/proc/self/fd/${handle.fd}`;
    if ((await readlink(pinned)) !== folder) throw new Refusal('A folder was moved while it was in use. Try again.');
    return await use(pinned);
  } finally {
    await handle.close();
  }
}

/** As `inFolder`, for a name in a folder. The folder is made if it is missing. */
export async function atName<T>(path: string, use: (pinned: string) => Promise<T>): Promise<T> {
  await makeReal(dirname(path));
  return inFolder(dirname(path), (folder) => use(join(folder, basename(path))));
}

/** Opens what is at a real path for reading, or fails if any part of the path has become a symlink. */
export function openReal(path: string): Promise<FileHandle> {
  return inFolder(dirname(path), (folder) => open(join(folder, basename(path)), OPEN_SAFELY));
}

/** The text of a file of git's, up to a size that none should reach. Nothing if it can't be read. */
export async function readText(path: string): Promise<string | undefined> {
  try {
    const file = await openReal(await realpath(path));
    return await text(file.createReadStream({ end: MAX_TEXT_BYTES }));
  } catch {
    return undefined;
  }
}

/** Makes the folder at a real path, and its parents. */
export async function makeReal(folder: string): Promise<void> {
  try {
    await inFolder(folder, () => Promise.resolve());
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    await atName(folder, (pinned) => mkdir(pinned)).catch((failure: unknown) => {
      if (codeOf(failure) !== 'EEXIST') throw failure;
    });
  }
}

/** Renaming a draft into place also keeps a write from reaching other hard links to the old file. */
export async function replaceFile(path: string, data: string | Uint8Array, old: Stats | undefined): Promise<void> {
  const draft = join(dirname(path), `.${randomUUID()}.tmp`);
  const file = await open(draft, OPEN_SAFELY | constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL);
  try {
    if (old) await file.chmod(old.mode & 0o777);
    if (old && process.getuid?.() === 0) await file.chown(old.uid, old.gid);
    await file.writeFile(data);
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}

/** Visits each regular file below a real path. What vanishes or is swapped meanwhile is passed over. */
export async function walk(folder: string, visit: (path: string, bytes: number) => unknown): Promise<void> {
  const folders: string[] = [];
  await inFolder(folder, async (pinned) => {
    for (const name of await readdir(pinned)) {
      const stats = await lstat(join(pinned, name)).catch(() => undefined);
      if (stats?.isFile()) visit(join(folder, name), stats.size);
      if (stats?.isDirectory()) folders.push(join(folder, name));
    }
  }).catch(() => {});
  for (const below of folders) await walk(below, visit);
}
