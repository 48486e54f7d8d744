// People, places and what is set in them.
import type { PermissionMode, WorkMode } from '../../config/schema.js';

/** A plain string fits any id, but one kind of id never fits another. */
type Id<Kind> = string & { readonly idOf?: Kind };
export type PersonId = Id<'person'>;
export type ConversationId = Id<'conversation'>;
export type MessageId = Id<'message'>;
export type SessionKey = Id<'session key'>;
export type SessionId = Id<'session'>;
export type RunId = Id<'run'>;
/** Names one tool call of a session. Providers' own call ids are not unique. */
export type CallRef = Id<'call'>;

export interface Person {
  id: PersonId;
  name: string;
  roles: string[];
  /** Owns the application, or sits at its terminal. */
  owner?: boolean;
  /** Is not there to be asked: the work is scheduled, or the terminal has no TTY. */
  absent?: boolean;
}

/** The address of a conversation. */
export interface Place {
  id: ConversationId;
  kind: 'channel' | 'thread' | 'direct' | 'terminal';
  guildId?: string;
  /** A thread's channel. */
  parentId?: ConversationId;
  /** Only those who are in it can see it. */
  private?: boolean;
  /** The other side of a direct conversation. */
  personId?: PersonId;
  /** The names of its channel and server, as they were when it was addressed. */
  title?: string;
}

export interface Conversation {
  place: Place;
  /** How many `#` numbers it has given out. */
  numbered: number;
  knownAt: number;
  /** Every message up to this one has been read. */
  cursor?: MessageId;
  /** The binding that last expired here, which can be resumed. */
  lapsed?: { sessionKey: SessionKey; why: 'idle' | 'max-age'; idleMs: number; maxAgeMs: number };
  /** The sub-agent that was last bound here. Commands here still reach it. */
  lastBound?: SessionKey;
  modes?: ModeChoice[];
  /** A non-operator's words may be in its files. */
  hasMemberFiles?: boolean;
}

export interface Modes {
  work: WorkMode;
  permission: PermissionMode;
}

/** What one person has set with `/mode`. */
export interface ModeChoice {
  kind: keyof Modes;
  value: Modes[keyof Modes];
  by: PersonId;
  rank: 'member' | 'moderator' | 'operator';
  /** The session for which an operator set this in place of the config's mode. */
  lifts?: SessionKey;
}

export interface AccessRule {
  guildId: string;
  effect: 'allow' | 'deny' | 'pause';
  subject: { kind: 'person' | 'role' | 'server'; id: string };
  by: PersonId;
  until?: number;
}

/** 0 means no limit. */
export interface Limits {
  idleMs: number;
  maxAgeMs: number;
}

/** "Messages in this thread go to that session." */
export interface Binding extends Limits {
  sessionKey: SessionKey;
  /** The thread, with its parent channel and server. */
  place: Place;
  boundBy: PersonId;
  boundAt: number;
  /** It lags behind its session's: see `lastActive`. */
  activeAt: number;
}
