// What sessions are told, and what they have seen and said.

import type { ReplyPart } from '../../models/types.js';
import type {
  CallRef,
  ConversationId,
  MessageId,
  Person,
  PersonId,
  Place,
  RunId,
  SessionId,
  SessionKey,
} from './places.js';

/** An image as models see it: a file in its conversation's managed workspace. */
export interface ImageFile {
  mediaType: string;
  path: string;
  bytes: number;
  sha256: string;
}

/** Store format 1 kept the image itself, as base64. */
export type StoredImage = ImageFile | { mediaType: string; data: string };

export interface CallResult {
  text: string;
  isError: boolean;
  images?: StoredImage[];
}

/** What surrounds a message, as lines for a model. */
export interface Overheard {
  placeId: ConversationId;
  /** The message itself. */
  upTo: MessageId;
  /** The topic, and the thread's name. */
  about: string;
  lines: { id: MessageId; text: string }[];
}

export interface InboxItem {
  key: string;
  sessionKey: SessionKey;
  seq: number;
  /** A `send` is a follow-up that waits for a run of its own. */
  kind: 'background' | 'task' | 'message' | 'send' | 'steer' | 'announce' | 'note';
  text: string;
  images?: StoredImage[];
  /** Where its files were saved. They go if it is refused. */
  attachmentFolders?: string[];
  overheard?: Overheard;
  /** When a person's message was sent, and how much of `text` it is, so that an edit can replace that part. */
  written?: { at: number; chars: number };
  person: Person;
  place: Place;
  /** Otherwise it is only context for the next turn. */
  wakes: boolean;
  ping?: boolean;
  /** The `round` of a turn that it starts. */
  round?: number;
  requestId?: string;
  /** A `steer` that a person gave. */
  wantsAnswer?: boolean;
  /** The sub-agents' later answers that this note lists. It stays in the inbox until the next turn. */
  updates?: string[];
  /** The parked call that waits for the answer to this `send`. */
  caller?: { key: SessionKey; id: SessionId; callRef: CallRef; lineage: RunId[] };
}

export type EntryBody =
  | { type: 'input'; from: InboxItem['kind'] | 'context' | 'fault'; text: string; images?: StoredImage[] }
  /** `basis` is a digest of what its request was built on. `callRefs` are set on calls that are written again. */
  | { type: 'assistant'; parts: ReplyPart[]; model: string; basis?: string; callRefs?: CallRef[] }
  | ({ type: 'result'; callRef: CallRef } & CallResult)
  | { type: 'summary'; text: string }
  /**
   * Changes what the model sees of earlier entries: no `reasoning` of any, no `images` or `words` of those named,
   * or nothing of them (`all`) until a later one says `none`. The text says why, for the log.
   */
  | { type: 'omit'; part: 'reasoning' | 'images' | 'words' | 'all' | 'none'; seqs: number[]; text: string }
  /** What a child was saying when it was stopped or steered. It is for the log, and no part of a request. */
  | { type: 'cut'; text: string };

export type Entry = EntryBody & { sessionId: SessionId; seq: number; at: number; personId?: PersonId };

/** How far a transcript has been copied to its JSONL file. */
export interface TranscriptFile {
  sessionId: SessionId;
  treeId: ConversationId;
  nextSeq: number;
  bytes: number;
  /** When the session was archived, which its file's name should show, and what the name shows now. */
  archivedAt?: number;
  namedAt?: number;
}

/** A conversation's memory or a session's todos. Its key starts with the conversation's id, for `heddle forget`. */
export type Note = { key: string } & ({ entries: NoteEntry[] } | { sessionId: SessionId; items: string[] });

export interface NoteAuthor extends Pick<Person, 'id' | 'name' | 'owner'> {
  /** The model that wrote the note for them had read a non-operator's words. */
  hasMemberWords?: boolean;
}
export type NoteEntry = [name: string, text: string, author?: NoteAuthor];
