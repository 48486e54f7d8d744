// Erasing has two steps: sessions are dropped, and then `sweep` removes all that belonged to a session that is gone.
// Whatever a crash leaves between the two, the next sweep finds.

import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Bindings } from '../../core/bindings/bindings.js';
import { discardFiles } from '../../core/delivery/spool.js';
import { transcriptFolder } from '../../core/sessions/transcript-files.js';
import { harnessKey } from '../../core/subagents/spawner.js';
import { QUOTED_PREFIX } from '../../infra/store/quoted-people.js';
import type { ConversationId, Session, SessionId, TranscriptFile } from '../../infra/store/records.js';
import { SqliteDriver } from '../../infra/store/sqlite/driver.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import { remove } from '../../infra/workspace/remove.js';
import { copiesFolder, managedWorkspace, privateWorkspaces, scratchFolder } from '../../infra/workspace/workspaces.js';
import { lacksSession } from './conditions.js';
import { filesOf, namesIn } from './files.js';
import { dropPrefix, dropRows, rowsOf } from './rows.js';

export interface EraseParts {
  store: Store;
  bindings: Bindings;
  stateDir: string;
}

const LOG_RETRY_MS = 100;

export async function dropSession(tx: Transaction, { bindings }: EraseParts, session: Session): Promise<void> {
  const { key, thread } = session;
  if (thread) await bindings.unbind(tx, thread.id);
  for (const item of await tx.inbox.of(key)) tx.inbox.delete(item.key);
  for (const ask of await tx.asks.of(key)) tx.asks.delete(ask.id);
  tx.deadlines.clear('archive', key);
  tx.deadlines.clear('wait', key);
  tx.sessions.delete(key);
}

/** Erases what a conversation's sessions share. */
export async function eraseShared({ store, stateDir }: EraseParts, tree: ConversationId): Promise<void> {
  await remove(managedWorkspace(stateDir, tree));
  await remove(privateWorkspaces(stateDir, tree));
  await remove(copiesFolder(stateDir, tree));
  await dropPrefix(store, 'notes', `${tree}:`);
  await dropPrefix(store, 'settings', harnessKey(tree, ''));
}

/** Last of all, since they are how an erasure that was cut off finds its way again. */
export const dropQuotedPeople = (store: Store, tree: ConversationId): Promise<void> =>
  dropPrefix(store, 'settings', `${QUOTED_PREFIX}${tree}:`);

/** Removes the runs and posts of sessions that are gone, and those transcripts without a session that `isDue` picks. */
export async function sweep(parts: EraseParts, isDue: (file: TranscriptFile) => boolean): Promise<void> {
  const { store, stateDir } = parts;
  const where = lacksSession(store, 'sessionKey');
  await dropRows(store, store.runs, {
    where,
    // A live one is for `checkStore` to end, so that whoever waits for it hears.
    isDoomed: (run) => !run.live,
    before: ({ id, files = [] }) => Promise.all([discardFiles(files), remove(scratchFolder(stateDir, id))]),
  });
  await dropRows(store, store.outbox, {
    where,
    isDoomed: (post) => !post.pending,
    before: (post) => discardFiles(filesOf(post)),
  });
  await dropRows(store, store.sent, { where });

  const due = new Map<ConversationId, Set<SessionId>>();
  for await (const file of rowsOf(store, store.transcriptFiles, { where: lacksSession(store, 'sessionId') })) {
    if (!isDue(file)) continue;
    due.set(file.treeId, (due.get(file.treeId) ?? new Set()).add(file.sessionId));
  }
  for (const [tree, ids] of due) await eraseTranscripts(parts, tree, ids);
}

/** Entries go before files, so that a copy which is being written just now stays empty. */
async function eraseTranscripts(parts: EraseParts, tree: ConversationId, ids: Set<SessionId>): Promise<void> {
  const { store, stateDir } = parts;
  const folder = transcriptFolder(stateDir, tree);
  // A todo list belongs to one transcript.
  await dropRows(store, store.notes, {
    prefix: `${tree}:`,
    isDoomed: (note) => 'sessionId' in note && ids.has(note.sessionId),
  });
  for (const id of ids) await dropPrefix(store, 'transcript', `${id}:`);
  for (const name of await namesIn(folder)) if (ids.has(name.split('.')[0] ?? '')) await remove(join(folder, name));
  for (const id of ids) {
    await remove(scratchFolder(stateDir, id));
    await store.transaction('everything', (tx) => tx.transcriptFiles.delete(id));
  }
}

/** Removes the copies of erased rows from SQLite's log. False if it was in use all the while. */
export async function emptyLog({ driver }: Store, tries: number): Promise<boolean> {
  if (!(driver instanceof SqliteDriver)) return true;
  while (!(await driver.emptyLog())) {
    if (--tries === 0) return false;
    await delay(LOG_RETRY_MS);
  }
  return true;
}
