import { randomUUID } from 'node:crypto';
import type { Clock } from '../../base/clock.js';
import { type Outgoing, type Post, queueOf } from '../../infra/store/posts.js';
import type { Place, Run, RunId, Session } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';

type PostInput = Pick<Post, 'place' | 'body'> &
  Partial<Pick<Post, 'key' | 'sessionKey' | 'personId' | 'provisional' | 'kept' | 'notBefore'>>;

/** No post is put off for longer than this. */
export const LONGEST_DELAY_MS = 15_000;

export const cardKey = (runId: RunId): string => `card:${runId}`;

const statusKey = (runId: RunId, thread: Place): string => `status:${runId}:${thread.id}`;
/** Work that is over by then gets no status message, and its card is drawn once, afterwards. */
const QUICK_MS = 3000;
const LONGEST_QUIET_MS = 60_000;

/** Stores the messages that are to be sent or edited. The dispatcher sends them once the transaction has committed. */
export class Outbox {
  constructor(private readonly parts: { clock: Clock }) {}

  say(
    tx: Transaction,
    place: Place,
    message: Outgoing,
    options: Omit<PostInput, 'place' | 'body'> = {},
  ): Promise<void> {
    return this.put(tx, { place, body: { kind: 'message', ...message }, ...options });
  }

  /** Adds a post, or changes the one with this key, which is then edited in place. */
  async put(
    tx: Transaction,
    { key = randomUUID(), provisional = false, kept = provisional, ...input }: PostInput,
  ): Promise<void> {
    const blank = { seq: 0, revision: 0, pending: false, messageIds: [], partsDone: 0, failures: 0 };
    const old = (await tx.outbox.get(key)) ?? { key, ...input, ...blank, provisional, kept, notBefore: 0 };
    const becomesAnswer = !provisional && (old.provisional || !old.pending);
    const [last] = becomesAnswer ? await tx.outbox.lastAnswerIn(input.place.id) : [];
    if (becomesAnswer) old.seq = Math.max((last?.seq ?? 0) + 1, this.parts.clock.now());
    if (becomesAnswer && old.failures === 0) old.notBefore = 0;
    if (provisional && old.revision === 0) old.seq = this.parts.clock.now();
    this.revise(tx, Object.assign(old, input, { provisional, kept, withdrawn: undefined }));
  }

  /** Has a sub-agent's card and status message drawn again. `urgent` is for a run that has begun or ended. */
  async refreshCard(tx: Transaction, session: Session, { urgent = false } = {}): Promise<void> {
    const { cardKey: key, thread, runId, lastRunId } = session;
    const now = this.parts.clock.now();
    const run = lastRunId ? await tx.runs.get(lastRunId) : undefined;
    if (runId && run?.isQuick) return;
    const status = thread && runId && (await tx.outbox.get(statusKey(runId, thread)));
    if (status) this.redraw(tx, status);
    const card = key && (await tx.outbox.get(key));
    if (!card) return;
    const quietUntil = run?.followUp === undefined ? 0 : run.createdAt + QUICK_MS;
    if (quietUntil > now) {
      // A lively chat is drawn when it pauses, and now and then meanwhile.
      const mayWait = !card.pending || (card.notBefore > now && (card.queuedAt ?? 0) > now - LONGEST_QUIET_MS);
      if (mayWait) card.notBefore = Math.max(card.notBefore, quietUntil);
    } else if (urgent && card.failures === 0) {
      card.urgent = true;
      card.notBefore = 0;
    }
    this.redraw(tx, card);
  }

  /** Call it when a sub-agent's run turns out to take time: it calls a tool, waits, or its model is slow. */
  async showSlowRun(tx: Transaction, session: Session): Promise<void> {
    const run = session.runId && (await tx.runs.get(session.runId));
    if (!run || !run.isQuick) return;
    run.isQuick = undefined;
    await this.refreshCard(tx, session);
    await this.showStatus(tx, session, run);
  }

  /** Shows in a sub-agent's thread what its run is doing, unless that run is quick. */
  async showStatus(tx: Transaction, { key: sessionKey, thread }: Session, run: Run): Promise<void> {
    if (!thread || run.deliver === 'send' || run.isQuick) return;
    const body = { kind: 'card', runId: run.id, isStatus: true } as const;
    const key = statusKey(run.id, thread);
    const notBefore = run.createdAt + QUICK_MS;
    await this.put(tx, {
      key,
      place: thread,
      sessionKey,
      personId: run.requester.id,
      provisional: true,
      body,
      notBefore,
    });
  }

  async hideStatus(tx: Transaction, { thread, runId }: Session): Promise<void> {
    if (thread && runId && !(await tx.runs.get(runId))?.isQuick) await this.withdraw(tx, statusKey(runId, thread));
  }

  /** Takes a post back, and whatever was sent of it. */
  async withdraw(tx: Transaction, key: string): Promise<void> {
    const post = await tx.outbox.get(key);
    if (!post) return;
    if (post.messageIds.length === 0 && !post.attempt) tx.outbox.delete(key);
    else this.revise(tx, Object.assign(post, { withdrawn: true, kept: false, notBefore: 0 }));
  }

  /** Tries again a post that was given up. */
  retry(tx: Transaction, post: Post): Promise<void> {
    return this.put(tx, { ...post, provisional: false, notBefore: 0 });
  }

  /** Moves a post to its conversation's other queue. */
  requeue(tx: Transaction, post: Post): void {
    post.uploading = post.uploading ? undefined : true;
    this.wake(tx, post);
  }

  private redraw(tx: Transaction, card: Post): void {
    // A card is drawn when it is sent, so one that is waiting to be sent needs no second revision.
    // In a cluster it does, since it may be drawn before this transaction commits.
    const isWaiting =
      !tx.driver.isConcurrent && card.pending && !card.attempt && card.notBefore > this.parts.clock.now();
    if (card.withdrawn || card.failed || isWaiting) return;
    if (!card.pending) card.provisional = true;
    this.revise(tx, card);
  }

  private revise(tx: Transaction, post: Post): void {
    const { clock } = this.parts;
    if (!post.pending) {
      post.queuedAt = clock.now();
      post.uploading = undefined;
    }
    // Cards take turns by this time, and one from before the clock was set back would never get its turn.
    if (post.notBefore > clock.now() + LONGEST_DELAY_MS) post.notBefore = 0;
    tx.outbox.put(Object.assign(post, { revision: post.revision + 1, pending: true, partsDone: 0 }));
    post.failed = undefined;
    this.wake(tx, post);
  }

  private wake(tx: Transaction, post: Post): void {
    tx.signal({ kind: 'outbox', queue: queueOf(post), guildId: post.place.guildId });
  }
}
