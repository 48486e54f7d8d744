import { LOCKS } from '../store/postgres/pool.js';
import type { Session, SessionKey } from '../store/records.js';
import type { Store } from '../store/store.js';

const IS_ALIVE = `select 1 from pg_locks where locktype = 'advisory' and classid = ${LOCKS.process} and objid = $1
  and database = (select oid from pg_database where datname = current_database())`;

/** Keeps a sub-agent with the worker that has its processes and pages, for as long as that worker lives. */
export class Affinity {
  constructor(
    private readonly store: Store,
    /** This process, which holds a lock of this number while it is connected. */
    readonly processId: number,
  ) {}

  /** The other worker that should run this session's turn, if there is one. */
  async homeOf({ workbench, worker }: Session): Promise<number | undefined> {
    if (!workbench || worker === undefined || worker === this.processId) return undefined;
    return (await this.store.query(IS_ALIVE, [worker])).length > 0 ? worker : undefined;
  }

  /** Call it after a sub-agent's turn, before its next can start. */
  async noteTurn(key: SessionKey): Promise<void> {
    const { store, processId } = this;
    const seen = await store.sessions.get(key);
    if (!seen?.workbench || seen.worker === processId) return;
    await store.transaction({ tree: seen.treeId }, async (tx) => {
      const session = await tx.sessions.get(key);
      // One that is running has been taken over by another worker.
      if (session?.workbench && session.state !== 'running') session.worker = processId;
    });
  }
}
