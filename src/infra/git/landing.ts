import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import type { Branch } from './checkout.js';
import type { Copy } from './copy.js';
import type { ObjectId } from './git.js';
import type { CommitInput } from './history.js';

export interface LandingInput extends CommitInput {
  /** The same for each try at one landing. */
  id: string;
  /** The change: from this commit, to this tree. */
  base: ObjectId;
  files: ObjectId;
  /** The checkout's branch. */
  onto: string;
  /** Push a branch of this name instead of moving `onto`. A later push builds on the `earlier` one. */
  push?: { name: string; earlier?: Branch };
  /** Says what is wrong with the combined result, if anything is. */
  check(commit: ObjectId): Promise<string | undefined>;
}

/** `tip` is the commit of `onto` that the change was combined with. */
export type LandingResult =
  | { kind: 'landed'; commit: ObjectId }
  | { kind: 'pushed'; tip: ObjectId; branch: Branch; url?: string }
  | { kind: 'empty'; tip: ObjectId }
  | { kind: 'conflict'; tip: ObjectId; paths: string[] }
  | { kind: 'failed'; tip: ObjectId; output: string };

const MAX_TRIES = 5;

/** Lands a change as one commit. After a crash at any point, the same input finishes it, and never lands it twice. */
export async function land(copy: Copy, input: LandingInput): Promise<LandingResult> {
  const { checkout, history, ledger } = copy;
  const { git } = history;
  const { base, files, onto, push } = input;
  // The commit that passed the check is noted before it goes anywhere.
  const noted = `refs/landings/${input.id}`;
  await refuseFiltered(copy, base, files);

  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const tip = await checkout.tip(onto);
    const checked = await git.resolve(noted);
    if (checked && push) return pushChecked(copy, checked, onto, push);
    if (checked && (await git.contains(tip, checked))) return { kind: 'landed', commit: checked };

    const { tree, conflicts } = await history.combine(base, files, tip);
    const paths = [...new Set([...conflicts, ...(await history.unresolved(base, files))])];
    if (paths.length > 0) return { kind: 'conflict', tip, paths };
    const earlier = push?.earlier?.commit;
    const ends = await Promise.all([tip, earlier ?? tip].map((commit) => git.treeOf(commit)));
    if (ends.includes(tree)) return { kind: 'empty', tip };

    const parents = earlier ? [earlier] : [];
    if (!earlier || !(await git.contains(earlier, tip))) parents.push(tip);
    const commit = await history.commit(tree, parents, input);
    const output = commit === checked ? undefined : await input.check(commit);
    if (output !== undefined) return { kind: 'failed', tip, output };
    await copy.note(noted, commit);
    if (push) return pushChecked(copy, commit, onto, push);
    if (await checkout.advance(onto, tip, commit, ledger)) return { kind: 'landed', commit };
  }
  throw new Refusal(`${literal(onto)} moved during each of ${MAX_TRIES} checks. Land again when it is quieter.`);
}

async function pushChecked(
  { checkout, history, ledger }: Copy,
  commit: ObjectId,
  onto: string,
  { name, earlier }: { name: string; earlier?: Branch },
): Promise<LandingResult> {
  const pushed = await checkout.push({ name, commit }, ledger, onto, earlier);
  const tip = await history.git.run('merge-base', commit, await checkout.tip(onto));
  return { kind: 'pushed', tip, ...pushed };
}

/** No filter runs for a copy, so such a file would land unencrypted, or whole instead of as a pointer. */
async function refuseFiltered({ checkout, history }: Copy, base: ObjectId, files: ObjectId): Promise<void> {
  const written = await history.git.fields('diff-tree', '-z', '-r', '--name-only', '--diff-filter=d', base, files);
  const [path] = await checkout.filtered(written);
  if (!path) return;
  throw new Refusal(
    `${literal(path)} is stored through a git filter, such as LFS, and those don't run for a copy. ` +
      'Have the sub-agent leave that file as it was, and commit it in the checkout yourself.',
  );
}
