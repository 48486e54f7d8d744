import { randomUUID } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { type FileHandle, lstat, mkdir, open, readdir, realpath, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { Refusal } from '../../base/errors.js';
import { configWithoutCredentials, refuseGitControl } from './git-guard.js';
import { codeOf, inFolder, isInside, makeReal, OPEN_SAFELY, openReal, realPathOf } from './paths.js';
import type { Mount } from './sandbox.js';

/** Where a sandboxed command sees the workspace. Paths copied from its output work here too. */
export const SANDBOX_ROOT = '/workspace';

/** Holds attachments and run outputs, apart from the files that people work on. */
export const OWN_FOLDER = '.heddle';

export const READ_ONLY =
  "Only an operator's own turn may change this checkout. Spawn a sub-agent, which gets a copy to work in.";

/** Others write to the folder too, so it is measured again after this share of the limit was written. */
const REMEASURE_SHARE = 1 / 16;

const ADVICE: Record<string, string> = {
  ENOENT: 'does not exist. Check the name; paths are relative to the workspace.',
  ENOTDIR: 'leads through something that is not a folder. Check each part of the path.',
  ELOOP: 'is a symlink that leads to no file in the workspace. Use the path of the file itself.',
  ENXIO: 'is not a regular file. Name a regular file.',
  EACCES: "is closed to the bot's user. Change its permissions, or use another path.",
  EPERM: "is closed to the bot's user. Change its permissions, or use another path.",
  EROFS: 'is on a read-only disk. Use another path.',
  ENOSPC: 'could not be written because the disk is full. Free some space.',
  ENAMETOOLONG: 'is too long. Use a shorter name.',
  ERR_INVALID_ARG_VALUE: 'has a NUL character in it. Leave that out.',
};

export interface WorkspaceFile {
  /** Relative to the workspace. */
  path: string;
  bytes: number;
}

/** A folder that tools work in and cannot leave. Whatever a caller can mend is thrown as a `Refusal`. */
export class Workspace {
  isReadOnly = false;
  /** Counts as full until it is first measured. */
  private usage = { measuredBytes: Number.POSITIVE_INFINITY, addedBytes: 0 };
  private readonly oneWriteAtATime = pLimit(1);

  constructor(
    /** Absolute. It is made on first use. */
    readonly root: string,
    /** Set for managed workspaces. */
    readonly limitBytes?: number,
    /** Set for a private copy of a repository: the folders that its git borrows objects from. */
    readonly gitMounts?: Mount[],
  ) {}

  /** The same folder, for a turn that may change nothing in it but `OWN_FOLDER`. */
  readOnly(): Workspace {
    const view = new Workspace(this.root, this.limitBytes);
    view.isReadOnly = true;
    return view;
  }

  /** The root without symlinks. Makes it if it is missing. */
  async realRoot(): Promise<string> {
    return realpath(this.root).catch(async () => {
      await mkdir(this.root, { recursive: true });
      return realpath(this.root);
    });
  }

  /** Where `path` leads at this moment, relative to the root and without symlinks. It need not exist. */
  locate(path: string): Promise<string> {
    return this.at(path, async (real, root) => relative(root, real) || '.');
  }

  /** Opens a regular file for reading. The caller closes it. */
  open(path: string): Promise<FileHandle> {
    return this.at(path, async (real, root) => {
      if (basename(real).toLowerCase() === 'config' && (await configWithoutCredentials(root))?.path === real) {
        throw new Refusal(`"${path}" holds the host's git credentials. \`git config --list\` shows the rest of it.`);
      }
      const file = await openReal(real);
      try {
        requireFile(path, await file.stat());
        return file;
      } catch (error) {
        await file.close();
        throw error;
      }
    });
  }

  /** The whole file. One of more than `maxBytes` is refused. */
  async read(path: string, maxBytes: number): Promise<Buffer> {
    const file = await this.open(path);
    try {
      const { size } = await file.stat();
      if (size > maxBytes) {
        throw new Refusal(`"${path}" has ${size} bytes, and the limit is ${maxBytes}. Use a smaller file.`);
      }
      // It may still be growing, so read no more than was measured.
      return size === 0 ? Buffer.alloc(0) : await buffer(file.createReadStream({ end: size - 1, autoClose: false }));
    } finally {
      await file.close();
    }
  }

  /** Makes or replaces a file in one step, and makes its parent folders. Git's own files and hooks are refused. */
  write(path: string, data: string | Uint8Array): Promise<void> {
    return this.change(path, () => Promise.resolve(data));
  }

  /** Rewrites a file from its content, with no other write of this workspace in between. */
  update(path: string, maxBytes: number, edit: (old: Buffer) => string): Promise<void> {
    return this.change(path, async () => edit(await this.read(path, maxBytes)));
  }

  makeFolder(path: string): Promise<void> {
    return this.at(path, makeReal);
  }

  /** The regular files below a folder, sorted; none if it is missing. Symlinks in it are not followed. */
  files(folder: string): Promise<WorkspaceFile[]> {
    return this.at(folder, async (real, root) => {
      const found: WorkspaceFile[] = [];
      await walk(real, (path, bytes) => found.push({ path: relative(root, path), bytes }));
      return found.sort((a, b) => (a.path < b.path ? -1 : 1));
    });
  }

  /** Adds up the files afresh. Call it when something other than `write` has changed them. */
  async measureBytes(): Promise<number> {
    let total = 0;
    await walk(await this.realRoot(), (_path, bytes) => (total += bytes));
    this.usage = { measuredBytes: total, addedBytes: 0 };
    return total;
  }

  /** One change at a time, so that none is lost and each is counted against the limit before the next. */
  private change(path: string, content: () => Promise<string | Uint8Array>): Promise<void> {
    const write = async (real: string, root: string): Promise<void> => {
      if (this.isReadOnly && !isInside(join(root, OWN_FOLDER), real)) throw new Refusal(READ_ONLY);
      // A copy's hooks never run on the host, so those among its files can be worked on.
      await refuseGitControl(root, real, { hooksToo: !this.gitMounts });
      const old = await lstat(real).catch(() => undefined);
      if (old) requireFile(path, old);
      const data = await content();
      await this.reserve(Buffer.byteLength(data) - (old?.size ?? 0));
      await makeReal(dirname(real));
      await inFolder(dirname(real), (folder) => replace(join(folder, basename(real)), data, old));
    };
    return this.oneWriteAtATime(() => this.at(path, write));
  }

  private async reserve(bytes: number): Promise<void> {
    const limit = this.limitBytes;
    if (limit === undefined || bytes <= 0) return;
    const fits = (): boolean => this.usage.measuredBytes + this.usage.addedBytes + bytes <= limit;
    if (!fits() || this.usage.addedBytes > limit * REMEASURE_SHARE) await this.measureBytes();
    if (!fits()) {
      throw new Refusal(
        `The workspace would pass its limit of ${limit} bytes. Delete or empty some files, ` +
          'or ask an operator to raise limits.workspaceBytes.',
      );
    }
    this.usage.addedBytes += bytes;
  }

  /** Runs `use` on the real path that `path` leads to, if that is inside the root. */
  private async at<T>(path: string, use: (real: string, root: string) => Promise<T>): Promise<T> {
    try {
      const root = await this.realRoot();
      const named = resolve(root, path);
      const base = [root, this.root, SANDBOX_ROOT].find((folder) => isInside(folder, named));
      const real = base && (await realPathOf(join(root, relative(base, named))));
      if (!real || !isInside(root, real)) {
        throw new Refusal(`"${path}" leads outside the workspace. Use a path inside it, such as "notes/plan.md".`);
      }
      return await use(real, root);
    } catch (error) {
      const advice = ADVICE[codeOf(error) ?? ''];
      throw advice ? new Refusal(`"${path.slice(0, 300)}" ${advice}`, { cause: error }) : error;
    }
  }
}

function requireFile(path: string, stats: Stats): void {
  if (stats.isDirectory()) throw new Refusal(`"${path}" is a folder. Name a file in it.`);
  if (!stats.isFile()) throw new Refusal(`"${path}" is a symlink, pipe or device. Name a regular file.`);
}

/** Renaming a draft into place also keeps a write from reaching other hard links to the old file. */
async function replace(path: string, data: string | Uint8Array, old: Stats | undefined): Promise<void> {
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
async function walk(folder: string, visit: (path: string, bytes: number) => unknown): Promise<void> {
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
