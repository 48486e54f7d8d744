import { NOTES_OF } from '../../core/memory/memory.js';
import { QUOTED_PREFIX } from '../../infra/store/quoted-people.js';
import type { ConversationId, Place, Run, Session, SessionId, SessionKey } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { fieldIn, holds } from './conditions.js';
import { rowsOf } from './rows.js';

export interface ErasureSubject {
  kind: 'person' | 'conversation' | 'server';
  id: string;
}

/**
 * What must go for a subject to be forgotten. Words spread within a conversation, into summaries, forks, results,
 * files and notes, and beyond it only as a channel's notes. So each conversation that holds any of them goes whole.
 */
export interface ErasureScope {
  trees: Set<ConversationId>;
  sessions: Session[];
  liveRuns: Run[];
  /** The ids of schedules. */
  schedules: string[];
}

/** Whether a place is the subject's own: a person's DM, a conversation or its thread, or a part of a server. */
export function isOwnPlace({ kind, id }: ErasureSubject, place: Place | undefined): boolean {
  const ids = { person: [place?.personId], conversation: [place?.id, place?.parentId], server: [place?.guildId] };
  return ids[kind].includes(id);
}

async function treesOf(store: Store, subject: ErasureSubject): Promise<Set<ConversationId>> {
  const { kind, id } = subject;
  const trees = new Set<ConversationId>();
  const concerns = (place?: Place, personId?: string): boolean =>
    isOwnPlace(subject, place) || (kind === 'person' && personId === id);
  const addTreeOf = async (key: SessionKey = ''): Promise<void> => {
    const session = await store.sessions.get(key);
    if (session) trees.add(session.treeId);
  };

  const naming = { where: holds(id) };
  const places = new Set<ConversationId>(kind === 'conversation' ? [id] : []);
  for await (const { place, lapsed } of rowsOf(store, store.conversations, naming)) {
    if (!concerns(place)) continue;
    places.add(place.id);
    trees.add(place.id);
    await addTreeOf(lapsed?.sessionKey);
  }
  for await (const { treeId, origin, thread, child } of rowsOf(store, store.sessions, naming)) {
    if (concerns(origin, child?.owner.id) || concerns(thread)) trees.add(treeId);
  }
  for await (const run of rowsOf(store, store.runs, naming))
    if (concerns(run.place, run.requester.id)) trees.add(run.treeId);
  for await (const item of rowsOf(store, store.inbox, naming))
    if (concerns(item.place, item.person.id)) await addTreeOf(item.sessionKey);
  for await (const sent of rowsOf(store, store.sent, { where: fieldIn(store, 'conversationId', places) }))
    await addTreeOf(sent.sessionKey);
  for await (const { key, value } of rowsOf(store, store.settings, { prefix: QUOTED_PREFIX, ...naming }))
    if (key.endsWith(`:${id}`)) trees.add(value);
  if (kind === 'conversation') return trees;

  for await (const { treeId, place, person } of rowsOf(store, store.schedules, naming))
    if (concerns(place, person.id)) trees.add(treeId);
  if (kind === 'server') return trees;
  const sessionIds = new Set<SessionId>();
  for await (const entry of rowsOf(store, store.transcript, { where: holds(`"personId":"${id}"`) }))
    sessionIds.add(entry.sessionId);
  for (const sessionId of sessionIds) {
    const file = await store.transcriptFiles.get(sessionId);
    if (file) trees.add(file.treeId);
  }
  return trees;
}

export async function erasureScopeOf(store: Store, subject: ErasureSubject): Promise<ErasureScope> {
  const trees = await treesOf(store, subject);
  // A channel's note may repeat anybody's words, and its threads are shown it.
  for await (const { key, value } of rowsOf(store, store.settings, { prefix: QUOTED_PREFIX, where: holds(NOTES_OF) }))
    if (trees.has(key.split(NOTES_OF)[1] ?? '')) trees.add(value);
  return erasureScopeWithin(store, trees);
}

/** What these conversations hold now. */
export async function erasureScopeWithin(store: Store, trees: Set<ConversationId>): Promise<ErasureScope> {
  const scope: ErasureScope = { trees, sessions: [], liveRuns: [], schedules: [] };
  for await (const session of rowsOf(store, store.sessions, { where: fieldIn(store, 'treeId', trees) }))
    scope.sessions.push(session);
  for (const tree of trees) {
    scope.liveRuns.push(...(await store.runs.liveIn(tree)));
    scope.schedules.push(...(await store.schedules.inConversation(tree)).map(({ id }) => id));
  }
  return scope;
}
