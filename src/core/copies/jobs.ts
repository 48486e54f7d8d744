import type { Logger } from 'pino';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { Checkout } from '../../infra/git/checkout.js';
import type { Checkpoint } from '../../infra/git/copy.js';
import type { ObjectId } from '../../infra/git/git.js';
import type { Change, CopyJob } from '../../infra/store/copy-record.js';
import type { Deadline } from '../../infra/store/records.js';
import type { Store, TransactionWork } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Inbox } from '../sessions/inbox.js';
import type { Copies } from './copies.js';
import { type CopyFolders, measure } from './folders.js';
import { saveGuide } from './guide.js';
import type { Landings } from './landings.js';
import { type CopyOwner, deadlineKindOf, type JobResult, noticePlace, ownsCopy, scheduleCopy } from './record.js';
import { Removals } from './removals.js';
import { untilStopped } from './stop-landing.js';

interface Parts {
  store: Store;
  inbox: Inbox;
  outbox: Outbox;
  copies: Copies;
  folders: CopyFolders;
  landings: Landings;
  config: Config;
  log: Logger;
}

const RESTORE_TRIES = 3;
const FAILED: Record<CopyJob['kind'], string | undefined> = {
  // The turn or command that waits for the copy says why.
  make: undefined,
  restore: 'could not have its files put back',
  land: 'was not landed',
  free: 'keeps its copy, because its work could not be saved as a branch',
  discard: 'keeps its copy, which could not be discarded',
  remove: 'has a folder left that could not be removed',
};

/** Does the jobs on copies. They are deadlines, so one process does them all, and takes them up again after a crash. */
export class CopyJobs {
  private readonly closing = new AbortController();

  private readonly removals: Removals;

  constructor(private readonly parts: Parts) {
    this.removals = new Removals(parts);
  }

  async prepare({ kind, subject: key }: Deadline): Promise<TransactionWork<void>> {
    const { store, copies, log } = this.parts;
    const session = await store.sessions.get(key);
    if (!ownsCopy(session)) return () => {};
    const { job, state } = session.copy;
    if (job && deadlineKindOf(job) === kind) await this.finish(session, job);
    else if (!job && state !== 'absent' && !session.runId) {
      await copies
        .look(session, { offer: true })
        .catch((err: unknown) => log.warn({ err }, 'a copy could not be measured'));
    }
    return async (tx) => {
      const now = await tx.sessions.get(key);
      // The next job, or the end of a run, may have come while this one was being done.
      if (ownsCopy(now) && (now.copy.job || now.epoch !== session.epoch)) scheduleCopy(tx, now);
    };
  }

  /** Cuts off a check that is running. Its landing goes on at the next start. */
  close(): void {
    this.closing.abort();
  }

  private async finish(session: CopyOwner, job: CopyJob): Promise<void> {
    const { store, outbox } = this.parts;
    const result = await this.run(session, job).catch((error: unknown) => this.failure(job, error));
    this.closing.signal.throwIfAborted();
    await store.transaction({ tree: session.treeId }, async (tx) => {
      const now = await tx.sessions.get(session.key);
      if (!ownsCopy(now)) return;
      now.copy.job = undefined;
      await result(tx, now);
      if (job.kind !== 'make') await outbox.refreshCard(tx, now, { urgent: true });
    });
  }

  private run(session: CopyOwner, job: CopyJob): Promise<JobResult> {
    const { store, landings } = this.parts;
    switch (job.kind) {
      case 'make':
        return this.make(session);
      case 'restore':
        return this.restore(session, job.to);
      case 'land':
        return untilStopped(store, session.key, this.closing.signal, (signal) => landings.land(session, job, signal));
      case 'free':
        return this.removals.free(session, job);
      case 'discard':
        return this.removals.discard(session, job);
      case 'remove':
        return this.removals.remove(session);
    }
  }

  private failure(job: CopyJob, error: unknown): JobResult {
    const { outbox, log } = this.parts;
    this.closing.signal.throwIfAborted();
    if (!(error instanceof Refusal)) log.error({ err: error, job: job.kind }, 'a job on a copy failed');
    const fault = error instanceof Refusal ? error.message : 'That failed on my side; the reason is in the log.';
    return async (tx, session) => {
      const { key, child, copy } = session;
      copy.fault = fault;
      if (!FAILED[job.kind]) return;
      const text = `⚠️ ${titleOf(child)} ${FAILED[job.kind]}. ${fault}`;
      await outbox.say(tx, 'place' in job ? job.place : noticePlace(session), { text }, { sessionKey: key });
    };
  }

  private async make(session: CopyOwner): Promise<JobResult> {
    const { store, folders, config } = this.parts;
    const { root, parentKey, kept, pushed } = session.copy;
    const checkout = await Checkout.open(root, config.env);
    const saved = kept ?? pushed;
    const resumed = saved && (await checkout.has(saved.commit)) ? session.copy.base : undefined;
    const parent = resumed ? undefined : await store.sessions.get(parentKey ?? '');
    const source = ownsCopy(parent) && parent.copy.state !== 'absent' ? parent : undefined;
    // A fresh copy starts where the last one did, unless that branch has been deleted since.
    const { onto: last } = session.copy;
    const earlier = last && (resumed || (await checkout.has(`refs/heads/${last}`))) ? last : undefined;
    const onto = source?.copy.onto ?? earlier ?? (await checkout.currentBranch());
    const copy = await folders.open({ ...session, copy: { ...session.copy, onto } });

    let base: ObjectId;
    if (source) {
      const from = await folders.open(source);
      const { checkpoint } = await measure(from, source.copy);
      base = await from.asCommit(checkpoint, { message: source.child.label, at: session.createdAt });
      await copy.create(base, from);
    } else {
      base = resumed ?? (await (earlier ? checkout.tip(earlier) : checkout.head()));
      await copy.create(base);
    }
    await saveGuide(copy);
    if (resumed && saved) await copy.restore({ base, files: await copy.history.git.treeOf(saved.commit) });
    return (_tx, { copy: record }) => {
      record.state = 'made';
      record.base = base;
      record.onto = onto;
      record.undo = [];
      record.redo = [];
      if (resumed) return;
      record.change = undefined;
      record.kept = undefined;
      record.pushed = undefined;
    };
  }

  private async restore(session: CopyOwner, to: Checkpoint): Promise<JobResult> {
    const copy = await this.parts.folders.open(session);
    const restore = async (): Promise<Change> => {
      await copy.restore(to);
      return (await measure(copy, { ...session.copy, base: to.base })).change;
    };
    let change = await restore();
    // Its commands have been told to end, perhaps by another process, and one may have written since.
    for (let tries = 1; change.files !== to.files && tries < RESTORE_TRIES; tries++) change = await restore();
    return (_tx, { copy: record }) => {
      record.base = to.base;
      record.change = change;
    };
  }
}
