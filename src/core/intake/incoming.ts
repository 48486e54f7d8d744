import type { MessageId, PersonId, Place } from '../../infra/store/records.js';
import type { Caller } from '../policy/access.js';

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
  /** The names of the people whom the text mentions, by id. */
  mentioned?: Record<string, string>;
  /** It mentions or replies to the bot, or is direct. */
  addressed: boolean;
  /** It mentions or replies to somebody else. */
  aside: boolean;
  /** When it was sent, if it was read from history afterwards. */
  missedAt?: number;
  replyTo?: { id: MessageId; authorId?: PersonId; author?: string; text?: string };
  forwarded?: string;
  attachments: Attachment[];
  /** What else it holds that the bot can't use, such as "a sticker". */
  unusable?: string[];
  /** May cost a request, so it is only called for messages that concern the bot. */
  caller: () => Promise<Caller>;
}
