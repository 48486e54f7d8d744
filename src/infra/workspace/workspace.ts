import { existsSync, type Stats } from 'node:fs';
import { type FileHandle, lstat, mkdir, realpath, rm, symlink } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { Refusal } from '../../base/errors.js';
import { holdsCredentials } from './credentials.js';
import { refuseGitControl } from './git-guard.js';
import { atName, codeOf, isInside, makeReal, openReal, realPathOf, replaceFile, walk } from './paths.js';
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
  /** Set for a folder that conversations share: the workspace whose `OWN_FOLDER` is seen in place of the one here. */
  own?: Workspace;
  /** Counts as full until it is first measured. */
  private usage = { measuredBytes: Number.POSITIVE_INFINITY, addedBytes: 0 };
  private oneWriteAtATime = pLimit(1);

  constructor(
    /** Absolute. It is made on first use. */
    readonly root: string,
    /** Set for managed workspaces. */
    readonly limitBytes?: number,
    /** Set for a private copy of a repository: the folders that its git borrows objects from. */
    readonly gitMounts?: Mount[],
  ) {}

  /** The same folder as one conversation sees it. Even if it is read-only, `OWN_FOLDER` can be written. */
  viewFor(own: Workspace, { isReadOnly = false } = {}): Workspace {
    const view = new Workspace(this.root);
    view.own = own;
    view.isReadOnly = isReadOnly;
    view.oneWriteAtATime = this.oneWriteAtATime;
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

  /** The real folder on the host that `path` is relative to. */
  rootOf(path: string): Promise<string> {
    return this.at(path, async (_real, root) => root);
  }

  /** Opens a regular file for reading. The caller closes it. */
  open(path: string): Promise<FileHandle> {
    return this.at(path, async (real, root) => {
      if (!this.gitMounts && (await holdsCredentials(root, real))) {
        throw new Refusal(`"${path}" holds the host's git credentials. A command sees the rest of it.`);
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

  async makeFolder(path: string): Promise<void> {
    await this.at(path, makeReal);
    await this.linkOnHost(path);
  }

  /** Lets programs outside the sandbox find a path of `own` in this folder. Tools and the sandbox see no such links. */
  async linkOnHost(path: string): Promise<void> {
    const target = this.own && join(this.own.root, path);
    if (!target || !existsSync(target)) return;
    await atName(join(await this.realRoot(), path), async (link) => {
      await rm(link, { force: true });
      await symlink(target, link);
    });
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
    const write = async (real: string, root: string, holder: Workspace): Promise<void> => {
      if (holder.isReadOnly) throw new Refusal(READ_ONLY);
      // A copy's hooks never run on the host, so those among its files can be worked on.
      await refuseGitControl(root, real, { hooksToo: !this.gitMounts });
      const old = await lstat(real).catch(() => undefined);
      if (old) requireFile(path, old);
      const data = await content();
      await holder.reserve(Buffer.byteLength(data) - (old?.size ?? 0));
      await atName(real, (pinned) => replaceFile(pinned, data, old));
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

  /** Runs `use` on the real path that `path` leads to, if that is inside the root. `holder` is this, or `own`. */
  private async at<T>(path: string, use: (real: string, root: string, holder: Workspace) => Promise<T>): Promise<T> {
    try {
      const root = await this.realRoot();
      const named = resolve(root, path);
      const base = [root, this.root, SANDBOX_ROOT].find((folder) => isInside(folder, named));
      const inside = base && join(root, relative(base, named));
      const ownFolder = join(root, OWN_FOLDER);
      if (this.own && inside && isInside(ownFolder, inside)) return await this.own.at(relative(root, inside), use);
      const real = inside && (await realPathOf(inside));
      if (!real || !isInside(root, real) || (this.own && isInside(ownFolder, real))) {
        throw new Refusal(`"${path}" leads outside the workspace. Use a path inside it, such as "notes/plan.md".`);
      }
      return await use(real, root, this);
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
