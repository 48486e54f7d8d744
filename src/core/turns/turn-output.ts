import type { Clock } from '../../base/clock.js';
import { cleanPreview } from '../../base/text/clean.js';
import type { Config } from '../../infra/config/config.js';
import type { Outgoing } from '../../infra/store/posts.js';
import type { Place, Session, Turn } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Claim } from './claim.js';

/** An answer quicker than these costs one request: no preview, and no typing. */
const FIRST_PREVIEW_MS = 700;
const FIRST_TYPING_MS = 1000;
const PREVIEW_EVERY_MS = 1000;
const TYPING_EVERY_MS = 8000;
/** A preview is one message, so the rest of a long answer can't change it. */
const PREVIEW_CHARS = 8000;

/** What fits one Discord message, with room to spare. */
const INTERIM_CHARS = 1900;

const previewPlaceOf = ({ child }: Session, turn: Turn): Place | undefined =>
  turn.audience ?? (child?.streamToParent ? turn.place : undefined);

/** A step's preview and its final words are one outbox row, also after a restart. */
const answerKey = (turn: Turn, place: Place): string => `answer:${turn.id}:${turn.steps}:${place.id}`;

/** The message that these words can be added to. A terminal can't edit what it has printed. */
function interimFor({ interim, audience, ping }: Turn, words: string): Turn['interim'] {
  const isOpen =
    interim && !interim.closed && !ping && interim.place.id === audience?.id && audience.kind !== 'terminal';
  return isOpen && interim.text.length + words.length < INTERIM_CHARS ? interim : undefined;
}

/** What people see of a turn: typing, previews and its words. */
export class TurnOutput {
  private readonly streaming = new Set<Claim>();

  constructor(
    private readonly parts: { store: Store; outbox: Outbox; secrets: readonly string[]; config: Config; clock: Clock },
  ) {}

  /** Posts the words of the current step, in place of its preview. With none, takes the preview back. */
  async say(tx: Transaction, session: Session, turn: Turn, message?: Outgoing): Promise<void> {
    const { outbox } = this.parts;
    const { audience } = turn;
    const ping = message?.ping ?? (turn.ping ? turn.requester.id : undefined);
    const previewPlace = previewPlaceOf(session, turn);
    await this.closeInterim(tx, turn);
    // An edit notifies nobody, so a ping needs a message of its own.
    if (previewPlace && (!message || !audience || ping)) await outbox.withdraw(tx, answerKey(turn, previewPlace));
    if (!message) return;
    if (!audience) return this.answerSteer(tx, session, turn, message);
    const key = ping ? undefined : answerKey(turn, audience);
    await outbox.say(tx, audience, { ...message, ping }, { key, sessionKey: session.key, personId: turn.requester.id });
    turn.shown = true;
    turn.ping = undefined;
  }

  /** Has a turn speak elsewhere from now on, and takes back its preview. */
  async moveTo(tx: Transaction, session: Session, turn: Turn, place: Place): Promise<void> {
    await this.say(tx, session, turn);
    turn.audience = place;
  }

  /** A sub-agent that has no thread answers its guidance where its card is. */
  private async answerSteer(tx: Transaction, session: Session, turn: Turn, message: Outgoing): Promise<void> {
    if (!turn.owesAnswer) return;
    turn.owesAnswer = undefined;
    const text = `↪️ ${titleOf(session.child)}\n${message.text}`;
    const options = { sessionKey: session.key, personId: turn.requester.id };
    await this.parts.outbox.say(tx, turn.place, { text }, options);
  }

  /** Words that come with tool calls are added to one message, so that a long job does not flood its channel. */
  async sayBetweenCalls(tx: Transaction, session: Session, turn: Turn, words: string): Promise<void> {
    const { outbox } = this.parts;
    const { audience } = turn;
    const options = { sessionKey: session.key, personId: turn.requester.id, kept: true };
    const interim = interimFor(turn, words);
    if (interim) {
      await outbox.withdraw(tx, answerKey(turn, interim.place));
      if (!words && !interim.showsPreview) return;
      if (words) interim.text += `\n${words}`;
      interim.showsPreview = undefined;
      turn.shown ||= Boolean(words);
      return outbox.say(tx, interim.place, { text: interim.text }, { ...options, key: interim.key });
    }
    if (!words || !audience || turn.ping) return this.say(tx, session, turn, words ? { text: words } : undefined);
    await this.closeInterim(tx, turn);
    turn.interim = { key: answerKey(turn, audience), place: audience, text: words };
    turn.shown = true;
    await outbox.say(tx, audience, { text: words }, { ...options, key: turn.interim.key });
  }

  /** Leaves the words between calls as they stand, without any preview that was added to them. */
  async closeInterim(tx: Transaction, turn: Turn): Promise<void> {
    const { outbox } = this.parts;
    const { interim } = turn;
    if (!interim) return;
    turn.interim = undefined;
    if (interim.showsPreview) return outbox.say(tx, interim.place, { text: interim.text }, { key: interim.key });
    const post = await tx.outbox.get(interim.key);
    if (post?.pending || post?.failed) post.kept = false;
    else tx.outbox.delete(interim.key);
  }

  /** Shows typing while the turn is slow, and a follow-up on its card. Returns a function that stops it. */
  keepTyping(claim: Claim): () => void {
    const { store, outbox, clock } = this.parts;
    let isShown = !claim.session.child || !claim.turn.hasUserMessage;
    const pulse = (): void => {
      // The commit of the step itself meets the same fault, and deals with it.
      if (!isShown) claim.commit((tx, session) => outbox.showSlowRun(tx, session)).catch(() => {});
      isShown = true;
      if (claim.turn.audience && !claim.signal.aborted) store.signal({ kind: 'typing', place: claim.turn.audience });
      cancel = clock.after(TYPING_EVERY_MS, pulse);
    };
    let cancel = clock.after(FIRST_TYPING_MS, pulse);
    return () => cancel();
  }

  /** Streams one step's text, a second apart at most. */
  previewer(claim: Claim): { onText: (text: string) => void; text: () => string; stop: () => void } {
    const { outbox, secrets, config, clock } = this.parts;
    const { streaming } = this;
    // Previews that are stored faster than Discord takes requests would never be seen.
    const shareMs = 1000 / config.channels.discord.requestsPerSecond;
    const { steps } = claim.turn;
    let latest = '';
    let shown = '';
    let delayMs = FIRST_PREVIEW_MS;
    let cancel: (() => void) | undefined;
    const show = (): void => {
      cancel = undefined;
      delayMs = PREVIEW_EVERY_MS;
      const text = cleanPreview(latest.slice(0, PREVIEW_CHARS), secrets);
      if (text === shown || !text.trim()) return;
      shown = text;
      const saved = claim.commit(async (tx, session, turn) => {
        const previewPlace = previewPlaceOf(session, turn);
        if (!previewPlace || turn.steps !== steps || turn.ping) return;
        const options = { sessionKey: session.key, personId: turn.requester.id, provisional: true };
        const interim = interimFor(turn, text);
        if (!interim) return outbox.say(tx, previewPlace, { text }, { ...options, key: answerKey(turn, previewPlace) });
        interim.showsPreview = true;
        await outbox.say(tx, previewPlace, { text: `${interim.text}\n${text}` }, { ...options, key: interim.key });
      });
      // The commit of the step itself meets the same fault, and deals with it.
      saved.catch(() => {});
    };
    return {
      onText(text) {
        latest = text;
        if (claim.session.child && !previewPlaceOf(claim.session, claim.turn)) return;
        streaming.add(claim);
        cancel ??= clock.after(Math.max(delayMs, streaming.size * shareMs), show);
      },
      text: () => latest,
      stop() {
        streaming.delete(claim);
        cancel?.();
      },
    };
  }
}
