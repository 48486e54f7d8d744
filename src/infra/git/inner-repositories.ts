// Repositories inside a copy: submodules, and those that the sub-agent has made or cloned. The ledger borrows their
// objects to read them, so git never starts in one, and obeys none of its settings.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Branch } from './checkout.js';
import { type Git, type ObjectId, SUBMODULE_MODE } from './git.js';
import { History } from './history.js';
import { olderStashes } from './stashes.js';
import { TrackedFolder } from './tracked-folder.js';

/** Work that exists only in an inner repository. */
interface InnerWork {
  name: string;
  /** The commit that it started from, if any. */
  start?: ObjectId;
  /** A tree, or a commit. */
  files: ObjectId;
  message?: string;
}

interface CopyFolder {
  work: string;
  ledger: string;
}

export class InnerRepository {
  /** What would be lost with it: its other branches and, for a submodule, the changes to its files. */
  readonly work: InnerWork[] = [];
  private readonly history: History;

  private constructor(
    private readonly git: Git,
    private readonly copy: CopyFolder,
    /** Relative to the copy. */
    readonly path: string,
    readonly isSubmodule: boolean,
  ) {
    this.history = new History(git);
  }

  /** All of them, at any depth. `tree` holds the files of the copy's folder `below`. */
  static async findAll(git: Git, copy: CopyFolder, tree: ObjectId, below = ''): Promise<InnerRepository[]> {
    const folders = await git.run('ls-tree', '-z', '-r', '-d', tree);
    const found: InnerRepository[] = [];
    for (const [, mode, id, name = ''] of folders.matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g)) {
      const path = join(below, name);
      const folder = join(copy.work, path);
      const isSubmodule = mode === SUBMODULE_MODE;
      const isInUse = isSubmodule ? (await readdir(folder).catch(() => [])).length > 0 : existsSync(`${folder}/.git`);
      if (!isInUse) continue;
      const { borrowing, refs } = await borrow(git, folder);
      const inner = new InnerRepository(borrowing, copy, path, isSubmodule);
      found.push(inner);
      await inner.readBranches(refs);
      if (!isSubmodule || !id) continue;
      const files = await inner.readFiles(id, refs);
      found.push(...(await InnerRepository.findAll(borrowing, copy, files, path)));
    }
    return found;
  }

  /** Puts each piece of its work into the ledger as one commit, on one that stands in for the history before it. */
  async save(at: number): Promise<Branch[]> {
    const { git, history, path } = this;
    const branches: Branch[] = [];
    for (const { name, start, files, message = `Work in ${path}` } of this.work) {
      const root = start && (await history.commit(`${start}^{tree}`, [], { message: `${path} at ${start}`, at }));
      const commit = await history.commit(`${files}^{tree}`, root ? [root] : [], { message, at });
      await git.pipe(['pack-objects', '--quiet', '--revs', join(this.copy.ledger, 'objects/pack/pack')], `${commit}\n`);
      branches.push({ name, commit });
    }
    return branches;
  }

  /** The branch that it is on is left out, since its files stand for that. */
  private async readBranches(refs: Map<string, ObjectId>): Promise<void> {
    const known = idsOf(refs, /^(HEAD$|refs\/remotes\/)/);
    for (const [ref, tip] of refs) {
      const [, name] = /^refs\/(?:heads\/|(?=stash))(.+)/.exec(ref) ?? [];
      const own = name && (await this.history.commitsSince(tip, known));
      if (own) this.work.push({ name: `${this.path}-${name}`, files: tip, ...own });
    }
  }

  /** Gives the tree of a submodule's files. `pinned` is the commit that the repository around it names. */
  private async readFiles(pinned: ObjectId, refs: Map<string, ObjectId>): Promise<ObjectId> {
    const { git, copy, path } = this;
    const start = await git.resolve(`${pinned}^{commit}`);
    const index = join(copy.ledger, `${randomUUID()}.index`);
    const files = await new TrackedFolder(git, join(copy.work, path), index).save(start);
    await rm(index);
    if (start && files === (await git.treeOf(start))) return files;
    const head = refs.get('HEAD');
    const known = [...idsOf(refs, /^refs\/remotes\//), ...(start ? [start] : [])];
    const own = head ? await this.history.commitsSince(head, known) : undefined;
    this.work.push({ name: path, start, files, message: own?.message });
    return files;
  }
}

const idsOf = (refs: Map<string, ObjectId>, names: RegExp): ObjectId[] =>
  [...refs].flatMap(([name, id]) => (names.test(name) ? id : []));

/** Names each older stash, and the commit in which a stash keeps untracked files, which its own tree lacks. */
async function addStashes(git: Git, gitDir: string, refs: Map<string, ObjectId>): Promise<void> {
  const latest = refs.get('refs/stash');
  if (!latest) return;
  for (const { name, commit } of [{ name: 'stash', commit: latest }, ...(await olderStashes(gitDir))]) {
    if (await git.resolve(`${commit}^{commit}`)) refs.set(`refs/${name}`, commit);
    const untracked = await git.resolve(`${commit}^3`);
    if (untracked) refs.set(`refs/${name}-untracked`, untracked);
  }
}

/** The refs of the repository in a folder, and a git that sees its objects. A missing or broken one has no refs. */
async function borrow(git: Git, folder: string): Promise<{ borrowing: Git; refs: Map<string, ObjectId> }> {
  try {
    const gitDir = await git.run('rev-parse', '--resolve-git-dir', join(folder, '.git'));
    const borrowing = git.with({
      // Quoted, since a colon would otherwise end the path.
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(gitDir, 'objects')),
      GIT_SHALLOW_FILE: join(gitDir, 'shallow'),
    });
    const refs = await git.refsOf(gitDir);
    await borrowing.pipe(['rev-list', '--no-walk', '--stdin'], [...refs.values()].join('\n'));
    await addStashes(borrowing, gitDir, refs);
    return { borrowing, refs };
  } catch {
    return { borrowing: git, refs: new Map() };
  }
}
