import type { Place, Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';

/** Every place whose people may get to see what a session reads now, beside those where it is answering. */
export async function audienceOf(
  db: StoreReader,
  { privateTo, origin, thread, treeId }: Session,
  { readsOwnPlace }: { readsOwnPlace: boolean },
): Promise<Place[]> {
  const places = [privateTo ?? origin, thread];
  // Sessions share their conversation's files, unless they are kept in a private thread: one in a direct conversation can
  // be focused back. Their own place's words are in them anyway.
  if (!readsOwnPlace && privateTo?.kind !== 'thread') {
    places.push(origin, treeId === origin.id ? undefined : (await db.conversations.get(treeId))?.place);
  }
  return places.filter((place) => place !== undefined);
}
