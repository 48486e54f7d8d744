import { randomUUID } from 'node:crypto';
import { link, rename, rm } from 'node:fs/promises';
import { type Git, type ObjectId, SUBMODULE_MODE } from './git.js';

/** A record of `git diff-files --raw -z`: a file's modes before and after, and its name. */
const CHANGE = /:(\d+) (\d+) [^\0]+\0([^\0]+)\0/g;
const ABSENT_MODE = '000000';
/** Names need not be UTF-8, and Latin-1 gives back any bytes. */
const NAME_ENCODING = 'latin1';

/**
 * A folder that can be saved as a git tree, and put back. The files of a repository inside it count like any others,
 * but a submodule stays at the commit that it had. Only plumbing commands are used: `git add` and `git status` would
 * enter such a repository, and obey its settings.
 */
export class TrackedFolder {
  private readonly git: Git;

  constructor(
    git: Git,
    folder: string,
    /** Remembers sizes and times, so that unchanged files are not read again. */
    readonly index: string,
    /** Options of `git ls-files` that say which new files don't count. */
    private readonly excludes = ['--exclude-standard'],
  ) {
    this.git = git.with({ GIT_WORK_TREE: folder });
  }

  /** Gives the tree of its files. Those of `base` count even if they are excluded. */
  save(base?: ObjectId): Promise<ObjectId> {
    return this.withIndex(async (git) => {
      await this.scan(git, base);
      return git.run('write-tree');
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
  private async scan(git: Git, base?: ObjectId): Promise<void> {
    if (base) await git.run('read-tree', '--reset', base);
    const changes = await git.pipe(['diff-files', '-z', '--raw', '--ignore-submodules=dirty']);
    const gone: string[] = [];
    const changed: string[] = [];
    for (const [, before, after, name = ''] of changes.toString(NAME_ENCODING).matchAll(CHANGE)) {
      if (after !== ABSENT_MODE && after !== SUBMODULE_MODE) changed.push(name);
      else if (before !== after) gone.push(name);
    }
    await updateIndex(git, gone, '--force-remove', '--stdin');
    await updateIndex(git, [...changed, ...(await this.newFiles(git))], '--add', '--remove', '--replace', '--stdin');
  }

  /**
   * Git lists a repository as one name with a slash, unless the index has a file in it. So each gets a placeholder
   * there. Those are returned too, and since no such files exist, updating them removes them.
   */
  private async newFiles(git: Git): Promise<string[]> {
    const placeholders = new Map<string, string>();
    for (;;) {
      const listed = await git.pipe(['ls-files', '-z', '--others', ...this.excludes]);
      const names = listed.toString(NAME_ENCODING).split('\0').slice(0, -1);
      const repositories = names.filter((name) => name.endsWith('/') && !placeholders.has(name));
      if (repositories.length === 0) return [...names.filter((name) => !name.endsWith('/')), ...placeholders.values()];
      const empty = await git.run('hash-object', '--stdin');
      for (const name of repositories) placeholders.set(name, name + randomUUID());
      const entries = repositories.map((name) => `100644 ${empty}\t${placeholders.get(name)}`);
      await updateIndex(git, entries, '--index-info');
    }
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

async function updateIndex(git: Git, lines: string[], ...options: string[]): Promise<void> {
  if (lines.length > 0)
    await git.pipe(['update-index', '-z', ...options], Buffer.from(lines.join('\0'), NAME_ENCODING));
}
