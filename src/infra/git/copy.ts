// A private copy of a checkout. Its folder holds:
//
//   work/     the files, with a `.git` that is the sub-agent's to do with as it likes
//   ledger/   the host's own repository, in which it saves and compares states of `work`
//   origin    a link to the checkout's objects, which both repositories borrow
//
// The host never starts git in `work/.git`, so the hooks, settings and filters there mean nothing to it.
import { randomUUID } from 'node:crypto';
import { cp, mkdir, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { atName, inFolder } from '../workspace/paths.js';
import type { Environment } from '../workspace/processes.js';
import { remove } from '../workspace/remove.js';
import type { HostView, Mount } from '../workspace/sandbox.js';
import { OWN_FOLDER } from '../workspace/workspace.js';
import type { Branch, Checkout } from './checkout.js';
import { Git, type ObjectId } from './git.js';
import { type CommitInput, History } from './history.js';
import { InnerRepository } from './inner-repositories.js';
import { olderStashes } from './stashes.js';
import { TrackedFolder } from './tracked-folder.js';

/** A state of a copy, which it can be put back to. */
export interface Checkpoint {
  /** The commit that its change is measured from. */
  base: ObjectId;
  /** The tree of its files, without those that git ignores. */
  files: ObjectId;
  /** A tree of its own git's branches and index. Without it, they are set to `base`. */
  git?: ObjectId;
}

/** The copy's own branch, and the one that it is to land on. */
export interface Branches {
  own: string;
  onto?: string;
}

/** Outranks every `.gitattributes`, which could otherwise hide a change from the diff, or settle a conflict unseen. */
const ATTRIBUTES = '* -filter -ident !working-tree-encoding !diff !merge !conflict-marker-size\n';
/** All but the one that lists the stashes. */
const LOGS = ['/logs/*', '!/logs/refs', '/logs/refs/*', '!/logs/refs/stash'];
/** What a checkpoint leaves out of `work/.git`. Objects are only ever added, so they need no undoing. */
const NOT_SAVED = ['/objects', ...LOGS, '/modules', '/lfs', '*.lock'].map((pattern) => `--exclude=${pattern}`);

export const BEFORE_LANDING = 'heddle/before-landing';

export class Copy {
  readonly work: string;
  readonly ledger: string;
  readonly history: History;
  /** What git in the sandbox needs beside `/workspace`. The paths are as they lie beside `work`. */
  readonly mounts: Mount[];
  private readonly files: TrackedFolder;
  private readonly ownGit: TrackedFolder;
  /** Only for making repositories. */
  private readonly unconfined: Git;
  /** Git in the ledger, able to read one further folder. */
  private readonly gitSeeing: (folder: string) => Git;

  constructor(
    /** A real path. */
    readonly folder: string,
    readonly checkout: Checkout,
    private readonly branches: Branches,
    { PATH }: Environment,
    /** Where there is a sandbox, the host's git runs in one too, since a command could swap a folder for a link. */
    sandbox?: HostView,
  ) {
    this.work = join(folder, 'work');
    this.ledger = join(folder, 'ledger');
    const env = { PATH, GIT_DIR: this.ledger, GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: '/dev/null' };
    // Each is a mount of its own, so that none can be swapped for a link. The next command would mount that.
    const writable = [this.work, this.ledger, join(this.ledger, 'objects')].flatMap((path) => ['--bind', path, path]);
    this.gitSeeing = (other) => {
      const readable = [checkout.objects, other, folder].flatMap((path) => ['--ro-bind', path, path]);
      return new Git(folder, env, sandbox && ['bwrap', ...sandbox.args, ...readable, ...writable, '--chdir', folder]);
    };
    const git = this.gitSeeing(folder);
    this.unconfined = new Git(folder, env);
    this.history = new History(git);
    this.files = new TrackedFolder(git, this.work, join(this.ledger, 'files.index'));
    this.ownGit = new TrackedFolder(git, join(this.work, '.git'), join(this.ledger, 'git.index'), NOT_SAVED);
    this.mounts = [
      { source: join(this.ledger, 'objects'), at: '/ledger/objects' },
      { source: checkout.objects, at: '/origin' },
    ];
  }

  /** Makes it afresh, at a commit of the checkout or of the copy `source`. */
  async create(base: ObjectId, source?: Copy): Promise<void> {
    await this.remove();
    await mkdir(this.work, { recursive: true });
    await symlink(this.checkout.objects, join(this.folder, 'origin'));
    const ownGit = join(this.work, '.git');
    await Promise.all([this.init(this.ledger, '../../origin'), this.init(ownGit, '../../../ledger/objects')]);
    await writeFile(join(this.ledger, 'info/attributes'), ATTRIBUTES);
    if (source) await this.take(source, base);
    await this.files.restore(base);
    await cp(this.files.index, join(ownGit, 'index'), { preserveTimestamps: true });
    await this.pointAt(base);
  }

  /** Gives the tree of its files, which is all that a change is measured by. */
  saveFiles(base: ObjectId): Promise<ObjectId> {
    return this.files.save(base);
  }

  async checkpoint(base: ObjectId): Promise<Checkpoint> {
    const [files, git] = await Promise.all([this.saveFiles(base), this.withOwnGit(() => this.ownGit.save())]);
    return { base, files, git };
  }

  /** Nothing else may be writing to the copy. If it is cut off, call it again. */
  async restore({ base, files, git }: Checkpoint): Promise<void> {
    await this.files.restore(files, base);
    await this.withOwnGit(async () => {
      await rm(join(this.work, '.git/index.lock'), { force: true });
      if (git) return this.ownGit.restore(git);
      const index = join(this.ledger, 'fresh.index');
      await rm(`${index}.lock`, { force: true });
      await this.history.git.with({ GIT_INDEX_FILE: index }).run('read-tree', base);
      await this.writeOwn('index', await readFile(index));
      await this.pointAt(base);
    });
  }

  /** Its files as a commit, on top of the commits that the sub-agent has made since `base`. */
  async asCommit({ base, files }: Checkpoint, input: CommitInput): Promise<ObjectId> {
    const { git } = this.history;
    const parent = await this.ownHead(base);
    return (await git.treeOf(parent)) === files ? parent : this.history.commit(files, [parent], input);
  }

  /** The messages of the commits that the sub-agent has made since `base`, oldest first. */
  async ownMessages(base: ObjectId): Promise<string | undefined> {
    return (await this.history.commitsSince(await this.ownHead(base), [base]))?.message;
  }

  /** Gives the sub-agent a commit of another copy, as a branch that it can merge. */
  async offer(branch: string, commit: ObjectId, source: Copy): Promise<void> {
    await this.take(source, commit);
    await this.withOwnGit(() => this.writeOwn(`refs/heads/${branch}`, `${commit}\n`));
  }

  /** Keeps the work as it stands within the sub-agent's reach, since a landing rewrites its files and its branch. */
  async keepBeforeLanding(checkpoint: Checkpoint, input: CommitInput): Promise<void> {
    const commit = await this.asCommit(checkpoint, input);
    await this.note(`refs/tried/${commit}`, commit);
    await this.offer(BEFORE_LANDING, commit, this);
  }

  /** The sub-agent's other branches, and its stashes, if they have commits that are neither in its change nor landed. */
  async sideBranches(base: ObjectId): Promise<Branch[]> {
    const { git } = this.history;
    const prefix = `refs/side/${randomUUID()}/`;
    const ownGit = join(this.work, '.git');
    const stashes = (await olderStashes(ownGit)).map(({ name, commit }) => `${commit}:${prefix}${name}`);
    for (const refspec of [`refs/*:${prefix}*`, ...stashes]) await this.withOwnGit(() => git.fetch(ownGit, refspec));
    const tried = await git.run('for-each-ref', '--format=%(objectname)', 'refs/tried/');
    const known = [await this.ownHead(base), ...tried.split('\n').filter(Boolean)].map((id) => `--no-merged=${id}`);
    const format = '--format=%(objectname) %(refname:lstrip=3)';
    const refs = await git.run('for-each-ref', format, ...known, `${prefix}heads/`, `${prefix}stash*`);
    const branches = [...refs.matchAll(/^(\w+) (?:heads\/)?(.+)$/gm)].map(([, commit = '', name = '']) => ({
      name,
      commit,
    }));
    // The branches that it was offered are those of its children, who keep their own work.
    return branches.filter(({ name }) => name === this.branches.own || !/^heddle\/\d/.test(name));
  }

  innerRepositories({ files }: Checkpoint): Promise<InnerRepository[]> {
    return InnerRepository.findAll(this.history.git, this, files);
  }

  /** Sets a ref of the ledger, in one step that leaves no lock behind. */
  async note(ref: string, commit: ObjectId): Promise<void> {
    const draft = join(this.ledger, randomUUID());
    await mkdir(dirname(join(this.ledger, ref)), { recursive: true });
    await writeFile(draft, `${commit}\n`, { flush: true });
    await rename(draft, join(this.ledger, ref));
  }

  remove(): Promise<void> {
    return remove(this.folder);
  }

  /** The commit that the sub-agent is on, if that comes from `base`. Otherwise `base`. */
  private async ownHead(base: ObjectId): Promise<ObjectId> {
    const { git } = this.history;
    const head = await this.withOwnGit(async () => {
      // Fetching is the one way in which git reads a repository without trusting it.
      const ref = `refs/own/${randomUUID()}`;
      await git.fetch(join(this.work, '.git'), `HEAD:${ref}`);
      return git.resolve(ref);
    });
    return head && (await git.contains(head, base)) ? head : base;
  }

  private take(source: Copy, commit: ObjectId): Promise<void> {
    return this.gitSeeing(source.folder).fetch(source.ledger, commit);
  }

  private async init(gitDir: string, borrowed: string): Promise<void> {
    const git = this.unconfined.with({ GIT_DIR: gitDir });
    await git.run('init', '--quiet', '--template=', `--object-format=${this.checkout.objectFormat}`);
    await mkdir(join(gitDir, 'info'));
    await writeFile(join(gitDir, 'info/exclude'), `/${OWN_FOLDER}/\n`);
    // Relative, so that it holds both on the host and in the sandbox.
    await writeFile(join(gitDir, 'objects/info/alternates'), `${borrowed}\n`);
    // A shallow checkout lists here the commits whose parents it lacks.
    await cp(join(this.checkout.objects, '../shallow'), join(gitDir, 'shallow')).catch(() => {});
  }

  private async pointAt(base: ObjectId): Promise<void> {
    const { own, onto } = this.branches;
    for (const name of onto ? [own, onto] : [own]) await this.writeOwn(`refs/heads/${name}`, `${base}\n`);
    await this.writeOwn('HEAD', `ref: refs/heads/${own}\n`);
  }

  /** The sub-agent may have broken or removed its `.git`. Its files count all the same. */
  private withOwnGit<T>(use: () => Promise<T>): Promise<T | undefined> {
    return inFolder(join(this.work, '.git'), use).catch(() => undefined);
  }

  /** Writes a file in `work/.git`, through no link. */
  private async writeOwn(name: string, data: string | Buffer): Promise<void> {
    await atName(join(this.work, '.git', name), async (path) => {
      await rm(path, { force: true });
      await writeFile(path, data, { flag: 'wx' });
    });
  }
}
