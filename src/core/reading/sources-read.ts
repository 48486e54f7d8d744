import { noteQuotedPerson } from '../../infra/store/quoted-people.js';
import type { PersonId, Place, Session } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import type { Access } from '../policy/access.js';
import type { Quote } from './source.js';

/** Whose words have been read, and where. */
export interface SourcesRead {
  /** The ids of people, conversations and servers. */
  ids: string[];
  /** Some of the words are not an operator's. */
  hasMemberWords: boolean;
  /** Some of the words are messages, and not just a topic or a name. */
  isHistory?: boolean;
}

/** `otherAuthors` wrote words that are no message, such as a thread's name. An unknown one counts as a member. */
export async function sourcesOf(
  db: StoreReader,
  access: Access,
  place: Place,
  quotes: Quote[],
  otherAuthors: (PersonId | undefined)[] = [],
): Promise<SourcesRead> {
  // The bot's own messages count too, since they may repeat anybody's.
  const authors = [...quotes.map(({ authorId }) => authorId), ...otherAuthors];
  if (authors.length === 0) return { ids: [], hasMemberWords: false };
  const operators = await access.operatorIds(db);
  const ids = [...authors, place.id, place.parentId, place.guildId, ...quotes.flatMap(({ placeIds }) => placeIds)];
  return {
    ids: [...new Set(ids)].filter((id) => id !== undefined),
    hasMemberWords: authors.some((id) => !id || !operators.includes(id)),
    isHistory: quotes.length > 0,
  };
}

/** Records it for policy, and so that `heddle forget` finds this conversation by any of them. */
export function noteSourcesRead(tx: Transaction, session: Session, read: SourcesRead): void {
  const { ids, hasMemberWords, isHistory } = read;
  for (const id of ids) noteQuotedPerson(tx, session.treeId, id);
  if (hasMemberWords) session.hasMemberWords = true;
  if (isHistory) session.hasReadHistory = true;
}

/** Those of these people whom a moderator has blocked in a place's server. */
export async function blockedAmong(
  db: StoreReader,
  access: Access,
  place: Place,
  ids: (PersonId | undefined)[],
): Promise<Set<PersonId | undefined>> {
  const blocked = new Set<PersonId | undefined>();
  for (const id of new Set(ids)) {
    if (id && (await access.standing(db, { id, name: '', roles: [] }, place)).kind === 'barred') blocked.add(id);
  }
  return blocked;
}
