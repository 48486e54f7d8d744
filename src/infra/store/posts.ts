// What is stored about messages on their way out.
import type {
  CallRef,
  ConversationId,
  MessageId,
  OutFile,
  Person,
  PersonId,
  Place,
  RunId,
  SessionKey,
} from './records.js';

/** Pressing it runs a command, written as it would be typed. */
export interface Button {
  label: string;
  command: string;
  style?: 'primary' | 'danger';
}

export interface Card {
  title: string;
  lines: string[];
  footer: string;
  tone: 'waiting' | 'working' | 'good' | 'bad';
  /** Gets an "Open thread" button. */
  thread?: Place;
}

export interface Outgoing {
  text: string;
  /** Small print after the text. */
  footer?: string;
  /** The one person whom it may notify. */
  ping?: PersonId;
  files?: OutFile[];
  /** Text to attach as a file. */
  document?: { name: string; text: string };
  buttons?: Button[];
  card?: Card;
}

export interface ThreadOrder {
  kind: 'thread';
  sessionKey: SessionKey;
  name: string;
  person: Person;
  /** Set when a spawn waits for it: the thread then starts from this run's card. */
  runId?: RunId;
  /** The parked call that is told how it went, and what it is told if all went well. */
  caller?: { key: SessionKey; callRef: CallRef; receipt: object };
  /** What the thread opens with. */
  task?: string;
  /** Nobody waits for it, so a failure is posted. */
  reportsFailure?: boolean;
}

/** A card is drawn when it is sent, so that it is never out of date. Each run stands for its sub-agent. */
export interface CardOrder {
  kind: 'card';
  runId: RunId;
  /** Set on a card that several share. */
  others?: RunId[];
  /** It is the status message in the sub-agent's thread. */
  isStatus?: boolean;
}

type PostBody = ({ kind: 'message' } & Outgoing) | CardOrder | ThreadOrder;

/** An outbox row: what one message should look like, and how much of that has been sent. */
export interface Post {
  key: string;
  place: Place;
  /** Its order among the pending posts of its conversation. */
  seq: number;
  sessionKey?: SessionKey;
  /** Whose request it answers. */
  personId?: PersonId;
  body: PostBody;
  /** Take back whatever was sent. */
  withdrawn?: boolean;
  /** A preview or a card: it gives way to answers, and only its latest state matters. */
  provisional: boolean;
  /** What it shows now is wrong, not merely old, so it may use the requests that are kept for answers. */
  urgent?: boolean;
  /** Its next part is large files, so it waits in its conversation's queue of uploads. */
  uploading?: boolean;
  /** It will be edited again, so the row outlives its delivery. */
  kept: boolean;
  revision: number;
  pending: boolean;
  /** When it last became pending. */
  queuedAt?: number;
  /** One for each part that exists. */
  messageIds: MessageId[];
  /** Parts that show this revision. */
  partsDone: number;
  /** Of what a provisional post shows now. */
  digest?: string;
  /** A request that may have made a message or a thread, an id from before it, and whether we have looked since. */
  attempt?: { afterId: MessageId; revision: number; nonce?: string; checked?: boolean };
  failures: number;
  notBefore: number;
  /** Why it was given up. */
  failed?: string;
}

const UPLOADS = '/uploads';

/** Posts of one queue go out in order. A conversation has two, so that no words wait for a slow file. */
export const queueOf = ({ place, uploading }: Post): string => (uploading ? place.id + UPLOADS : place.id);

export const conversationOf = (queue: string): ConversationId => queue.replace(UPLOADS, '');

/** A message of ours, and what it was about. */
export interface Sent {
  messageId: MessageId;
  conversationId: ConversationId;
  postKey: string;
  personId?: PersonId;
  sessionKey?: SessionKey;
}
