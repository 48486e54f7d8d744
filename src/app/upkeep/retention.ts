import { join } from 'node:path';
import { freeCopy } from '../../core/copies/record.js';
import type { ConversationId, Session, SessionKey } from '../../infra/store/records.js';
import { lockStateDir, storeFile } from '../../infra/store/sqlite/driver.js';
import type { StoreReader } from '../../infra/store/store.js';
import { endOf } from '../../infra/store/tables.js';
import { remove } from '../../infra/workspace/remove.js';
import { dropQuotedPeople, dropSession, type EraseParts, emptyLog, eraseShared, sweep } from './erase.js';
import { changedAt, namesIn } from './files.js';
import { dropRows, giveWay, rowsOf } from './rows.js';

/** Erases what has been idle since before `cutoff`: sub-agents one by one, and a conversation once all of it is. */
export async function expire(parts: EraseParts, cutoff: number): Promise<void> {
  const { store } = parts;
  const undelivered = new Set(
    [...(await store.outbox.failed()), ...(await store.outbox.pending())].map((post) => post.sessionKey),
  );
  const looksIdle = ({ key, state, turn, runId, thread, unrelayed, activeAt }: Session): boolean =>
    activeAt < cutoff &&
    state === 'idle' &&
    !turn &&
    !runId &&
    !thread &&
    unrelayed.length === 0 &&
    !undelivered.has(key);
  /** The session as it is now, if it is still idle and its last result has arrived. */
  const ifIdle = async (db: StoreReader, key: SessionKey): Promise<Session | undefined> => {
    const session = await db.sessions.get(key);
    if (!session || !looksIdle(session)) return undefined;
    const run = await db.runs.get(session.lastRunId ?? '');
    const parent = await db.sessions.get(run?.parent?.key ?? '');
    return run && (run.live || parent?.unrelayed.includes(run.id)) ? undefined : session;
  };
  const dropIfIdle = async (key: SessionKey): Promise<void> => {
    await store.transaction('everything', async (tx) => {
      const session = await ifIdle(tx, key);
      // Its work is first kept as a branch, and the next pass erases it.
      if (!session || !freeCopy(tx, session, session.activeAt)) return;
      await dropSession(tx, parts, session);
      // It may have been archived long after it was last active.
      const file = await tx.transcriptFiles.get(session.id);
      if (file) file.archivedAt = undefined;
    });
    await giveWay();
  };

  const tops = new Map<ConversationId, SessionKey[]>();
  const active = new Set<ConversationId>();
  for await (const session of rowsOf(store, store.sessions)) {
    const { key, child, treeId: tree } = session;
    if (!looksIdle(session)) active.add(tree);
    else if (child) await dropIfIdle(key);
    else tops.set(tree, [...(tops.get(tree) ?? []), key]);
  }
  const erased = new Set<ConversationId>();
  for (const [tree, keys] of tops) {
    if (active.has(tree) || (await store.schedules.inConversation(tree)).length > 0) continue;
    const children = await store.sessions.labelledBetween(tree, '', endOf(''));
    if (children.length > 0 || !(await Promise.all(keys.map((key) => ifIdle(store, key)))).every(Boolean)) continue;
    await eraseShared(parts, tree);
    for (const key of keys) await dropIfIdle(key);
    erased.add(tree);
  }
  await sweep(parts, ({ archivedAt = 0 }) => archivedAt < cutoff);
  for (const tree of erased) await dropQuotedPeople(store, tree);
  const firstDayKept = new Date(Math.max(cutoff, 0)).toISOString().slice(0, 10);
  await dropRows(store, store.usage, { isDoomed: ({ day }) => day < firstDayKept });
  await emptyLog(store, 10);
  await expireTerminal(parts.stateDir, cutoff);
}

/** Each use of `heddle run` has a folder with a store of its own. */
async function expireTerminal(stateDir: string, cutoff: number): Promise<void> {
  for (const name of await namesIn(join(stateDir, 'terminal'))) {
    const folder = join(stateDir, 'terminal', name);
    if ((await changedAt(storeFile(folder))) >= cutoff) continue;
    const unlock = await lockStateDir(folder).catch(() => undefined);
    if (unlock) await remove(folder).finally(unlock);
  }
}
