import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type { RunId, Session, SessionKey } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { freeCopy } from '../copies/record.js';
import type { MemberWords } from '../policy/member-words.js';
import type { TranscriptFiles } from './transcript-files.js';

const SOONEST_RETRY_MS = 200;
const LATEST_RETRY_MS = 30_000;

export const announceKey = (runId: RunId): string => `announce:${runId}`;

/** Hides children that are done with, and brings them back. */
export class Archive {
  constructor(
    private readonly parts: { files: TranscriptFiles; memberWords: MemberWords; config: Config; clock: Clock },
  ) {}

  /** Call it when a child's run ends or its binding goes. */
  schedule(tx: Transaction, { key, child, thread }: Session): void {
    const { config, clock } = this.parts;
    const afterMs = config.agents.defaults.subagents.archiveAfterMinutes * 60_000;
    if (!child || thread || (child.cleanup === 'keep' && afterMs === 0)) return;
    const dueAt = clock.now() + (child.cleanup === 'delete' ? 0 : afterMs);
    tx.deadlines.set({ kind: 'archive', subject: key, dueAt });
  }

  async archiveIfDone(tx: Transaction, key: SessionKey): Promise<void> {
    const { files, memberWords, clock } = this.parts;
    const session = await tx.sessions.get(key);
    if (!session || session.archivedAt || session.runId || session.thread) return;
    tx.include({ tree: session.treeId });
    if (session.copy?.job || (await this.isUndelivered(tx, session))) {
      const waitMs = Math.min(Math.max(clock.now() - session.activeAt, SOONEST_RETRY_MS), LATEST_RETRY_MS);
      return tx.deadlines.set({ kind: 'archive', subject: key, dueAt: clock.now() + waitMs });
    }
    await memberWords.passUp(tx, session);
    session.archivedAt = clock.now();
    freeCopy(tx, session, clock.now());
    await files.markArchived(tx, session.id, session.archivedAt);
  }

  async restore(tx: Transaction, session: Session): Promise<void> {
    if (!session.archivedAt) return;
    session.archivedAt = undefined;
    await this.parts.files.markArchived(tx, session.id, undefined);
  }

  private async isUndelivered(tx: Transaction, { key, lastRunId }: Session): Promise<boolean> {
    const run = lastRunId && (await tx.runs.get(lastRunId));
    if (!run) return false;
    if (run.live || (await tx.outbox.undeliveredBy(key)).length > 0) return true;
    const parent = run.parent && (await tx.sessions.get(run.parent.key));
    return Boolean(parent?.unrelayed.includes(run.id) || (await tx.inbox.get(announceKey(run.id))));
  }
}
