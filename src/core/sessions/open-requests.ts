// A person's request stays open while sub-agents work on it, and until their results have been passed on.
import type { Run, Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';

/** The runs under way whose results will give this session a turn. */
export async function runsToHearFrom(db: StoreReader, { key }: Session): Promise<Run[]> {
  const live = await db.runs.liveUnder(key);
  return live.filter(({ awaited, deliver }) => awaited || deliver === 'relay' || deliver === 'parent');
}

export const isForSameRequest = (one: Run, other: Run): boolean =>
  one.requester.id === other.requester.id && one.requestId === other.requestId;

/** When the oldest open request started its sub-agents, or `Infinity` if none is open. */
export async function openRequestsSince(db: StoreReader, session: Session): Promise<number> {
  const unrelayed = await Promise.all(session.unrelayed.map((id) => db.runs.get(id)));
  const runs = [...(await runsToHearFrom(db, session)), ...unrelayed.filter((run) => run !== undefined)];
  return Math.min(...runs.map(({ createdAt }) => createdAt));
}
