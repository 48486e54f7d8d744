import { randomUUID } from 'node:crypto';
import { link, rename, rm } from 'node:fs/promises';
import type { Git, ObjectId } from './git.js';

/** What a folder holds. */
export interface Snapshot {
  tree: ObjectId;
  /** Repositories inside it, which the tree leaves out. */
  nested: string[];
}

/**
 * A folder that can be saved as a git tree, and put back. Only plumbing commands are used: `git add` and `git status`
 * would enter a repository inside the folder, and obey its settings.
 */
export class TrackedFolder {
  private readonly git: Git;

  constructor(
    git: Git,
    folder: string,
    /** Remembers sizes and times, so that unchanged files are not read again. */
    readonly index: string,
    /** Options of `git ls-files` that say which new files don't count. */
    private readonly excludes: string[],
  ) {
    this.git = git.with({ GIT_WORK_TREE: folder });
  }

  /** The files of `base` count even if they are excluded. */
  save(base?: ObjectId): Promise<Snapshot> {
    return this.withIndex(async (git) => {
      const nested = await this.scan(git, base);
      return { tree: await git.run('write-tree'), nested };
    });
  }

  /** Makes the folder hold `tree`. Excluded files stay as they are. */
  restore(tree: ObjectId, base?: ObjectId): Promise<void> {
    return this.withIndex(async (git) => {
      await this.scan(git, base);
      await git.run('-c', 'checkout.workers=0', 'read-tree', '-u', '--reset', tree);
    });
  }

  /** Brings the index up to date with the folder. */
  private async scan(git: Git, base?: ObjectId): Promise<string[]> {
    if (base) await git.run('read-tree', '--reset', base);
    // Names need not be UTF-8, and Latin-1 gives back any bytes.
    const list = async (...args: string[]): Promise<string[]> =>
      (await git.pipe(args)).toString('latin1').split('\0').slice(0, -1);
    const update = async (names: string[], ...options: string[]): Promise<void> => {
      const input = Buffer.from(names.join('\0'), 'latin1');
      if (names.length > 0) await git.pipe(['update-index', '-z', ...options, '--stdin'], input);
    };
    const [changes, others] = await Promise.all([
      list('diff-files', '-z', '--name-status', '--ignore-submodules=dirty'),
      list('ls-files', '-z', '--others', ...this.excludes),
    ]);
    // A change is two fields: a letter, and a name.
    const deleted = changes.filter((_, i) => i % 2 === 1 && changes[i - 1] === 'D');
    const changed = changes.filter((_, i) => i % 2 === 1 && changes[i - 1] !== 'D');
    await update(deleted, '--force-remove');
    await update([...changed, ...others.filter((name) => !name.endsWith('/'))], '--add', '--remove', '--replace');
    return others.filter((name) => name.endsWith('/')).map((name) => Buffer.from(name, 'latin1').toString());
  }

  /** Each use gets an index of its own, so that none waits for another, and a crash leaves no lock behind. */
  private async withIndex<T>(use: (git: Git) => Promise<T>): Promise<T> {
    const own = `${this.index}.${randomUUID()}`;
    // Git takes a missing index for an empty one.
    await link(this.index, own).catch(() => {});
    try {
      const result = await use(this.git.with({ GIT_INDEX_FILE: own }));
      await rename(own, this.index);
      return result;
    } finally {
      await rm(own, { force: true });
    }
  }
}
