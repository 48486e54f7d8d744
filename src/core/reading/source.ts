// What the core knows of a chat service's history.
import type { ConversationId, MessageId, Person, PersonId, Place } from '../../infra/store/records.js';
import type { Attachment } from '../intake/incoming.js';

/** A message that was not written to the bot, with all that it shows as text. */
export interface Quote {
  id: MessageId;
  authorId: PersonId;
  author: string;
  /** The bot wrote it. */
  isOwn: boolean;
  at: number;
  text: string;
  /** Its channel or thread, and the thread's channel. */
  placeIds: ConversationId[];
  /** Where it is, if a search found it. */
  where?: string;
  attachments: Attachment[];
}

/** A message's id, or a time. */
export type Position = { id: MessageId } | { at: number };

/** Who asks, and who may see the answer. */
export interface Readership {
  personId: PersonId;
  /** Where it was asked. */
  here: Place;
  audience: Place[];
}

export interface ReadRequest {
  /** A name, an id, a mention or a link. Without it, a query searches the server, and anything else reads `here`. */
  channel?: string;
  /** Only this message of that place. */
  messageId?: MessageId;
  before?: Position;
  after?: Position;
  limit: number;
  query?: string;
}

export interface ThreadListing {
  id: ConversationId;
  name: string;
  ownerId?: PersonId;
  activeAt: number;
}

export interface Page {
  /** Says what was read, such as `#general`. */
  title: string;
  place: Place;
  /** Oldest first. */
  messages: Quote[];
  /** The side on which there may be more messages. */
  more?: 'before' | 'after';
  /** The latest first. */
  threads?: ThreadListing[];
  /** There are more threads, which were archived before this time. */
  threadsBefore?: number;
}

export interface MessageSource {
  /** Rejects with a `Refusal` unless the person and the whole audience may read what is asked for. */
  read(request: ReadRequest, readership: Readership): Promise<Page>;
}

/** What surrounds a message. */
export interface Surroundings {
  topic?: string;
  thread?: { name: string; ownerId?: PersonId };
  opener?: Quote;
  /** Oldest first. */
  messages: Quote[];
}

export interface SurroundingsRequest {
  person: Person;
  audience: Place[];
  /** The last message that the session has looked at here. */
  after?: MessageId;
  /** Whether it is worth asking the service for what the bot has not heard itself. */
  mayAsk: boolean;
}
