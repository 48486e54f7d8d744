import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import type { Branch } from './checkout.js';
import type { Copy } from './copy.js';
import { type Delivery, type Destination, ownBranch, type PushTarget, remoteBranch } from './destinations.js';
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
  /** Push a branch instead of moving `onto`. */
  push?: PushTarget;
  /** Says what is wrong with the combined result, if anything is. */
  check(commit: ObjectId): Promise<string | undefined>;
}

/** The change, put together with all that its destination has. */
interface Combined {
  /** The commit of `onto` that it is on top of. */
  tip: ObjectId;
  /** Files that conflict have git's markers. */
  tree: ObjectId;
  /** The pushed branch, if `tree` has what others added to that. */
  review?: Branch;
}

/** The files that conflict, and the branch that they conflict with. */
interface Conflict {
  paths: string[];
  against: string;
}

export type LandingResult = Combined &
  (Delivery | { kind: 'empty' } | ({ kind: 'conflict' } & Conflict) | { kind: 'failed'; output: string });

const MAX_TRIES = 5;

/** Lands a change as one commit. After a crash at any point, the same input finishes it, and never lands it twice. */
export async function land(copy: Copy, input: LandingInput): Promise<LandingResult> {
  const { history } = copy;
  const { git } = history;
  const { base, files, onto, push } = input;
  // The commit that passed the check is noted before it goes anywhere.
  const noted = `refs/landings/${input.id}`;
  await refuseFiltered(copy, base, files);

  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const destination = await (push ? remoteBranch(copy, base, onto, push) : ownBranch(copy, base, onto));
    const checked = await git.resolve(noted);
    const found = checked && (await destination.find(checked));
    // It is not known any more whether that commit took in a review, so a later push must reckon that it did.
    if (found) return { ...found, tree: await git.treeOf(checked), review: destination.review };

    const { paths, against, ...combined } = await combine(copy, destination, input);
    if (paths.length > 0) return { kind: 'conflict', ...combined, paths, against };
    const present = await Promise.all(
      [...new Set([destination.tip, ...destination.parents])].map((id) => git.treeOf(id)),
    );
    if (present.includes(combined.tree)) return { kind: 'empty', ...combined };

    const commit = await history.commit(combined.tree, destination.parents, input);
    const output = commit === checked ? undefined : await input.check(commit);
    if (output !== undefined) return { kind: 'failed', ...combined, output };
    await copy.note(noted, commit);
    const delivery = await destination.deliver(commit);
    if (delivery) return { ...combined, ...delivery };
  }
  throw new Refusal(`The branch moved during each of ${MAX_TRIES} checks. Land again when it is quieter.`);
}

async function combine(
  { history }: Copy,
  { tip, base, review }: Destination,
  input: LandingInput,
): Promise<Combined & Conflict> {
  const { tree, conflicts } = await history.combine(base, input.files, tip);
  const paths = [...new Set([...conflicts, ...(await history.unresolved(input.base, input.files))])];
  if (paths.length > 0 || !review) return { tip, tree, paths, against: input.onto };
  const merged = await history.merge(review.commit, await history.commit(tree, [review.earlier, tip], input));
  return { tip, tree: merged.tree, review, paths: merged.conflicts, against: review.name };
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
