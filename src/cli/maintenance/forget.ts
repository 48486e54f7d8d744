import { setTimeout as delay } from 'node:timers/promises';
import { anyOf, fieldIn, holds } from '../../app/upkeep/conditions.js';
import { dropQuotedPeople, dropSession, emptyLog, eraseShared, sweep } from '../../app/upkeep/erase.js';
import {
  type ErasureScope,
  type ErasureSubject,
  erasureScopeWithin,
  isOwnPlace,
} from '../../app/upkeep/erasure-scope.js';
import { filesOf, orphanedFiles } from '../../app/upkeep/files.js';
import { dropRows, giveWay } from '../../app/upkeep/rows.js';
import type { Core } from '../../app/wiring.js';
import { Refusal } from '../../base/errors.js';
import { AT_THE_HOST } from '../../core/delivery/markup.js';
import { discardFiles } from '../../core/delivery/spool.js';
import { forgetServerNotes } from '../../core/memory/memory.js';
import { noteForgotten } from '../../core/reading/forgotten.js';
import { scopeOf } from '../../core/sessions/create.js';
import { transcriptFolder } from '../../core/sessions/transcript-files.js';
import { noteQuotedPerson } from '../../infra/store/quoted-people.js';
import type { ConversationId, Session } from '../../infra/store/records.js';
import { lockStateDir } from '../../infra/store/sqlite/driver.js';
import { endOf } from '../../infra/store/tables.js';
import { remove } from '../../infra/workspace/remove.js';
import { cliTransaction } from './cli-transaction.js';

/** For a running bot to notice that work has been stopped, end its processes and update its cards. */
const SETTLE_MS = 2500;
const POLL_MS = 100;
const SESSIONS_AT_ONCE = 50;
const LOG_TRIES = 300;
const STOPPED = 'An operator is erasing this conversation.';

/** Erases everything in the scope. If it is cut off, doing it again finishes the job. */
export async function erase(
  core: Core,
  subject: ErasureSubject,
  scope: ErasureScope,
  settleMs = SETTLE_MS,
): Promise<void> {
  const { store, stateDir } = core;
  const { trees } = scope;
  const beganAt = Date.now();
  await store.transaction('everything', (tx) => {
    for (const tree of trees) noteQuotedPerson(tx, tree, subject.id);
  });
  await stopWork(core, scope);
  await waitForBot(core, scope, settleMs);

  // People may have gone on talking meanwhile.
  const { sessions } = await erasureScopeWithin(store, trees);
  const keys = new Set(sessions.map(({ key }) => key));
  const places = new Set<ConversationId>([...trees, ...(await dropSessions(core, sessions))]);
  const ofSessions = fieldIn(store, 'sessionKey', keys);
  await dropRows(store, store.outbox, {
    where: anyOf(ofSessions, fieldIn(store, 'place.id', places), holds(subject.id)),
    isDoomed: ({ sessionKey = '', place }) =>
      keys.has(sessionKey) || places.has(place.id) || isOwnPlace(subject, place),
    before: (post) => discardFiles(filesOf(post)),
  });
  await dropRows(store, store.sent, { where: anyOf(ofSessions, fieldIn(store, 'conversationId', places)) });
  await store.transaction('everything', async (tx) => {
    for (const run of await tx.runs.live()) if (keys.has(run.sessionKey)) tx.runs.delete(run.id);
  });
  for (const tree of trees) await eraseShared(core, tree);
  await sweep(core, ({ treeId }) => trees.has(treeId));
  for (const tree of trees) await remove(transcriptFolder(stateDir, tree));
  for (const path of await orphanedFiles(core, beganAt)) await remove(path);
  await forgetServerNotes(store, subject);
  await store.transaction('shared', (tx) => noteForgotten(tx, [subject.id, ...places], core.clock.now()));
  await dropOwnRows(core, subject);
  for (const tree of trees) await dropQuotedPeople(store, tree);
  await scrub(core);
}

async function stopWork(core: Core, { sessions, liveRuns, schedules }: ErasureScope): Promise<void> {
  const { control, endings } = core;
  await cliTransaction(core, async (tx) => {
    for (const key of schedules) {
      tx.schedules.delete(key);
      tx.deadlines.clear('schedule', key);
    }
    const awake = sessions.filter(({ child, turn }) => !child || turn);
    for (const { key } of awake) {
      for (const item of await tx.inbox.of(key)) item.wakes = false;
    }
    await control.kill(
      tx,
      liveRuns.map(({ id }) => id),
      AT_THE_HOST,
      { quiet: true },
    );
    for (const { key, workbench } of sessions) {
      if (workbench) tx.signal({ kind: 'release', sessionKey: key, scope: workbench });
    }
    for (const { key, id } of awake) {
      const session = await tx.sessions.get(key);
      tx.signal({ kind: 'release', sessionKey: key, scope: id });
      if (!session?.turn) continue;
      await endings.halt(tx, session, STOPPED);
      await endings.closeTurn(tx, session);
    }
  });
}

/** Lets a running bot act on `stopWork`, so that nothing writes to what is about to be erased. */
async function waitForBot({ store, config }: Core, scope: ErasureScope, longestMs: number): Promise<void> {
  const unlock = config.database ? undefined : await lockStateDir(config.stateDir).catch(() => undefined);
  if (unlock) return unlock();
  if (scope.liveRuns.length > 0 || scope.sessions.some(({ turn, workbench }) => turn ?? workbench)) {
    return delay(longestMs);
  }
  // At most background commands are left, which end as soon as the bot has taken the orders of `cliTransaction`.
  for (let waitedMs = 0; waitedMs < longestMs; waitedMs += POLL_MS) {
    const orders = await store.deadlines.dueAfter('release:', endOf('release:'), -1);
    await delay(POLL_MS);
    if (orders.length === 0) return;
  }
}

/** Returns the threads that were bound to them. */
async function dropSessions(core: Core, sessions: Session[]): Promise<ConversationId[]> {
  const threads: ConversationId[] = [];
  for (let start = 0; start < sessions.length; start += SESSIONS_AT_ONCE) {
    await cliTransaction(core, async (tx) => {
      for (const { key } of sessions.slice(start, start + SESSIONS_AT_ONCE)) {
        const session = await tx.sessions.get(key);
        if (!session) continue;
        if (session.thread) threads.push(session.thread.id);
        if (session.runId) tx.runs.delete(session.runId);
        if (session.child) tx.signal({ kind: 'release', sessionKey: key, scope: scopeOf(session) });
        await dropSession(tx, core, session);
      }
    });
    await giveWay();
  }
  return threads;
}

/** The rows that hold nobody's words, only the subject's id. A rule that lets a person in or shuts them out stays. */
async function dropOwnRows({ store }: Core, subject: ErasureSubject): Promise<void> {
  const { kind, id } = subject;
  const where = holds(id);
  await dropRows(store, store.usage, { where, isDoomed: (usage) => usage.subject.split(':').includes(id) });
  await dropRows(store, store.receipts, { where, isDoomed: ({ key }) => key.endsWith(`:${id}`) });
  await dropRows(store, store.deadlines, {
    where,
    isDoomed: ({ place }, key) => isOwnPlace(subject, place) || key.includes(`:${id}`),
  });
  await dropRows(store, store.conversations, { where, isDoomed: ({ place }) => isOwnPlace(subject, place) });
  if (kind === 'server') await dropRows(store, store.access, { where: fieldIn(store, 'guildId', [id]) });
}

/** A database keeps pieces of deleted rows in its unused space, until it is written anew. */
async function scrub({ store }: Core): Promise<void> {
  if (store.driver.dialect !== 'sqlite') return;
  // The copy that this makes may not fit in memory.
  await store.query('pragma temp_store = file', []);
  await store.query('vacuum', []);
  if (await emptyLog(store, LOG_TRIES)) return;
  throw new Refusal(
    "The records are erased, but the store's log still has copies: another program is reading it, or the disk is full. " +
      'Mend that, and run this command again.',
  );
}
