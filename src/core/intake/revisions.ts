import { Refusal } from '../../base/errors.js';
import { shorten } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import type { ConversationId, InboxItem, MessageId } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Bindings } from '../bindings/bindings.js';
import { rulesFor } from '../bindings/routing.js';

import { noteSourcesRead } from '../reading/sources-read.js';
import { discardAttachments } from '../sessions/admission.js';
import { FOLLOW_UP_CHARS } from '../sessions/inbox.js';
import type { Lifecycle } from '../turns/lifecycle.js';
import type { Arrivals } from './arrivals.js';
import { type Arrival, withAuthorAndTime } from './compose.js';
import type { Incoming } from './incoming.js';
import type { Notices } from './notices.js';

interface Parts {
  store: Store;
  bindings: Bindings;

  lifecycle: Lifecycle;
  arrivals: Arrivals;
  notices: Notices;
  config: Config;
}

/** The key of a person's message while it is in an inbox. */
export const messageKey = (id: MessageId): string => `message:${id}`;

/** Changes messages that still wait in an inbox. One that a model has read stays as it was. */
export class Revisions {
  constructor(private readonly parts: Parts) {}

  /** False if the message does not wait. */
  async applyEdit(message: Incoming): Promise<boolean> {
    const { store, bindings, arrivals, notices, config } = this.parts;
    const { id, place, addressed, aside } = message;
    const item = await store.inbox.get(messageKey(id));
    if (!item) return false;
    const needsMention = rulesFor(config, place).requireMention && !(await bindings.find(place.id));
    if (!addressed && (aside || needsMention)) return this.drop(id, { mayReturn: true }).then(() => true);
    const session = await store.sessions.get(item.sessionKey);
    try {
      // Each edit fetches the message's files and links again.
      const isFlood = notices.tooMany(item.person, 'edits');
      if (isFlood) throw new Refusal('That is too many edits in a minute. Wait a minute, then send it again.');
      await this.replace(await arrivals.prepare(message, item.person, { child: session?.child && session }));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await this.drop(id, { mayReturn: true });
      await notices.decline(message, { text: `⚠️ I dropped the message that you edited. ${error.message}` });
    }
    return true;
  }

  /** It keeps its place in the line. */
  private async replace({ message, person, content, tree, sources }: Arrival): Promise<void> {
    await this.parts.store.transaction({ tree }, async (tx) => {
      const item = await tx.inbox.get(messageKey(message.id));
      const session = item && (await tx.sessions.get(item.sessionKey));
      if (!item?.written || !session) return;
      tx.include({ tree: session.treeId });
      const text = withAuthorAndTime(person, item.written.at, content.text);
      item.text = text + item.text.slice(item.written.chars);
      item.written.chars = text.length;
      item.images = content.images;
      for (const read of sources) noteSourcesRead(tx, session, read);
      const run = session.turn?.opener === item.key ? await tx.runs.get(session.runId ?? '') : undefined;
      if (run?.followUp !== undefined && run.startedAt === undefined) run.followUp = shorten(text, FOLLOW_UP_CHARS);
    });
  }

  /** With `mayReturn`, the message counts as never received, so that a later edit can bring it back. */
  async drop(id: MessageId, { mayReturn = false } = {}): Promise<void> {
    const { store } = this.parts;
    const tree = await this.treeOf(id);
    if (!tree) return;
    await store.transaction({ tree }, async (tx) => {
      const item = await tx.inbox.get(messageKey(id));
      if (!item) return;
      if (mayReturn) tx.receipts.delete(id);
      await this.remove(tx, item);
    });
  }

  private async treeOf(id: MessageId): Promise<ConversationId | undefined> {
    const { store } = this.parts;
    const item = await store.inbox.get(messageKey(id));
    return item && (await store.sessions.get(item.sessionKey))?.treeId;
  }

  private async remove(tx: Transaction, { key, sessionKey, attachmentFolders }: InboxItem): Promise<void> {
    tx.inbox.delete(key);
    tx.afterCommit(() => void discardAttachments(attachmentFolders));
    const session = await tx.sessions.get(sessionKey);
    const turn = session?.turn;
    if (turn?.opener !== key || !session) return;
    // The turn that it began has yet to get a slot, and ends with nothing to say.
    turn.opener = undefined;
    await this.parts.lifecycle.ended(tx, session, turn, { kind: 'answer', text: '', silent: true, files: [] });
  }
}
