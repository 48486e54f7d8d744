// Where a landing goes: the checkout's own branch, or a branch on its remote for a pull request.
import { type Branch, freeName } from './checkout.js';
import type { Copy } from './copy.js';
import type { ObjectId } from './git.js';
import { pullRequestUrl } from './remote.js';

/** `tip` is the commit that the copy's change is measured from afterwards. */
export type Delivery =
  { kind: 'landed'; tip: ObjectId } | { kind: 'pushed'; tip: ObjectId; branch: Branch; url?: string };

/** A destination as it is at one moment. */
export interface Destination {
  /** The newest commit of the branch that the change is meant for. */
  tip: ObjectId;
  /** The commit from which the change is still to be delivered. */
  base: ObjectId;
  /** Those of the new commit. */
  parents: ObjectId[];
  /** The branch of an `earlier` push, if others have added to it since. */
  review?: Branch & { earlier: ObjectId };
  /** Whether this commit has arrived already. */
  find(commit: ObjectId): Promise<Delivery | undefined>;
  /** Gives nothing if the destination has moved meanwhile. */
  deliver(commit: ObjectId): Promise<Delivery | undefined>;
}

/** The branch to push. A later push builds on the `earlier` one. */
export interface PushTarget {
  name: string;
  earlier?: Branch;
}

export async function ownBranch(
  { checkout, history, ledger }: Copy,
  base: ObjectId,
  onto: string,
): Promise<Destination> {
  const tip = await checkout.tip(onto);
  return {
    tip,
    base,
    parents: [tip],
    find: async (commit) => ((await history.git.contains(tip, commit)) ? { kind: 'landed', tip: commit } : undefined),
    deliver: async (commit) =>
      (await checkout.advance(onto, tip, commit, ledger)) ? { kind: 'landed', tip: commit } : undefined,
  };
}

export async function remoteBranch(copy: Copy, base: ObjectId, onto: string, target: PushTarget): Promise<Destination> {
  const { checkout, history, ledger } = copy;
  const { git } = history;
  const remote = await checkout.remoteOf(onto);
  const branches = await remote.fetch(onto, `${target.name}*`);
  const tip = branches.get(onto) ?? (await checkout.tip(onto));
  const { name = freeName(target.name, [...branches.keys()]), ...start } = await afterEarlierPush(
    copy,
    { tip, base, parents: [tip] },
    branches,
    target.earlier,
  );
  const pushed = async (branch: Branch): Promise<Delivery> => ({
    kind: 'pushed',
    tip: await git.run('merge-base', branch.commit, tip),
    branch,
    url: pullRequestUrl(remote.address, onto, branch.name),
  });
  return {
    ...start,
    async find(commit) {
      for (const [name, head] of branches) if (await git.contains(head, commit)) return pushed({ name, commit });
      return undefined;
    },
    async deliver(commit) {
      await checkout.take(commit, ledger);
      return (await remote.push(name, commit, branches.get(name))) ? pushed({ name, commit }) : undefined;
    },
  };
}

type Start = Pick<Destination, 'tip' | 'base' | 'parents' | 'review'> & { name?: string };

/** A push goes on with the branch of an earlier one, unless that has been merged or rewritten. */
async function afterEarlierPush(
  { history }: Copy,
  fresh: Start,
  branches: Map<string, ObjectId>,
  earlier: Branch | undefined,
): Promise<Start> {
  const { git } = history;
  const { tip, base } = fresh;
  if (!earlier || !(await git.resolve(`${earlier.commit}^{commit}`))) return fresh;
  const { name } = earlier;
  const head = branches.get(name) ?? earlier.commit;
  if (await history.hasMerged(tip, head)) {
    return (await history.hasMerged(base, head)) ? fresh : { ...fresh, base: earlier.commit };
  }
  if (!(await git.contains(head, earlier.commit))) return fresh;
  const parents = (await git.contains(head, tip)) ? [head] : [head, tip];
  const review = head === earlier.commit ? undefined : { name, commit: head, earlier: earlier.commit };
  return { tip, base, parents, review, name };
}
