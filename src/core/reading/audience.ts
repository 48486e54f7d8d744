import type { Place, Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';

/** Every place whose people may get to see what a session reads now, beside those where it is answering. */
export async function audienceOf(
  db: StoreReader,
  { privateTo, origin, thread, treeId }: Session,
  { readsOwnPlace }: { readsOwnPlace: boolean },
): Promise<Place[]> {
  const home = privateTo ?? origin;
  // Sessions that were not spoken to in private share their conversation's files. Their own place's words are in them anyway.
  const sharesFiles = !privateTo && treeId !== origin.id && !readsOwnPlace;
  const tree = sharesFiles ? (await db.conversations.get(treeId))?.place : undefined;
  return [home, thread, tree].filter((place) => place !== undefined);
}
