import type { MessageId, PersonId, Place } from '../../infra/store/records.js';
import type { Caller } from '../policy/access.js';
import type { Surroundings, SurroundingsRequest } from '../reading/source.js';

export interface Attachment {
  name: string;
  bytes: number;
  /** Set for a voice note. `isOwn`: it is not from a message that is replied to or forwarded. */
  voice?: { seconds: number; mediaType: string; isOwn: boolean };
  /** Fetches it, or rejects with the reason. */
  load(): Promise<Uint8Array>;
}

/** A person's message, as any channel hands it in. */
export interface Incoming {
  id: MessageId;
  place: Place;
  /** Without the mention of the bot. */
  text: string;
  /** The text as people see it, if that differs: with names for ids, and with any poll, sticker or preview. */
  shown?: string;
  /** Links to other messages. */
  links?: string[];
  /** It mentions or replies to the bot, or is direct. */
  addressed: boolean;
  /** It mentions or replies to somebody else. */
  aside: boolean;
  /** When it was sent, if it was read from history afterwards. */
  missedAt?: number;
  replyTo?: { id: MessageId; authorId?: PersonId; author?: string; text?: string };
  forwarded?: string;
  attachments: Attachment[];

  /** May cost a request, so it is only called for messages that concern the bot. */
  caller: () => Promise<Caller>;
  /** What was said before it, as far as the person and the audience may read that. It may cost a request. */
  surroundings?: (request: SurroundingsRequest) => Promise<Surroundings | undefined>;
}
