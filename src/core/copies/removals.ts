import type { Config } from '../../infra/config/config.js';
import type { Branch } from '../../infra/git/checkout.js';
import type { Checkpoint, Copy } from '../../infra/git/copy.js';
import type { ObjectId } from '../../infra/git/git.js';
import type { JobRequest } from '../../infra/store/copy-record.js';
import type { Store } from '../../infra/store/store.js';
import { remove } from '../../infra/workspace/remove.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Inbox } from '../sessions/inbox.js';
import type { Copies } from './copies.js';
import { CHECK_SUFFIX, type CopyFolders, copyFolder, measure } from './folders.js';
import { type CopyOwner, type JobResult, keptBranches, noticePlace, ownsCopy, unlanded } from './record.js';
import { code, copyLine, keptNotice, statOf } from './wording.js';

interface Parts {
  store: Store;
  inbox: Inbox;
  outbox: Outbox;
  copies: Copies;
  folders: CopyFolders;
  config: Config;
}

/** The jobs that end a copy. Its work goes into the checkout first, and a job of its own then removes the folder. */
export class Removals {
  constructor(private readonly parts: Parts) {}

  /** Keeps as branches whatever has not landed. */
  async free(session: CopyOwner, { at, quiet }: { at: number; quiet?: boolean }): Promise<JobResult> {
    const { branch, kept: earlier } = session.copy;
    const copy = await this.parts.folders.open(session);
    const { checkout, ledger } = copy;
    const { change, checkpoint } = await measure(copy, session.copy);
    const isWanted = unlanded({ ...session.copy, change }) && !(await this.isInParent(session, checkpoint));
    const commit = isWanted ? await copy.asCommit(checkpoint, { message: session.child.label, at }) : undefined;
    const kept = commit ? await checkout.keep(branch, commit, ledger, earlier) : undefined;
    const keptBeside: string[] = [];
    for (const { name, commit: tip } of await workBeside(copy, checkpoint, at)) {
      const wanted = `${branch}-${name === branch ? 'commits' : name.replace(/[^\w-]+/g, '-')}`;
      keptBeside.push((await checkout.keep(wanted, tip, ledger)).name);
    }
    return async (tx, now) => {
      const { key, copy: record } = now;
      record.state = 'absent';
      record.job = { kind: 'remove' };
      record.change = kept || record.pushed ? change : undefined;
      record.kept = kept;
      record.keptBeside = keptBeside;
      if (quiet || keptBranches(record).length === 0) return;
      await this.parts.outbox.say(tx, noticePlace(now), { text: keptNotice(now) }, { sessionKey: key });
    };
  }

  /** The work is left in the checkout as a commit with no branch, so that a slip of the thumb loses nothing. */
  async discard(session: CopyOwner, { at, by, place }: JobRequest & { at: number }): Promise<JobResult> {
    const { folders, inbox, outbox, copies } = this.parts;
    const { state, kept } = session.copy;
    const copy = await folders.open(session);
    const measured = state === 'absent' ? undefined : await measure(copy, session.copy).catch(() => undefined);
    if (measured && !kept && !unlanded({ ...session.copy, change: measured.change })) {
      // What has landed stays landed, and its card must go on saying so.
      const freed = await this.free(session, { at });
      return async (tx, now) => {
        await freed(tx, now);
        const lines = [`${titleOf(now.child)} had no change to discard. Its copy is removed.`, copyLine(now.copy)];
        await outbox.say(tx, place, { text: lines.filter(Boolean).join('\n') }, { sessionKey: now.key });
      };
    }
    const commit = measured ? await leaveInCheckout(copy, measured.checkpoint, session.child.label, at) : kept?.commit;
    if (kept) await copy.checkout.drop(kept);
    return async (tx, now) => {
      const { root, branch, onto, runSeq, change } = now.copy;
      const job = { kind: 'remove' } as const;
      now.copy = { root, branch, onto, runSeq, job, state: 'absent', discarded: true, shown: {}, undo: [], redo: [] };
      const note = `[system] ${by.name} discarded your change. Any further work starts from a fresh copy.`;
      inbox.note(tx, now, { text: note, person: by, place });
      await copies.tellParent(tx, now, { by, place }, 'was discarded');
      const stat = measured?.change ?? change;
      const text = `🗑️ Discarded the change of ${titleOf(now.child)}${stat ? ` (${statOf(stat)})` : ''}.`;
      const footer =
        commit &&
        `For two weeks, ${code(`git branch rescued-${now.child.number} ${commit.slice(0, 12)}`)} in the checkout brings it back.`;
      await outbox.say(tx, place, { text, footer }, { sessionKey: now.key });
    };
  }

  async remove(session: CopyOwner): Promise<JobResult> {
    const folder = copyFolder(this.parts.config.stateDir, session);
    await Promise.all([remove(folder), remove(folder + CHECK_SUFFIX)]);
    return () => {};
  }

  /** Whether the parent has merged this work, and so answers for it. */
  private async isInParent({ copy }: CopyOwner, checkpoint: Checkpoint): Promise<boolean> {
    const parent = await this.parts.store.sessions.get(copy.parentKey ?? '');
    const files = parent?.copy?.change?.files;
    if (!ownsCopy(parent) || parent.copy.state === 'absent' || !files) return false;
    const { history } = await this.parts.folders.open(parent);
    const merged = await history.combine(checkpoint.base, checkpoint.files, files).catch(() => undefined);
    return merged?.tree === files;
  }
}

/** What a copy holds beside its change: other branches, stashes, and work in the repositories inside it. */
async function workBeside(copy: Copy, checkpoint: Checkpoint, at: number): Promise<Branch[]> {
  const branches = await copy.sideBranches(checkpoint.base);
  for (const inner of await copy.innerRepositories(checkpoint)) branches.push(...(await inner.save(at)));
  return branches;
}

/** Gives a commit with the copy's files, from which all of its work can be reached. */
async function leaveInCheckout(copy: Copy, checkpoint: Checkpoint, message: string, at: number): Promise<ObjectId> {
  const change = await copy.asCommit(checkpoint, { message, at });
  // A copy that is damaged must still be one that can be discarded.
  const beside = await workBeside(copy, checkpoint, at).catch(() => []);
  const parents = [change, ...beside.map(({ commit }) => commit)];
  const commit = beside.length > 0 ? await copy.history.commit(checkpoint.files, parents, { message, at }) : change;
  await copy.checkout.take(commit, copy.ledger);
  return commit;
}
