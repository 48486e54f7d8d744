import { hash, randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import { type Clock, msLeft } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { backoffMs } from '../../base/retry.js';
import { redact } from '../../base/text/clean.js';
import { literal } from '../../base/text/markdown.js';
import { type CardOrder, conversationOf, type Outgoing, type Post, type ThreadOrder } from '../../infra/store/posts.js';
import type { ConversationId, MessageId, Place } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import { type ChannelAdapter, DeliveryFault, type Part } from './adapter.js';
import { cardKey, LONGEST_DELAY_MS, type Outbox } from './outbox.js';
import { discardFiles } from './spool.js';
import { UploadLimit } from './uploads.js';

/** What delivery asks of the parts above it. */
export interface DeliveryHooks {
  /** `changing` asks to be drawn again soon, though nothing in the store may change. */
  drawCard(tx: Transaction, order: CardOrder): Promise<{ message: Outgoing; changing: boolean } | undefined>;
  threadOpened(tx: Transaction, order: ThreadOrder, thread: Place): Promise<void>;
  threadRefused(tx: Transaction, order: ThreadOrder, reason: string): Promise<void>;
  placeGone(tx: Transaction, id: ConversationId, reason: string): Promise<void>;
  /** A message has been given up, and is kept for `heddle tasks retry`. */
  postFailed(tx: Transaction, post: Post): Promise<void>;
}

/** Makes one request outside any transaction, and returns how to record its outcome on the post as it is by then. */
type DeliveryStep = () => Promise<(tx: Transaction, post: Post) => Promise<void> | void>;

interface Parts {
  store: Store;
  outbox: Outbox;
  adapter: ChannelAdapter;
  hooks: DeliveryHooks;
  secrets: readonly string[];
  clock: Clock;
  log: Logger;
}

const EDIT_EVERY_MS = 1000;
const REDRAW_EVERY_MS = 5000;
const UNSENT = 'unsent:';

/** Sends a conversation's posts. Each step makes one request and stores its outcome, so a crash repeats and loses nothing. */
export class Courier {
  private readonly uploads: UploadLimit;

  constructor(private readonly parts: Parts) {
    this.uploads = new UploadLimit(parts.clock);
  }

  /** Returns the ms until there is more to do here, or nothing if all is delivered. */
  async step(queue: string): Promise<number | undefined> {
    const { store, clock } = this.parts;
    const id = conversationOf(queue);
    // The transaction may run more than once, and must reserve one request at most.
    let spareInMs: number | undefined;
    const takeSpare: ChannelAdapter['takeSpare'] = (place, need) =>
      (spareInMs ??= this.parts.adapter.takeSpare(place, need));
    const next = await store.transaction({ outbox: id }, async (tx) => {
      const [post] = await tx.outbox.nextIn(queue);
      if (!post) return undefined;
      const waitMs = msLeft(clock, post.notBefore, LONGEST_DELAY_MS);
      if (waitMs > 0) return waitMs;
      const deliveryStep = await (post.body.kind === 'thread'
        ? this.planThread(tx, post, post.body)
        : this.plan(tx, post, takeSpare));
      return typeof deliveryStep === 'number' ? deliveryStep : { key: post.key, revision: post.revision, deliveryStep };
    });
    if (typeof next !== 'object') return next;
    const record = await next
      .deliveryStep()
      .catch((error: unknown) => (tx: Transaction, post: Post) => this.recordFault(tx, post, error, next.revision));
    return store.transaction({ outbox: id }, async (tx) => {
      const post = await tx.outbox.get(next.key);
      if (post) await record(tx, post);
      return (await tx.outbox.nextIn(queue)).length > 0 ? 0 : undefined;
    });
  }

  private async plan(
    tx: Transaction,
    post: Post,
    takeSpare: ChannelAdapter['takeSpare'],
  ): Promise<DeliveryStep | number> {
    const { adapter, hooks, secrets } = this.parts;
    const { body, place, revision, attempt, messageIds, partsDone } = post;
    if (attempt && !attempt.checked) return this.lookForLostSend(post, attempt);

    const drawn = body.kind === 'card' ? await hooks.drawCard(tx, body) : undefined;
    const message = post.withdrawn ? undefined : body.kind === 'message' ? body : drawn?.message;
    const safe = message && { ...message, text: redact(message.text, secrets) };
    const parts = safe ? adapter.layOut(safe, post.provisional || body.kind === 'card') : [];
    const digest = drawn && hash('sha1', JSON.stringify(drawn.message));
    const finish = (tx: Transaction, fresh: Post): void => {
      const whole = fresh.partsDone >= parts.length && fresh.messageIds.length <= parts.length;
      if (fresh.revision === revision && whole) this.finish(tx, fresh, drawn?.changing ?? false);
    };
    const shown = (tx: Transaction, fresh: Post, upToDate: boolean): void => {
      if (upToDate && fresh.revision === revision) fresh.partsDone++;
      Object.assign(fresh, { failures: 0, digest: upToDate ? digest : undefined });
      if (fresh.provisional) fresh.notBefore = this.parts.clock.now() + EDIT_EVERY_MS;
      finish(tx, fresh);
    };

    const part = digest && digest === post.digest && message ? undefined : parts[partsDone];
    const id = part ? messageIds[partsDone] : messageIds[parts.length];
    if (!part && !id) {
      this.finish(tx, post, drawn?.changing ?? false);
      return 0;
    }
    if (Boolean(part?.upload) !== Boolean(post.uploading)) {
      this.parts.outbox.requeue(tx, post);
      return 0;
    }
    const request = id ? (part ? 'edit' : 'remove') : 'send';
    const purpose = (post.urgent && 'urgent') || (drawn && 'card') || 'preview';
    const waitMs = post.provisional && !attempt ? takeSpare(place, { request, purpose }) : 0;
    if (waitMs > 0) return waitMs;
    if (!id) return this.send(post, part as Part, shown);
    return async () => {
      try {
        await (part ? this.uploads.attempt(post.key, part, () => part.replace(place, id)) : adapter.remove(place, id));
        if (part) return (tx, fresh) => shown(tx, fresh, true);
      } catch (error) {
        // A preview that somebody deleted is sent afresh, but a card stays deleted.
        if (!(error instanceof DeliveryFault && error.kind === 'missing') || (part && drawn)) throw error;
      }
      return (tx, fresh) => {
        fresh.messageIds = fresh.messageIds.filter((other) => other !== id);
        finish(tx, fresh);
      };
    };
  }

  private send(post: Post, part: Part, shown: (tx: Transaction, post: Post, upToDate: boolean) => void): DeliveryStep {
    const { adapter } = this.parts;
    const { place, revision } = post;
    const nonce = post.attempt?.nonce ?? randomBytes(12).toString('hex');
    const attempt = { afterId: adapter.mark(place), revision, ...post.attempt, nonce, checked: false };
    post.attempt = attempt;
    return async () => {
      const id = await this.uploads.attempt(post.key, part, () => part.send(place, nonce));
      return (tx, fresh) => {
        this.adopt(tx, fresh, id);
        // The nonce may have brought back what an earlier attempt sent.
        shown(tx, fresh, attempt.revision === revision);
      };
    };
  }

  /** A queue's sends go one at a time, so a message of its kind that is not on record can only be the one in doubt. */
  private lookForLostSend(
    { key, place, uploading = false }: Post,
    attempt: NonNullable<Post['attempt']>,
  ): DeliveryStep {
    const { adapter } = this.parts;
    return async () => {
      const ids = await adapter.ownMessagesAfter(place, attempt.afterId, uploading).catch((error: unknown) => {
        // Nothing gets through, so the failure was not that of the post's files.
        this.uploads.reset(key);
        throw error;
      });
      return async (tx, post) => {
        post.attempt = { ...attempt, checked: true };
        for (const id of ids) {
          if (await tx.sent.get(id)) continue;
          this.adopt(tx, post, id);
          tx.afterCommit(() => this.uploads.reset(key));
          if (attempt.revision === post.revision) post.partsDone++;
          return;
        }
      };
    };
  }

  private adopt(tx: Transaction, post: Post, messageId: MessageId): void {
    const { key: postKey, place, sessionKey, personId } = post;
    post.messageIds.push(messageId);
    post.attempt = undefined;
    tx.sent.put({ messageId, conversationId: place.id, postKey, sessionKey, personId });
  }

  private async planThread(tx: Transaction, post: Post, order: ThreadOrder): Promise<DeliveryStep> {
    const { store, adapter, hooks } = this.parts;
    const { place, withdrawn, attempt: earlier } = post;
    const from = order.runId && (await tx.outbox.get(cardKey(order.runId)))?.messageIds[0];
    post.attempt ??= { afterId: from ?? adapter.mark(place), revision: post.revision };
    return async () => {
      let thread: Place | undefined;
      for (const found of earlier ? await adapter.threadsSince(place, order, earlier.afterId) : []) {
        if (!(await store.conversations.get(found.id))) thread ??= found;
      }
      if (withdrawn) {
        if (thread) await adapter.removeThread(thread);
        return (tx, fresh) => tx.outbox.delete(fresh.key);
      }
      const opened = thread ?? (await adapter.openThread(place, order, from));
      await adapter.invite(opened, order.person.id);
      return async (tx, fresh) => {
        // The next step finds the thread again, and removes it.
        if (fresh.withdrawn) return;
        tx.outbox.delete(fresh.key);
        await hooks.threadOpened(tx, order, opened);
        // People may have written in it while the bot was down.
        if (thread) tx.afterCommit(() => void adapter.catchUp(opened).catch(() => {}));
      };
    };
  }

  private finish(tx: Transaction, post: Post, changing: boolean): void {
    const { clock, log } = this.parts;
    post.attempt = undefined;
    post.urgent = undefined;
    if (!post.kept) {
      tx.outbox.delete(post.key);
      if (post.body.kind === 'message' && post.body.files) {
        const { files } = post.body;
        tx.afterCommit(() => void discardFiles(files).catch((err: unknown) => log.warn({ err }, 'a sent file stays')));
      }
    } else if (changing) {
      Object.assign(post, { provisional: true, partsDone: 0, notBefore: clock.now() + REDRAW_EVERY_MS });
    } else post.pending = false;
  }

  private async recordFault(tx: Transaction, post: Post, error: unknown, triedRevision: number): Promise<void> {
    const { outbox, hooks, clock, log } = this.parts;
    const kind = error instanceof DeliveryFault ? error.kind : 'refused';
    const reason = messageOf(error);
    tx.afterCommit(() =>
      log.warn({ conversationId: post.place.id, post: post.key, kind, reason }, 'a post did not go through'),
    );
    if (kind === 'passing') {
      post.notBefore = clock.now() + backoffMs(++post.failures, LONGEST_DELAY_MS);
      // An edit may have gone through, so what it shows is not known.
      post.digest = undefined;
      return;
    }
    const isMessage = post.body.kind === 'message';
    // Unknown Message in answer to a send: its nonce names a message that arrived, and that somebody deleted.
    const failedRevision = (kind === 'missing' && post.attempt?.revision) || triedRevision;
    post.attempt = undefined;
    // What went wrong with a preview need not go wrong with its answer.
    if (isMessage && failedRevision !== post.revision) return;
    const worthKeeping = isMessage && !post.provisional && !post.withdrawn && kind !== 'missing';
    Object.assign(post, { pending: false, failed: worthKeeping ? reason : undefined });
    // A preview's row stays, so that the answer replaces or removes what was sent of it.
    if (!worthKeeping && !(isMessage && post.kept)) tx.outbox.delete(post.key);
    if (worthKeeping && !post.key.startsWith(UNSENT)) await hooks.postFailed(tx, post);
    if (post.body.kind === 'thread') {
      if (!post.withdrawn) await hooks.threadRefused(tx, post.body, reason);
    } else if (kind === 'gone') await hooks.placeGone(tx, post.place.id, reason);
    else if (worthKeeping && !post.key.startsWith(UNSENT)) {
      const text = `⚠️ I could not post a message here: ${literal(reason)}`;
      const footer = 'An operator can send it again with `heddle tasks retry`.';
      await outbox.say(tx, post.place, { text, footer }, { key: `${UNSENT}${post.key}:${post.revision}` });
    }
  }
}
