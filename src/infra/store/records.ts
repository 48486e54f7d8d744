// What is stored about people, places and work. A change to a released shape needs a migration.
import type { PermissionMode, Thinking, WorkMode } from '../config/schema.js';
import type { ReplyPart, Usage } from '../models/types.js';
import type { CopyRecord } from './copy-record.js';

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
  /** The card that the sub-agents spawned in one step share. */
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
}

export interface AccessRule {
  guildId: string;
  effect: 'allow' | 'deny' | 'pause';
  subject: { kind: 'person' | 'role' | 'server'; id: string };
  by: PersonId;
  until?: number;
}

export interface DailyUsage {
  day: string;
  /**
   * Budgets go by `person:<id>` and `guild:<id>`. For reports, a server also has `operators:<guild>`, which its budget
   * leaves out, `member:<guild>:<person>` and `session:<guild>:<key>`.
   */
  subject: string;
  tokens: number;
  usd: number;
  /** Input tokens that were not, and that were, read from a cache. Store format 1 kept neither. */
  input?: number;
  cached?: number;
}

type Chore = 'access' | 'archive' | 'copy' | 'export' | 'housekeeping' | 'landing' | 'release' | 'workbench';
export type DeadlineKind =
  | Chore
  | 'ask'
  | 'binding'
  | 'command'
  | 'read'
  | 'route'
  | 'schedule'
  | 'thread'
  | 'timeout'
  | 'voice'
  | 'wait'
  | 'wake';

export interface Deadline {
  kind: DeadlineKind;
  subject: string;
  dueAt: number;
  place?: Place;
}

/** Says that something has been handled, so that it is not handled again. */
export interface Receipt {
  key: string;
  at: number;
}

export interface Setting {
  key: string;
  value: string;
}

/** A conversation's memory or a session's todos. Its key starts with the conversation's id, for `heddle forget`. */
export type Note = { key: string } & ({ entries: NoteEntry[] } | { sessionId: SessionId; items: string[] });

export type NoteAuthor = Pick<Person, 'id' | 'name' | 'owner'>;
export type NoteEntry = [name: string, text: string, author?: NoteAuthor];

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
  activeAt: number;
}
