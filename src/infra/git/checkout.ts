import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { messageOf, Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import type { Environment } from '../workspace/processes.js';
import { Git, GitFault, type ObjectId } from './git.js';
import { Remote } from './remote.js';

/** A branch, and the commit that Heddle last put there. */
export interface Branch {
  name: string;
  commit: ObjectId;
}

const OR_SHARE = 'or set `repo.isolate: false`.';
/** These would point git at another repository, as they do when the bot is started by a hook. */
const REDIRECTING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE)$/;
const LOCK_TRIES = 20;

export const isCheckout = (folder: string): boolean => existsSync(join(folder, '.git'));

/** `wanted`, or that with a number if it is taken. */
export function freeName(wanted: string, taken: string[]): string {
  let name = wanted;
  for (let n = 2; taken.includes(name); n++) name = `${wanted}-${n}`;
  return name;
}

/** The operator's own repository. Git runs here with the operator's settings and credentials. */
export class Checkout {
  private constructor(
    private readonly git: Git,
    private readonly env: Environment,
    /** The real path of its object store, which linked worktrees share. */
    readonly objects: string,
    /** `sha1` or `sha256`. */
    readonly objectFormat: string,
  ) {}

  static async open(root: string, hostEnv: Environment): Promise<Checkout> {
    if (!isCheckout(root)) throw new Refusal(`The checkout at ${literal(root)} is gone. An operator must put it back.`);
    const env = Object.fromEntries(Object.entries(hostEnv).filter(([name]) => !REDIRECTING.test(name)));
    const git = new Git(root, env);
    const facts = await git.run('rev-parse', '--path-format=absolute', '--show-object-format', '--git-path', 'objects');
    const [objectFormat = '', objects = ''] = facts.split('\n');
    if (!objects.startsWith('/')) throw new Refusal(`This git is too old. Install 2.38 or later, ${OR_SHARE}`);
    if (existsSync(join(objects, 'info/alternates'))) {
      throw new Refusal(
        'The checkout borrows objects from another, which the sandbox would not see. ' +
          `Clone it again without \`--shared\` or \`--reference\`, ${OR_SHARE}`,
      );
    }
    return new Checkout(git, env, await realpath(objects), objectFormat);
  }

  async head(): Promise<ObjectId> {
    const commit = await this.git.resolve('HEAD');
    if (commit) return commit;
    throw new Refusal(`The checkout has no commits, so there is nothing to copy. Make a first commit, ${OR_SHARE}`);
  }

  /** Nothing for a detached head. */
  async currentBranch(): Promise<string | undefined> {
    return (await this.git.run('branch', '--show-current')) || undefined;
  }

  async tip(branch: string): Promise<ObjectId> {
    const commit = await this.git.resolve(`refs/heads/${branch}`);
    if (commit) return commit;
    throw new Refusal(`The branch ${literal(branch)} is gone from the checkout. Make it again, then land again.`);
  }

  async has(commit: ObjectId): Promise<boolean> {
    return (await this.git.resolve(`${commit}^{commit}`)) !== undefined;
  }

  /** Takes a commit of the repository `source`, with no branch. Git removes it in two weeks. */
  take(commit: ObjectId, source: string): Promise<void> {
    return this.git.fetch(source, commit);
  }

  /** Deletes a branch of ours, unless somebody has added to it or is on it. */
  async drop({ name, commit }: Branch): Promise<void> {
    if ((await this.git.resolve(`refs/heads/${name}`)) === commit) await this.git.ask('branch', '-D', name);
  }

  /** Those of these paths that go through a filter, such as LFS or git-crypt, on their way into a commit. */
  async filtered(paths: string[]): Promise<string[]> {
    const answer = await this.git.pipe(['check-attr', '-z', '--stdin', 'filter'], paths.join('\0'));
    // Each path is answered with three fields, of which the last is the value.
    const fields = answer.toString().split('\0');
    return paths.filter((_, i) => !/^(unspecified|unset)$/.test(fields[i * 3 + 2] ?? ''));
  }

  /**
   * Moves a branch from `tip` to `commit`, a child of that in the repository `source`, and with it the files of a
   * worktree that is on the branch. Returns false, and changes nothing, if the branch is no longer at `tip`.
   */
  async advance(branch: string, tip: ObjectId, commit: ObjectId, source: string): Promise<boolean> {
    await this.take(commit, source);
    const ref = `refs/heads/${branch}`;
    const worktree = await this.git.run('for-each-ref', '--format=%(worktreepath)', ref);
    for (let tries = 1; (await this.tip(branch)) === tip; tries++) {
      try {
        if (worktree) await fastForward(new Git(worktree, this.env), commit);
        else await this.git.fetch(source, `${commit}:${ref}`);
        return true;
      } catch (error) {
        if ((await this.tip(branch)) !== tip) return false;
        const isLocked = error instanceof GitFault && error.stderr.includes(".lock'");
        if (!isLocked || tries === LOCK_TRIES) {
          const fix = 'Commit or stash what is in the way there, then land again.';
          throw new Refusal(`The checkout can't take it now. ${fix} ${messageOf(error)}`);
        }
        await pause(100);
      }
    }
    return false;
  }

  /** Keeps a commit of the repository `source` as a branch. `earlier` is one of ours, which it may replace. */
  async keep(wanted: string, commit: ObjectId, source: string, earlier?: Branch): Promise<Branch> {
    const format = '--format=%(objectname) %(refname:lstrip=2) %(worktreepath)';
    const refs = await this.git.run('for-each-ref', format, 'refs/heads/heddle/');
    const taken = [...refs.matchAll(/^(\w+) (\S+) (.*)$/gm)].flatMap(([, id, other = '', worktree]) =>
      worktree || (id !== commit && id !== earlier?.commit) ? other : [],
    );
    const name = freeName(wanted, taken);
    await this.git.fetch(source, `+${commit}:refs/heads/${name}`);
    return { name, commit };
  }

  remoteOf(branch: string): Promise<Remote> {
    return Remote.of(this.git, branch);
  }
}

/** Git refuses this if it would overwrite uncommitted work, except that it would bring back a deleted file. */
async function fastForward(git: Git, commit: ObjectId): Promise<void> {
  const deleted = new Set(await git.fields('ls-files', '-z', '--deleted'));
  const written = await git.fields('diff-tree', '-z', '-r', '--name-only', '--diff-filter=d', 'HEAD', commit);
  const clash = written.find((path) => deleted.has(path));
  if (clash) throw new Refusal(`${literal(clash)} has been deleted there.`);
  await git.run('merge', '--quiet', '--ff-only', '--no-squash', '--no-autostash', '--no-overwrite-ignore', commit);
}
