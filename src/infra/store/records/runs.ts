// The runs of sub-agents.
import type { Usage } from '../../models/types.js';
import type { CallRef, ConversationId, Person, PersonId, Place, RunId, SessionId, SessionKey } from './places.js';

export type FinalStatus = 'success' | 'error' | 'timeout' | 'killed' | 'unknown';
export type RunStatus = 'queued' | 'running' | 'waiting' | FinalStatus;

/** A copy of a file, kept under `stateDir` until it has been sent. */
export interface OutFile {
  name: string;
  path: string;
  bytes: number;
}

export interface Run {
  id: RunId;
  sessionKey: SessionKey;
  treeId: ConversationId;
  /** The session that waits for it. A person's follow-up has none. */
  parent?: { key: SessionKey; id: SessionId };
  /** The runs above it, nearest first. They share its spend. */
  lineage: RunId[];
  requester: Person;
  /** The reply address. */
  place: Place;
  source: 'subagent' | 'cron';
  /** `call` answers a parked call of the parent, `reply` a message in the thread, `send` one from elsewhere. */
  deliver: 'relay' | 'direct' | 'parent' | 'call' | 'reply' | 'send';
  callRef?: CallRef;
  /** Its parent has yielded, and waits for it alone or with its siblings. */
  awaited?: 'any' | 'all';
  /** Of the turn that started it. */
  requestId?: string;
  /** It is a person's follow-up, which began with these words. */
  followUp?: string;
  /** It answers a message in its thread, and has so far been too quick to need its card or a status message. */
  isQuick?: boolean;
  hasThread?: boolean;
  /** The `round` of a turn that its result starts. */
  round?: number;
  /** Started by `delegate_task`. */
  delegated?: boolean;
  status: RunStatus;
  /** Stays set from spawn until its result is on its way. */
  live: boolean;
  createdAt: number;
  startedAt?: number;
  endedAt?: number;
  usage: Usage;
  /** With its descendants. */
  treeUsage: Usage;
  maxTokens?: number;
  toolCalls: number;
  /** Its latest tool calls, in words. */
  recent: string[];

  result?: string;
  /** It chose to report nothing. */
  silent?: boolean;
  files?: OutFile[];
  /** Why it did not succeed. */
  reason?: string;
  stoppedBy?: PersonId;
  /** That person had no right to stop it but as a moderator or an operator. */
  byModerator?: boolean;
  /** `/new` has emptied its transcript, so it can't be resumed. */
  forgotten?: boolean;
}
