import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type { RunId, Session, SessionKey } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { TranscriptFiles } from './transcript-files.js';

const SOONEST_RETRY_MS = 200;
const LATEST_RETRY_MS = 30_000;

export const announceKey = (runId: RunId): string => `announce:${runId}`;

/** Hides children that are done with, and brings them back. Needs a transaction. */
export class Archive {
  constructor(private readonly parts: { store: Store; files: TranscriptFiles; config: Config; clock: Clock }) {}

  /** Call it when a child's run ends or its binding goes. */
  schedule({ key, child, thread }: Session): void {
    const { store, config, clock } = this.parts;
    const afterMs = config.agents.defaults.subagents.archiveAfterMinutes * 60_000;
    if (!child || thread || (child.cleanup === 'keep' && afterMs === 0)) return;
    const dueAt = clock.now() + (child.cleanup === 'delete' ? 0 : afterMs);
    store.deadlines.set({ kind: 'archive', subject: key, dueAt });
  }

  async archiveIfDone(key: SessionKey): Promise<void> {
    const { store, files, clock } = this.parts;
    const session = await store.sessions.get(key);
    if (!session || session.archivedAt || session.runId || session.thread) return;
    if (await this.isUndelivered(session)) {
      const waitMs = Math.min(Math.max(clock.now() - session.activeAt, SOONEST_RETRY_MS), LATEST_RETRY_MS);
      return store.deadlines.set({ kind: 'archive', subject: key, dueAt: clock.now() + waitMs });
    }
    store.sessions.put(Object.assign(session, { archivedAt: clock.now() }));
    await files.markArchived(session.id, session.archivedAt);
  }

  async restore(session: Session): Promise<void> {
    if (!session.archivedAt) return;
    this.parts.store.sessions.put(Object.assign(session, { archivedAt: undefined }));
    await this.parts.files.markArchived(session.id, undefined);
  }

  private async isUndelivered({ key, lastRunId }: Session): Promise<boolean> {
    const { store } = this.parts;
    const run = lastRunId && (await store.runs.get(lastRunId));
    if (!run) return false;
    if (run.live || (await store.outbox.owedBy(key)).length > 0) return true;
    const parent = run.parent && (await store.sessions.get(run.parent.key));
    return Boolean(parent?.owed.includes(run.id) || (await store.inbox.get(announceKey(run.id))));
  }
}
