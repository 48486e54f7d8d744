import type { Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';

/** Who a sub-agent is told is speaking, when that is its parent's model. */
export const PARENT = 'your parent';
const MAX_LISTED = 100;

/** The sessions above a sub-agent, nearest first. The line ends at one that has started afresh since. */
export async function ancestorsOf(
  db: StoreReader,
  { child }: Pick<Session, 'child'>,
  { withTopLevel = true } = {},
): Promise<Session[]> {
  if (!child?.parentId || (child.depth === 1 && !withTopLevel)) return [];
  const [parent] = await db.sessions.idsBetween(child.parentId, child.parentId);
  return parent ? [parent, ...(await ancestorsOf(db, parent, { withTopLevel }))] : [];
}

/** A session's descendants that are not archived, down to a depth. */
export async function descendantsOf(db: StoreReader, { id }: Session, levels = Infinity): Promise<Session[]> {
  const found: Session[] = [];
  for (const child of (await db.sessions.childrenOf(id)).reverse()) {
    found.push(child);
    if (levels > 1 && found.length < MAX_LISTED) found.push(...(await descendantsOf(db, child, levels - 1)));
  }
  return found;
}
