import { Refusal } from '../../base/errors.js';
import { shorten } from '../../base/text/shorten.js';
import { type Git, GitFault, type ObjectId, SUBMODULE_MODE } from './git.js';

export interface Signature {
  name: string;
  email: string;
}

export interface CommitInput {
  message: string;
  author?: Signature;
  /** With the same time, the same input gives the same commit. */
  at: number;
}

export interface FileChange {
  path: string;
  /** Its earlier path, if it was moved. */
  from?: string;
  kind: 'added' | 'deleted' | 'changed';
  /** Lines. Both are 0 for a binary file. */
  added: number;
  removed: number;
  binary: boolean;
  /** What its lines don't show. */
  nature?: 'link' | 'submodule' | 'executable' | 'no longer executable';
}

export interface Merged {
  /** Files that conflict have git's markers. */
  tree: ObjectId;
  conflicts: string[];
}

export const HEDDLE: Signature = { name: 'Heddle', email: 'heddle@localhost' };
const MAX_MESSAGE_CHARS = 4000;

/** What conflict markers call the two sides. */
const [OURS, THEIRS] = ['newest-base', 'your-change'];
const KINDS: Record<string, FileChange['kind']> = { A: 'added', D: 'deleted' };
/** The exit codes of `git merge-tree`. */
const CONFLICT = 1;
const UNKNOWN_OPTION = 129;

/** From git's modes of a file, before and after. */
function natureOf(before: string, after: string): FileChange['nature'] {
  if (after === '120000') return 'link';
  if (after === SUBMODULE_MODE) return 'submodule';
  if (after === '100755' && before !== after) return 'executable';
  return before === '100755' && after === '100644' ? 'no longer executable' : undefined;
}

/** Compares, merges and commits the trees of a copy, with no look at its files. */
export class History {
  constructor(readonly git: Git) {}

  commit(tree: ObjectId, parents: ObjectId[], { message, author = HEDDLE, at }: CommitInput): Promise<ObjectId> {
    const date = `${Math.floor(at / 1000)} +0000`;
    const git = this.git.with({
      GIT_AUTHOR_NAME: author.name,
      GIT_AUTHOR_EMAIL: author.email,
      GIT_AUTHOR_DATE: date,
      GIT_COMMITTER_NAME: HEDDLE.name,
      GIT_COMMITTER_EMAIL: HEDDLE.email,
      GIT_COMMITTER_DATE: date,
    });
    return git.run('commit-tree', tree, ...parents.flatMap((id) => ['-p', id]), '-m', message.replaceAll('\0', ''));
  }

  /** If `tip` has commits that none of `known` has: the one before them, and their messages, oldest first. */
  async commitsSince(tip: ObjectId, known: ObjectId[]): Promise<{ start?: ObjectId; message?: string } | undefined> {
    const log = ['log', '-z', '--first-parent', '--reverse', '--format=%P%n%B', '--stdin'];
    const printed = await this.git.pipe(log, [tip, ...known.map((id) => `^${id}`)].join('\n'));
    const commits = [...printed.toString().matchAll(/(\w*)(.*)\n([^\0]*)\0/g)];
    const [first] = commits;
    if (!first) return undefined;
    // A merge, which has further parents, says nothing of the work.
    const messages = commits.flatMap(([, , further, message]) => (further ? [] : message)).join('\n');
    return { start: first[1] || undefined, message: shorten(messages.trim(), MAX_MESSAGE_CHARS) || undefined };
  }

  async changes(from: ObjectId, to: ObjectId): Promise<FileChange[]> {
    const printed = await this.git.run('diff-tree', '-z', '-r', '-M', '--raw', '--numstat', from, to);
    // First comes a raw record for each file, and then, in the same order, its counts.
    const raw = [...printed.matchAll(/:(\d+) (\d+) [^\0]+ (?:R\d+\0([^\0]+)|([A-Z]))\0([^\0]+)\0/gy)];
    const rest = printed.slice(raw.reduce((length, [record]) => length + record.length, 0));
    const counts = [...rest.matchAll(/([\d-]+)\t([\d-]+)\t(?:\0[^\0]+\0)?[^\0]+\0/gy)];
    return raw.map(([, before = '', after = '', earlier, letter = '', path = ''], i) => {
      const [, added, removed] = counts[i] ?? [];
      const lines = { added: Number(added) || 0, removed: Number(removed) || 0, binary: added === '-' };
      return { path, from: earlier, kind: KINDS[letter] ?? 'changed', ...lines, nature: natureOf(before, after) };
    });
  }

  /** A patch that `git apply` takes. It ends early, and is then longer than `maxBytes`, if it is too long. */
  patch(from: ObjectId, to: ObjectId, maxBytes: number): Promise<Buffer> {
    return this.git.pipe(['diff-tree', '-r', '-M', '--patch', '--binary', from, to], '', maxBytes);
  }

  /** Applies to `onto` the change from the commit `base` to the tree `changed`. */
  async combine(base: ObjectId, changed: ObjectId, onto: ObjectId): Promise<Merged> {
    if (onto === base) return { tree: changed, conflicts: [] };
    // Both sides are made children of `base`, so that it is the merge base even on a branch that was rewritten.
    const childWith = (content: ObjectId): Promise<ObjectId> =>
      this.commit(`${content}^{tree}`, [base], { message: 'A side of a merge', at: 1e12 });
    return this.merge(...(await Promise.all([childWith(onto), childWith(changed)])));
  }

  /** Whether `commit` has the work of `other`, be it merged, squashed or rebased. */
  async hasMerged(commit: ObjectId, other: ObjectId): Promise<boolean> {
    const { tree, conflicts } = await this.merge(commit, other);
    return conflicts.length === 0 && tree === (await this.git.treeOf(commit));
  }

  async merge(newest: ObjectId, change: ObjectId): Promise<Merged> {
    // Git reads a name that ends in "-g" and an id as that commit, and prints the whole of it in markers.
    const sides = [`${OURS}-g${newest.slice(0, 16)}`, `${THEIRS}-g${change.slice(0, 16)}`];
    const options = ['--write-tree', '-z', '--name-only', '--no-messages', '--allow-unrelated-histories'];
    const printed = await this.git.run('merge-tree', ...options, ...sides).catch((error: unknown) => {
      if (!(error instanceof GitFault)) throw error;
      if (error.code === CONFLICT && error.stdout) return error.stdout;
      throw error.code === UNKNOWN_OPTION ? new Refusal('Landing needs git 2.38 or later. Update git.') : error;
    });
    const [tree = '', ...conflicts] = printed.split('\0').slice(0, -1);
    return { tree, conflicts };
  }

  /** The files in which `combine` has left markers that are still there. */
  unresolved(from: ObjectId, to: ObjectId): Promise<string[]> {
    const markers = `-G^(<{7} ${OURS}|>{7} ${THEIRS})-g[0-9a-f]{16}`;
    return this.git.fields('diff-tree', '-z', '-r', '--name-only', markers, from, to);
  }
}
