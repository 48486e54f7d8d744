import { basename, join } from 'node:path';
import { filesOf } from '../../app/upkeep/erase.js';
import { rowsOf } from '../../app/upkeep/rows.js';
import type { Core } from '../../app/wiring.js';
import { spoolFolder } from '../../core/delivery/spool.js';
import type { OutFile, Session } from '../../infra/store/records.js';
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
  const counts = await store.transaction('everything', async (tx) => {
    await startFromNow(tx, core);
    return { posts: await holdPosts(tx), runs: await endWork(tx, core) };
  });
  for await (const { sessionId } of rowsOf(store, store.transcriptFiles)) await files.write(sessionId);
  return counts;
}

async function startFromNow(tx: Transaction, { stateDir, clock }: Core): Promise<void> {
  const move = (file: OutFile): OutFile =>
    Object.assign(file, { path: join(spoolFolder(stateDir), basename(file.path)) });
  for await (const known of tx.conversations.all()) {
    known.cursor = undefined;
    known.knownAt = clock.now();
  }
  for await (const item of tx.inbox.all()) item.wakes = false;
  for await (const { kind, subject } of tx.deadlines.all()) {
    if (['command', 'route', 'thread', 'wait'].includes(kind)) tx.deadlines.clear(kind, subject);
  }
  for await (const run of tx.runs.all()) {
    run.files?.forEach(move);
    if (run.live && run.endedAt !== undefined) run.live = false;
  }
  for await (const post of tx.outbox.all()) filesOf(post).forEach(move);
}

async function holdPosts(tx: Transaction): Promise<number> {
  let held = 0;
  for await (const post of tx.outbox.all()) {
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

async function endWork(tx: Transaction, { endings, lifecycle }: Core): Promise<number> {
  const tops: Session[] = [];
  for await (const session of tx.sessions.all()) {
    if (session.unrelayed.length > 0) session.unrelayed = [];
    if (session.copy?.job?.kind === 'land') session.copy.job = undefined;
    if (!session.child && session.turn) tops.push(session);
  }
  for (const session of tops) {
    const { turn } = session;
    if (turn) await lifecycle.ended(tx, session, turn, { kind: 'failed', status: 'unknown', reason: CUT_OFF });
  }
  const runs = (await tx.runs.live()).sort((a, b) => a.lineage.length - b.lineage.length);
  for (const run of runs) {
    // Straight to people: a parent that woke to relay it might start the work again.
    Object.assign(run, { parent: undefined, deliver: 'direct' });
    await endings.finish(tx, run, { status: 'unknown', reason: CUT_OFF }, run.lineage.length > 0 ? 'none' : 'quiet');
  }
  return runs.length;
}
