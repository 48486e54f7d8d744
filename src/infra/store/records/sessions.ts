// Sessions, sub-agents and their turns.

import type { Thinking } from '../../config/schema.js';
import type { Usage } from '../../models/types.js';
import type { CopyRecord } from '../copy-record.js';
import type {
  CallRef,
  ConversationId,
  MessageId,
  Modes,
  Person,
  PersonId,
  Place,
  RunId,
  SessionId,
  SessionKey,
} from './places.js';
import type { CallResult } from './transcripts.js';

/** What was set for a conversation with `/model`, in place of its agent's own. */
export interface ModelChoice {
  models?: string[];
  thinking?: Thinking;
}

/** What is fixed when a child session is spawned. */
export interface Child {
  number: number;
  label: string;
  owner: Person;
  depth: number;
  /** The end of its key: one `:subagent:<uuid>` for each level. */
  path: string;
  role: 'orchestrator' | 'leaf' | 'explore' | 'plan';
  /** Absent when it was asked for where its parent's readers can't see. */
  parentId?: SessionId;
  models: string[];
  thinking?: Thinking;
  /** A tool must be in every one of these lists. */
  toolLimits: string[][];
  /** A ceiling of its own, such as the modes that its schedule was made under. */
  modes?: Modes;
  /** A person wrote or approved its task. */
  taskByPerson?: boolean;
  mode: 'run' | 'session';
  cleanup: 'keep' | 'delete';
  requireSandbox: boolean;
  timeoutMs: number;
  maxSteps?: number;
  maxTokens?: number;
  streamToParent?: boolean;
}

export interface Turn {
  id: string;
  requester: Person;
  /** Where it was asked for. That place's rules and budget apply. */
  place: Place;
  /** Where its words are shown. A child that works in the background has none. */
  audience?: Place;
  /** Model calls that have finished. */
  steps: number;
  /** How many turns in a row have led to this one, each started by the result of the one before. */
  round?: number;
  /** Names the person's request that it serves. A turn that a child's result starts serves the child's. */
  requestId?: string;
  /** The other requests whose children's results it has read. */
  alsoServes?: string[];
  hasSpawned?: boolean;
  /** The card that its sub-agents share, and the step that made it. */
  sharedCard?: { step: number; key: string };
  /** A person has steered it, so its next words are shown even if it has no audience. */
  owesAnswer?: boolean;
  /** The calls of the last step that have no result yet. */
  calls: Record<CallRef, 'new' | 'parked' | 'approved' | 'started'>;
  /** For a call that can't start yet, the earlier one whose result it waits for. */
  follows?: Record<CallRef, CallRef>;
  /** Results that came while the turn was set aside. */
  answers?: Record<CallRef, CallResult>;
  /** The key of the inbox item that began it, until that is taken. */
  opener?: string;
  /** The one message that holds its words between calls. Once it is closed, further words get a new one. */
  interim?: { key: string; place: Place; text: string; closed?: boolean; showsPreview?: boolean };
  /** Its model has been down since this time. */
  outage?: { since: number; reason: string };
  /** Its last reply was of no use, and the model has been asked again. */
  askedAgain?: boolean;
  /** Set once a crash has cut it off. `strikes` counts the crashes during its trials. `hasCalled` is of the latest. */
  suspicion?: { strikes: number; onTrial: boolean; amongOthers: boolean; hasCalled?: boolean };
  /** The latest calls that changed something, for a recovery note. */
  changes: string[];
  /** Set by a tool that ends the turn. */
  ending?: { kind: 'yield'; until: 'any' | 'all' } | { kind: 'submit'; text: string; failed?: boolean };
  /** It has taken a person's message. */
  hasUserMessage?: boolean;
  /** People have seen words of it since it last took a child's result. */
  shown?: boolean;
  /** Its next words ping the requester. */
  ping?: boolean;
  /** A shutdown cut it off. */
  suspended?: boolean;
  /** Restarts since it last made progress. */
  resumes: number;
  aliveAt: number;
}

/** `held` waits for its thread or its pool, `ready` for a slot, `parked` for the results of calls or for a time. */
export type SessionState = 'idle' | 'held' | 'ready' | 'running' | 'parked';

interface SessionBase {
  key: SessionKey;
  /** Names the transcript. `/new` changes it. */
  id: SessionId;
  agentId: string;
  /** The conversation whose tree, numbers, files and memory it shares. */
  treeId: ConversationId;
  /** Where it was asked for. Whoever can view that can view the session. */
  origin: Place;
  /** Raised by every claim, kill and reset. A turn commits only under the epoch that it claimed. */
  epoch: number;
  state: SessionState;
  turn?: Turn;
  /** Turns that wait for a person or a delegation while others are answered. */
  setAside?: Turn[];
  /** For each source of context, a digest of what the model was last told. */
  told?: Record<string, string>;
  /** The last message whose surroundings it has been given. */
  heard?: { placeId: ConversationId; upTo: MessageId };
  /** Results that it was asked to relay, and that people have not seen. */
  unrelayed: RunId[];
  /** The first transcript entry that the model still sees. */
  firstSeq: number;
  /** Numbers both inbox items and transcript entries. */
  nextSeq: number;
  /** The private thread or DM, apart from its own conversation, where it was spoken to. Its words stay there. */
  privateTo?: Place;
  /** A non-operator's words have reached it in a way that the authors of its entries don't show. */
  hasMemberWords?: boolean;
  /** It has worked with files, and so may have read whatever words are in them. */
  hasUsedFiles?: boolean;
  /** It was given history, by `read_messages` or a link, that only the audience of its own place was cleared for. */
  hasReadHistory?: boolean;
  /** An external harness's own id for this session. */
  harnessId?: string;
  harnessUsd?: number;
  /** A top-level session's. A sub-agent has its models in `child`. */
  modelChoice?: ModelChoice;
  createdAt: number;
  activeAt: number;
}

/** What people know as `#3`: one thing from spawn to archive, however many runs it has. */
interface SubAgentFields {
  child: Child;
  thread?: Place;
  /** The thread that it was last unbound from. */
  formerThread?: Place;
  /** Its run, while that is not over. */
  runId?: RunId;
  lastRunId?: RunId;
  /** The run in which its task was stopped or failed, until it goes on with that task. */
  unfinished?: RunId;
  /** The post that shows it: its own card, one that it shares, or that of the first sub-agent above it. */
  cardKey?: string;
  /** Of all its runs. `usage` includes its descendants', and `workedMs` leaves out a run that is not over. */
  totals: { usage: Usage; workedMs: number };
  /** The scope of its processes, pages, home and /tmp, while it may have any. */
  workbench?: string;
  /** In a cluster, the process that its workbench is in. */
  worker?: number;
  /** What an operator has allowed without further asking, each as `<person id> <need>`. It ends with the workbench. */
  grants?: string[];
  /** Its own copy of its agent's checkout. */
  copy?: CopyRecord;
  /** For a delegation: the sub-agent in whose copy it works. */
  sharesCopyOf?: SessionKey;
  /** The process of the bot that last worked with its workbench. */
  workbenchHost?: string;
  /** No model can start it again. */
  sealed?: 'stopped' | 'tombstone';
  /** Those whose work in it a moderator has stopped, until one resumes it. See `isBarred`. */
  barred?: PersonId[];
  archivedAt?: number;
}

export type SubAgentSession = SessionBase & SubAgentFields;
/** The session of a conversation itself. */
export type TopLevelSession = SessionBase & { [Field in keyof SubAgentFields]?: undefined };
export type Session = TopLevelSession | SubAgentSession;

/** An approval or a question that a parked call waits on. */
export interface Ask {
  id: string;
  sessionKey: SessionKey;
  callRef: CallRef;
  kind: 'approval' | 'question';
  from: 'requester' | 'operator';
  requesterId: PersonId;
  place: Place;
  text: string;
  choices?: string[];
  grant?: string;
  /** What an approval is for. A harness's request names none. */
  tool?: string;
}
