import { Refusal } from '../../base/errors.js';
import { shorten } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import type { InboxItem, MessageId, Person, Session } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Bindings } from '../bindings/bindings.js';
import { rulesFor } from '../bindings/routing.js';
import { discardAttachments } from '../sessions/admission.js';
import { runOf } from '../sessions/create.js';
import { FOLLOW_UP_CHARS } from '../sessions/inbox.js';
import type { Endings } from '../subagents/endings.js';
import type { Lifecycle } from '../turns/lifecycle.js';
import type { Arrivals } from './arrivals.js';
import { type Arrival, withAuthorAndTime } from './compose.js';
import type { Incoming } from './incoming.js';
import type { Notices } from './notices.js';
import type { VoiceNotes } from './voice-notes.js';

interface Parts {
  store: Store;
  bindings: Bindings;
  lifecycle: Lifecycle;
  endings: Endings;
  arrivals: Arrivals;
  notices: Notices;
  voiceNotes: VoiceNotes;
  config: Config;
}

/** The key of a person's message while it is in an inbox. */
export const messageKey = (id: MessageId): string => `message:${id}`;

/** Changes messages that still wait, in an inbox or behind a voice note. One that a model has read stays as it was. */
export class Revisions {
  constructor(private readonly parts: Parts) {}

  /** False if the message does not wait. */
  async applyEdit(message: Incoming): Promise<boolean> {
    const { bindings, arrivals, notices, config } = this.parts;
    const { id, place, addressed, aside } = message;
    const waiting = await this.find(id);
    if (!waiting) return false;
    const needsMention = rulesFor(config, place).requireMention && !(await bindings.find(place.id));
    if (!addressed && (aside || needsMention)) {
      await this.drop(id, { mayReturn: true });
      return true;
    }
    try {
      // Each edit fetches the message's files and links again.
      const isFlood = notices.tooMany(waiting.person, 'edits');
      if (isFlood) throw new Refusal('That is too many edits in a minute. Wait a minute, then send it again.');
      await this.replace(await arrivals.prepare(message, waiting.person, { child: waiting.child }));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      await this.drop(id, { mayReturn: true });
      await notices.decline(message, { text: `⚠️ I dropped the message that you edited. ${error.message}` });
    }
    return true;
  }

  /** With `mayReturn`, the message counts as never received, so that a later edit can bring it back. */
  async drop(id: MessageId, { mayReturn = false } = {}): Promise<void> {
    const { store, voiceNotes } = this.parts;
    const wasHeld = (await voiceNotes.stop(({ message }) => message.id === id)) > 0;
    if (wasHeld && mayReturn) await store.transaction('shared', (tx) => tx.receipts.delete(id));
    const waiting = await store.inbox.get(messageKey(id));
    const tree = waiting && (await store.sessions.get(waiting.sessionKey))?.treeId;
    if (!tree) return;
    await store.transaction({ tree }, async (tx) => {
      const item = await tx.inbox.get(messageKey(id));
      if (!item) return;
      if (mayReturn) tx.receipts.delete(id);
      await this.remove(tx, item);
    });
  }

  /** The author of a message that waits, and the sub-agent that it was written to. */
  private async find(id: MessageId): Promise<{ person: Person; child?: Session } | undefined> {
    const { store, voiceNotes } = this.parts;
    const held = voiceNotes.find(id);
    if (held) return { person: held.person, child: held.childKey && (await store.sessions.get(held.childKey)) };
    const item = await store.inbox.get(messageKey(id));
    const session = item?.kind === 'message' ? await store.sessions.get(item.sessionKey) : undefined;
    return item && { person: item.person, child: session?.child && session };
  }

  /** It keeps its place in the line, and what was overheard with it. */
  private async replace(edited: Arrival): Promise<void> {
    const { store, arrivals, voiceNotes } = this.parts;
    const { message, person, content, tree } = edited;
    await voiceNotes.change(
      (held) => held.message.id === message.id,
      (held) => {
        held.message = { ...message, missedAt: held.message.missedAt };
        held.content = content;
        held.folders ??= edited.folders;
        held.hasFiles = edited.hasFiles;
        held.unreadLinks = edited.unreadLinks;
        held.sources.push(...edited.sources);
      },
    );
    await store.transaction({ tree }, async (tx) => {
      const item = await tx.inbox.get(messageKey(message.id));
      const session = item && (await tx.sessions.get(item.sessionKey));
      if (!item?.written || !session) return;
      tx.include({ tree: session.treeId });
      const text = withAuthorAndTime(person, item.written.at, content.text);
      item.text = text + item.text.slice(item.written.chars);
      item.written.chars = text.length;
      item.images = content.images;
      await arrivals.noteSources(tx, session, edited);
      const run = session.turn?.opener === item.key ? await runOf(tx, session) : undefined;
      if (run?.followUp !== undefined && run.startedAt === undefined) run.followUp = shorten(text, FOLLOW_UP_CHARS);
    });
  }

  private async remove(tx: Transaction, { key, kind, sessionKey, attachmentFolders }: InboxItem): Promise<void> {
    const { lifecycle, endings } = this.parts;
    tx.inbox.delete(key);
    tx.afterCommit(() => void discardAttachments(attachmentFolders));
    const session = await tx.sessions.get(sessionKey);
    if (!session) return;
    const turn = session.turn?.opener === key ? session.turn : undefined;
    if (turn) turn.opener = undefined;
    const run = kind === 'task' && (await runOf(tx, session));
    if (run) await endings.finish(tx, run, { status: 'killed', reason: 'Its message was taken back.' }, 'none');
    // The turn that it began has yet to get a slot, and ends with nothing to say.
    else if (turn) await lifecycle.ended(tx, session, turn, { kind: 'answer', text: '', silent: true, files: [] });
  }
}
