import { basename, join } from 'node:path';
import { anyOf, type Condition, holds, not } from '../../app/upkeep/conditions.js';
import { filesOf } from '../../app/upkeep/files.js';
import { pagesOf } from '../../app/upkeep/rows.js';
import type { Core } from '../../app/wiring.js';
import { spoolFolder } from '../../core/delivery/spool.js';
import type { Post } from '../../infra/store/posts.js';
import type { OutFile, Run, Session } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';

/** How much was under way, and waits for a person to take it up again. */
export interface HeldWork {
  runs: number;
  posts: number;
}

const CUT_OFF = 'The bot was restored from a backup, so what came of this is not known.';
const IN_DOUBT = 'It was waiting when the backup was made, and may have been sent since.';

/**
 * Readies a store that comes from a backup. The bot lived on after the backup was made, so whatever was under way then
 * may have been done since. None of it goes on by itself.
 */
export async function settleRestored(core: Core): Promise<HeldWork> {
  const { store, files } = core;
  // A transaction keeps all that it reads, so it is given only the rows that it may have to change.
  const keysIn = async (table: 'runs' | 'outbox' | 'sessions', ...conditions: Condition[]): Promise<string[]> => {
    const keys: string[] = [];
    for await (const page of pagesOf<unknown>(store, store[table], { where: anyOf(...conditions) }))
      keys.push(...page.map(({ key }) => key));
    return keys;
  };
  const runKeys = await keysIn('runs', holds('"live":true'), holds('"files":[{'));
  const postKeys = await keysIn('outbox', not(holds('"kind":"card"')), holds('"messageIds":[]'));
  const sessionKeys = await keysIn('sessions', holds('"turn":'), holds('"job":'), not(holds('"unrelayed":[]')));
  const counts = await store.transaction('everything', async (tx) => {
    const runs = await recordsOf(tx.runs, runKeys);
    const posts = await recordsOf(tx.outbox, postKeys);
    await startFromNow(tx, core, runs, posts);
    return { posts: holdPosts(tx, posts), runs: await endWork(tx, core, await recordsOf(tx.sessions, sessionKeys)) };
  });
  for await (const page of pagesOf(store, store.transcriptFiles))
    await Promise.all(page.map(({ key }) => files.write(key)));
  return counts;
}

async function recordsOf<Row>(table: { get(key: string): Promise<Row | undefined> }, keys: string[]): Promise<Row[]> {
  return (await Promise.all(keys.map((key) => table.get(key)))).filter((row) => row !== undefined);
}

async function startFromNow(tx: Transaction, { stateDir, clock }: Core, runs: Run[], posts: Post[]): Promise<void> {
  const move = (file: OutFile): void => {
    file.path = join(spoolFolder(stateDir), basename(file.path));
  };
  for await (const known of tx.conversations.all()) {
    known.cursor = undefined;
    known.knownAt = clock.now();
  }
  for await (const item of tx.inbox.all()) item.wakes = false;
  for await (const { kind, subject } of tx.deadlines.all()) {
    if (['command', 'route', 'thread', 'wait'].includes(kind)) tx.deadlines.clear(kind, subject);
  }
  for (const run of runs) {
    run.files?.forEach(move);
    if (run.live && run.endedAt !== undefined) run.live = false;
  }
  for (const post of posts) filesOf(post).forEach(move);
}

function holdPosts(tx: Transaction, posts: Post[]): number {
  let held = 0;
  for (const post of posts) {
    const { key, body, pending, provisional, withdrawn, messageIds } = post;
    if (body.kind === 'card' && messageIds.length > 0) continue;
    // A preview has become an answer since, which ending its turn would take back.
    if (body.kind !== 'message' || provisional || withdrawn) tx.outbox.delete(key);
    else if (pending) {
      post.pending = false;
      post.attempt = undefined;
      post.failed = IN_DOUBT;
      held++;
    }
  }
  return held;
}

async function endWork(tx: Transaction, { endings, lifecycle }: Core, sessions: Session[]): Promise<number> {
  for (const session of sessions) {
    if (session.unrelayed.length > 0) session.unrelayed = [];
    if (session.copy?.job?.kind === 'land') session.copy.job = undefined;
  }
  for (const session of sessions.filter(({ child }) => !child)) {
    const { turn } = session;
    if (turn) await lifecycle.ended(tx, session, turn, { kind: 'failed', status: 'unknown', reason: CUT_OFF });
  }
  const runs = (await tx.runs.live()).sort((a, b) => a.lineage.length - b.lineage.length);
  for (const run of runs) {
    // Straight to people: a parent that woke to relay it might start the work again.
    run.parent = undefined;
    run.deliver = 'direct';
    await endings.finish(tx, run, { status: 'unknown', reason: CUT_OFF }, run.lineage.length > 0 ? 'none' : 'quiet');
  }
  return runs.length;
}
