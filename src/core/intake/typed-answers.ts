import type { Ask, Person, Session } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import type { Outbox } from '../delivery/outbox.js';
import { ASK_PREFIX, type Asks, soundsLikeYes } from '../policy/asks.js';
import { turnsOf } from '../sessions/open-calls.js';
import type { Arrival } from './compose.js';

/** Takes a message as the answer to a question, or to a request for approval, that waits for one. */
export class TypedAnswers {
  constructor(private readonly parts: { asks: Asks; outbox: Outbox }) {}

  /** A reply to a request answers that one. Any other message from its requester answers those of its own session. */
  async asksAnsweredBy(
    db: StoreReader,
    { replyTo, place }: Arrival['message'],
    person: Person,
    session: Session,
  ): Promise<Ask[]> {
    const { asks } = this.parts;
    const postKey = replyTo && (await db.sent.get(replyTo.id))?.postKey;
    const repliedTo = postKey?.startsWith(ASK_PREFIX) && (await db.asks.get(postKey.slice(ASK_PREFIX.length)));
    if (repliedTo) return asks.mayAnswer(repliedTo, person, 'no') ? [repliedTo] : [];
    if (!turnsOf(session).some(({ calls }) => Object.values(calls).includes('parked'))) return [];
    return (await db.asks.of(session.key)).filter((ask) => ask.requesterId === person.id && ask.place.id === place.id);
  }

  /** Typed words answer a question or turn down a call. They never approve one. */
  async answer(tx: Transaction, answered: Ask[], { message, person, content, hasFiles }: Arrival): Promise<void> {
    const { asks, outbox } = this.parts;
    const { text: whole, heard = '' } = content;
    const text = hasFiles || !message.text ? whole + heard : message.text;
    const staysOpen = ({ kind }: Ask): boolean => kind === 'approval' && soundsLikeYes(text);
    for (const ask of answered)
      if (!staysOpen(ask)) await asks.answer(tx, ask, person, { text, images: content.images });
    const open = answered.find(staysOpen);
    if (!open) return;
    const who = asks.mayAnswer(open, person, 'yes') ? 'Press' : 'An operator must press';
    await outbox.say(tx, message.place, { text: `Typed words can't approve a call. ${who} **Allow** on the request.` });
  }
}
