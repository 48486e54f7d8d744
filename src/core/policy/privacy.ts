// What is said to a sub-agent in a private thread stays there, wherever the sub-agent was started. Touches no store.
import { Refusal } from '../../base/errors.js';
import type { Place, Session } from '../../infra/store/records.js';
import { link } from '../delivery/markup.js';

/** Notes that words from this place enter a session. The caller stores the session. */
export function noteWordsFrom(session: Pick<Session, 'treeId' | 'thread' | 'privateTo'>, place: Place): void {
  const isPrivate = place.private || (place.kind === 'direct' && place.id === session.thread?.id);
  if (isPrivate && place.id !== session.treeId) session.privateTo = place;
}

/** The private place that a session's words must stay in, unless this is it. */
export const keptFrom = ({ privateTo }: Session, place: Place): Place | undefined =>
  privateTo?.id === place.id ? undefined : privateTo;

/** Whether one session's model may read what another has said. */
export const mayRead = (reader: Session, session: Session): boolean =>
  !keptFrom(session, reader.privateTo ?? reader.origin);

export const WITHHELD = 'It was spoken to in a private place, so its words stay there.';

/** Refuses to have a session answer outside its private place. */
export function requireOpenTo(session: Session, place: Place): void {
  const home = keptFrom(session, place);
  if (!home) return;
  const where = home.kind === 'direct' ? 'a direct conversation' : link(home.id);
  throw new Refusal(`That run was spoken to in private, in ${where}, so it answers only there. Start a new run here.`);
}
