import { Refusal } from '../../base/errors.js';
import type { Checkpoint } from '../../infra/git/copy.js';
import type { FileChange } from '../../infra/git/history.js';
import type { JobRequest } from '../../infra/store/copy-record.js';
import type { Entry, SessionKey } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';
import { applyOmissions } from '../sessions/omissions.js';
import type { Transcript } from '../sessions/transcript.js';
import type { Copies } from './copies.js';
import { baseOf, type CopyOwner, copyOwner, requireAtRest, startJob, stillAtRest } from './record.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  copies: Copies;
}

/** What an undo or a redo has done. */
export interface Travel {
  session: CopyOwner;
  /** What the turn itself had changed. */
  files: FileChange[];
  /** The turn's transcript entries. */
  entries: Entry[];
}

/** A turn starts with what somebody asked. Notes and a fork's background that came before are no part of it. */
function turnIn(entries: Entry[]): Entry[] {
  const start = entries.findIndex((entry) => entry.type === 'input' && !/^(note|background)$/.test(entry.from));
  return entries.slice(Math.max(start, 0)).filter(({ type }) => type !== 'omit' && type !== 'cut');
}

/** Takes a sub-agent's turns back, and forward again. The transcript changes in the commit that orders the files to. */
export class Undo {
  constructor(private readonly parts: Parts) {}

  async undo(key: SessionKey, request: JobRequest): Promise<Travel> {
    const { store, transcript, copies } = this.parts;
    const session = await this.atRest(key);
    const point = session.copy.state === 'absent' ? undefined : session.copy.undo.at(-1);
    if (!point) throw new Refusal(`${titleOf(session.child)} has no turn left to undo. ${whyNoUndo(session)}`.trim());
    const copy = await copies.open(session);
    const checkpoint = await copy.checkpoint(baseOf(session.copy));
    const entries = turnIn(applyOmissions(await store.transcript.from(session.id, point.fromSeq)));
    const seqs = entries.map(({ seq }) => seq);
    const after = await this.travel(session, point.checkpoint, async (tx, now) => {
      const text = `${request.by.name} undid a turn.`;
      const { seq: omitSeq } = transcript.append(tx, now, { type: 'omit', part: 'all', seqs, text }, request.by.id);
      now.copy.undo.pop();
      now.copy.redo.push({ undone: point, checkpoint, omitSeq, firstSeq: now.firstSeq });
      now.firstSeq = point.firstSeq;
      await copies.tellParent(tx, now, request, 'is without its last turn, which a person undid');
    });
    return { session: after, entries, files: await copy.history.changes(point.checkpoint.files, checkpoint.files) };
  }

  async redo(key: SessionKey, request: JobRequest): Promise<Travel> {
    const { store, transcript, copies } = this.parts;
    const session = await this.atRest(key);
    const point = session.copy.state === 'absent' ? undefined : session.copy.redo.at(-1);
    if (!point) {
      throw new Refusal(`${titleOf(session.child)} has nothing to redo. An undone turn is gone once another has run.`);
    }
    const { checkpoint, copy } = await copies.look(session);
    const [omission] = await store.transcript.before(session.id, point.omitSeq + 1, 1);
    const seqs = omission?.type === 'omit' ? omission.seqs : [];
    const after = await this.travel(session, point.checkpoint, async (tx, now) => {
      const text = `${request.by.name} brought a turn back.`;
      transcript.append(tx, now, { type: 'omit', part: 'none', seqs, text }, request.by.id);
      now.copy.redo.pop();
      now.copy.undo.push(point.undone);
      now.firstSeq = point.firstSeq;
      await copies.tellParent(tx, now, request, 'has the turn again that was undone');
    });
    return { session: after, entries: [], files: await copy.history.changes(checkpoint.files, point.checkpoint.files) };
  }

  private async atRest(key: SessionKey): Promise<CopyOwner> {
    const session = await copyOwner(this.parts.store, key);
    requireAtRest(session);
    return session;
  }

  private async travel(
    session: CopyOwner,
    to: Checkpoint,
    rewrite: (tx: Transaction, now: CopyOwner) => Promise<void>,
  ): Promise<CopyOwner> {
    const { store, copies } = this.parts;
    await store.transaction({ tree: session.treeId }, async (tx) => {
      const now = await stillAtRest(tx, session);
      await rewrite(tx, now);
      now.told = undefined;
      // A harness can't forget part of its session, so it gets a new one, and is told what is left.
      now.harnessId = undefined;
      copies.endProcesses(tx, now);
      startJob(tx, now, { kind: 'restore', to });
    });
    const after = await copies.settled(session.key);
    if (after.copy.fault) throw new Refusal(`Its files could not be put back. ${after.copy.fault}`);
    return after;
  }
}

function whyNoUndo({ copy }: CopyOwner): string {
  if (copy.landed ?? copy.pushed) return 'What has landed can be taken back with `git revert`.';
  return copy.kept ? 'Its turns from before it was archived can only be discarded together, with `/discard`.' : '';
}
