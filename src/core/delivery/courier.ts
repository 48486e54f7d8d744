import { hash, randomBytes } from 'node:crypto';
import { msLeft } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { backoffMs } from '../../base/retry.js';
import { redact } from '../../base/text/clean.js';
import { literal } from '../../base/text/markdown.js';
import { StoreFault } from '../../infra/store/driver.js';
import { conversationOf, type Outgoing, type Post } from '../../infra/store/posts.js';
import type { MessageId } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { type ChannelAdapter, DeliveryFault, type Part, type SpareNeed } from './adapter.js';
import type { DeliveryParts, DeliveryStep } from './delivery-step.js';
import { LONGEST_DELAY_MS } from './outbox.js';
import { discardFiles } from './spool.js';
import { planThread } from './thread-orders.js';
import { UploadLimit } from './uploads.js';

const EDIT_EVERY_MS = 1000;
const REDRAW_EVERY_MS = 5000;
const UNSENT = 'unsent:';

/** What one revision of a post should look like. The last two are for a card. */
interface Layout {
  revision: number;
  parts: Part[];
  digest?: string;
  changing?: boolean;
}

const isWhole = (post: Post, { revision, parts }: Layout): boolean =>
  post.revision === revision && post.partsDone >= parts.length && post.messageIds.length <= parts.length;

function purposeOf({ urgent, body }: Post): SpareNeed['purpose'] {
  if (urgent) return 'urgent';
  return body.kind === 'card' ? 'card' : 'preview';
}

/** Of this machine's own faults, a store that is held and a lack of file handles pass. A file that has gone does not. */
function kindOf(error: unknown): DeliveryFault['kind'] {
  if (error instanceof DeliveryFault) return error.kind;
  const { code } = error as NodeJS.ErrnoException;
  return error instanceof StoreFault || code === 'EMFILE' || code === 'ENFILE' ? 'passing' : 'refused';
}

/** Sends a conversation's posts. Each step makes one request and stores its outcome, so a crash repeats and loses nothing. */
export class Courier {
  private readonly uploads: UploadLimit;

  constructor(private readonly parts: DeliveryParts) {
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
        ? planThread(this.parts, tx, post, post.body)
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

  /** The next request for a message or a card, or the ms to wait before asking again. */
  private async plan(
    tx: Transaction,
    post: Post,
    takeSpare: ChannelAdapter['takeSpare'],
  ): Promise<DeliveryStep | number> {
    const { place, attempt, messageIds, partsDone } = post;
    if (attempt && !attempt.checked) return this.lookForLostSend(post, attempt);

    const layout = await this.layOut(tx, post);
    const isUnchanged = layout.digest !== undefined && layout.digest === post.digest;
    const part = isUnchanged ? undefined : layout.parts[partsDone];
    // With every part shown, what remains are the messages of an earlier revision that was longer.
    const id = messageIds[part ? partsDone : layout.parts.length];
    if (!part && !id) {
      this.finish(tx, post, layout);
      return 0;
    }
    if (Boolean(part?.upload) !== Boolean(post.uploading)) {
      this.parts.outbox.requeue(tx, post);
      return 0;
    }
    const waitFor = (request: SpareNeed['request']): number =>
      post.provisional && !attempt ? takeSpare(place, { request, purpose: purposeOf(post) }) : 0;
    if (!part) return waitFor('remove') || this.remove(post, layout, id as MessageId);
    if (!id) return waitFor('send') || this.send(post, layout, part);
    return waitFor('edit') || this.edit(post, layout, part, id);
  }

  private async layOut(tx: Transaction, { body, revision, withdrawn, provisional }: Post): Promise<Layout> {
    const { adapter, hooks, secrets } = this.parts;
    const partsOf = (message: Outgoing, asOne: boolean): Part[] =>
      withdrawn ? [] : adapter.layOut({ ...message, text: redact(message.text, secrets) }, asOne);
    if (body.kind === 'message') return { revision, parts: partsOf(body, provisional) };
    const drawn = body.kind === 'card' ? await hooks.drawCard(tx, body) : undefined;
    if (!drawn) return { revision, parts: [] };
    const digest = hash('sha1', JSON.stringify(drawn.message));
    return { revision, parts: partsOf(drawn.message, true), digest, changing: drawn.changing };
  }

  private send(post: Post, layout: Layout, part: Part): DeliveryStep {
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
        this.noteShown(tx, fresh, layout, attempt.revision === revision);
      };
    };
  }

  private edit({ key, place, body }: Post, layout: Layout, part: Part, id: MessageId): DeliveryStep {
    return async () => {
      try {
        await this.uploads.attempt(key, part, () => part.replace(place, id));
        return (tx, fresh) => this.noteShown(tx, fresh, layout, true);
      } catch (error) {
        // A preview that somebody deleted is sent afresh, but a card stays deleted.
        if (kindOf(error) !== 'missing' || body.kind === 'card') throw error;
        return (tx, fresh) => this.noteGone(tx, fresh, layout, id);
      }
    };
  }

  private remove({ place }: Post, layout: Layout, id: MessageId): DeliveryStep {
    return async () => {
      await this.parts.adapter.remove(place, id).catch((error: unknown) => {
        if (kindOf(error) !== 'missing') throw error;
      });
      return (tx, fresh) => this.noteGone(tx, fresh, layout, id);
    };
  }

  private noteShown(tx: Transaction, post: Post, layout: Layout, isUpToDate: boolean): void {
    if (isUpToDate && post.revision === layout.revision) post.partsDone += 1;
    post.failures = 0;
    post.digest = isUpToDate ? layout.digest : undefined;
    if (post.provisional) post.notBefore = this.parts.clock.now() + EDIT_EVERY_MS;
    if (isWhole(post, layout)) this.finish(tx, post, layout);
  }

  private noteGone(tx: Transaction, post: Post, layout: Layout, id: MessageId): void {
    post.messageIds = post.messageIds.filter((other) => other !== id);
    if (isWhole(post, layout)) this.finish(tx, post, layout);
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

  private finish(tx: Transaction, post: Post, { changing }: Layout): void {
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
      post.provisional = true;
      post.partsDone = 0;
      post.notBefore = clock.now() + REDRAW_EVERY_MS;
    } else post.pending = false;
  }

  private async recordFault(tx: Transaction, post: Post, error: unknown, triedRevision: number): Promise<void> {
    const { outbox, hooks, clock, log } = this.parts;
    const kind = kindOf(error);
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
    post.pending = false;
    post.failed = worthKeeping ? reason : undefined;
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
