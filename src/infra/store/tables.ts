// Every table, with the searches that its indexes answer. A column is null where a search should skip the row.

import type { Database } from './database.js';
import { type Post, queueOf } from './posts.js';
import type {
  AccessRule,
  Ask,
  Conversation,
  ConversationId,
  Deadline,
  Entry,
  InboxItem,
  PersonId,
  Place,
  Run,
  RunId,
  Session,
  SessionId,
  SessionKey,
} from './records.js';
import { Table } from './table.js';

type Text = string | null;
/** The most that a search for people to read returns. */
const SHOWN = 25;
/** Sorts after any text that starts with `prefix`. */
export const endOf = (prefix: string): string => `${prefix}\u{10FFFF}`;

export class ConversationTable extends Table<Conversation, { key: string; direct: number | null }> {
  constructor(db: Database) {
    super(db, 'conversations', ({ place, knownAt }) => ({
      key: place.id,
      direct: place.kind === 'direct' ? knownAt : null,
    }));
  }

  readonly direct = this.lookup((rows) => rows.where('direct', 'is not', null).orderBy('direct', 'desc'));

  /** The record of a conversation, which becomes known by this call. */
  async ensure(place: Place, now: number): Promise<Conversation> {
    const known = await this.get(place.id);
    if (known) return known;
    const conversation = { place, numbered: 0, knownAt: now };
    this.put(conversation);
    return conversation;
  }
}

type SessionColumns = { key: string; id: string; number: number | null } & Record<
  'tree' | 'label' | 'listed' | 'parent' | 'awake' | 'channel',
  Text
>;

export class SessionTable extends Table<Session, SessionColumns> {
  constructor(db: Database) {
    super(
      db,
      'sessions',
      ({ key, id, treeId, child, state, turn, setAside, thread, archivedAt }) => ({
        key,
        id,
        tree: child ? treeId : null,
        number: child?.number ?? null,
        label: child?.label.toLowerCase() ?? null,
        listed: child && !archivedAt ? treeId : null,
        parent: archivedAt ? null : (child?.parentId ?? null),
        awake: state === 'ready' || state === 'running' ? state : (turn ?? setAside) ? 'parked' : null,
        channel: thread?.parentId ?? null,
      }),
      (session) => ({ tree: session.treeId }),
    );
  }

  readonly numbered = this.lookup((rows, tree: ConversationId, number: number) =>
    rows.where('tree', '=', tree).where('number', '=', number),
  );
  readonly labelledBetween = this.lookup((rows, tree: ConversationId, from: string, to: string) =>
    rows
      .where('tree', '=', tree)
      .where('label', '>=', from)
      .where('label', '<=', to)
      .orderBy('label')
      .orderBy('number')
      .limit(SHOWN),
  );
  readonly idsBetween = this.lookup((rows, from: string, to: string) =>
    rows.where('id', '>=', from).where('id', '<=', to).limit(SHOWN),
  );
  readonly keysBetween = this.lookup((rows, from: string, to: string) =>
    rows.where('key', '>=', from).where('key', '<=', to).limit(SHOWN),
  );
  /** The children of a conversation that are not archived, newest first. */
  readonly listed = this.lookup((rows, tree: ConversationId, limit: number) =>
    rows.where('listed', '=', tree).orderBy('number', 'desc').limit(limit),
  );
  readonly childrenOf = this.lookup((rows, id: SessionId) =>
    rows.where('parent', '=', id).orderBy('number', 'desc').limit(SHOWN),
  );
  readonly boundUnder = this.lookup((rows, channel: ConversationId) => rows.where('channel', '=', channel));
  readonly awake = this.lookup((rows) => rows.where('awake', 'in', ['ready', 'running']).orderBy('awake', 'desc'));
  readonly someAwake = this.lookup((rows, limit: number) =>
    rows.where('awake', 'in', ['ready', 'running']).limit(limit),
  );
  /** Those too whose turn is parked or set aside. */
  readonly inTurn = this.lookup((rows) => rows.where('awake', 'is not', null));
}

export class RunTable extends Table<
  Run,
  { key: string; root: Text; parent: Text; tree: Text; guild: Text; person: string; created: number }
> {
  constructor(db: Database) {
    super(
      db,
      'runs',
      ({ id, lineage, live, parent, treeId, place, requester, createdAt }) => ({
        key: id,
        root: lineage.at(-1) ?? null,
        parent: live && parent ? parent.key : null,
        tree: live ? treeId : null,
        guild: live ? (place.guildId ?? '') : null,
        person: requester.id,
        created: createdAt,
      }),
      (run) => ({ tree: run.treeId }),
    );
  }

  readonly idsBetween = this.lookup((rows, from: string, to: string) =>
    rows.where('key', '>=', from).where('key', '<=', to).limit(SHOWN),
  );
  readonly below = this.lookup((rows, root: RunId) =>
    rows.where('root', '=', root).orderBy('created', 'desc').limit(SHOWN),
  );
  readonly liveUnder = this.lookup((rows, key: SessionKey) => rows.where('parent', '=', key).orderBy('created'));
  readonly liveIn = this.lookup((rows, tree: ConversationId) => rows.where('tree', '=', tree).orderBy('created'));
  /** Outside any server, `guild` is empty. */
  readonly liveOnServer = this.lookup((rows, guild: string) => rows.where('guild', '=', guild));
  readonly liveOf = this.lookup((rows, guild: string, person: PersonId) =>
    rows.where('guild', '=', guild).where('person', '=', person),
  );
  readonly countLiveOf = this.counter(
    (rows, guild: string, person: PersonId) => rows.where('guild', '=', guild).where('person', '=', person),
    { exclusive: true },
  );
  readonly live = this.lookup((rows) => rows.where('tree', 'is not', null));
}

export class InboxTable extends Table<InboxItem, { key: string; session: string; seq: number }> {
  constructor(db: Database) {
    super(
      db,
      'inbox',
      ({ key, sessionKey, seq }) => ({ key, session: sessionKey, seq }),
      (item) => ({ session: item.sessionKey }),
    );
  }

  readonly of = this.lookup((rows, key: SessionKey) => rows.where('session', '=', key).orderBy('seq'));
}

/** Sorts a session's entries together, and in order. */
const entryKey = (id: SessionId, seq: number): string => `${id}:${String(seq).padStart(10, '0')}`;

/** Its rows name no owner: each new entry changes its session's `nextSeq`, and that write is checked. */
export class TranscriptTable extends Table<Entry> {
  constructor(db: Database) {
    super(db, 'transcript', ({ sessionId, seq }) => ({ key: entryKey(sessionId, seq) }));
  }

  private readonly forwards = this.lookup((rows, from: string, to: string, limit: number) =>
    rows.where('key', '>=', from).where('key', '<', to).orderBy('key').limit(limit),
  );
  private readonly backwards = this.lookup((rows, from: string, to: string, limit: number) =>
    rows.where('key', '>=', from).where('key', '<', to).orderBy('key', 'desc').limit(limit),
  );

  from(id: SessionId, seq: number, limit = 1e9): Promise<Entry[]> {
    return this.forwards(entryKey(id, seq), endOf(`${id}:`), limit);
  }

  /** The last `limit` entries before `seq`, oldest first. */
  async before(id: SessionId, seq: number, limit: number): Promise<Entry[]> {
    return (await this.backwards(entryKey(id, 0), entryKey(id, seq), limit)).reverse();
  }
}

export class OutboxTable extends Table<
  Post,
  { key: string; waiting: Text; rank: number; seq: number; owed: Text; failed: Text }
> {
  constructor(db: Database) {
    super(
      db,
      'outbox',
      (post) => {
        const { key, place, pending, attempt, provisional, notBefore, seq, sessionKey, failed } = post;
        return {
          key,
          waiting: pending ? queueOf(post) : null,
          // A send of unknown outcome goes first, then answers, then previews and cards as they fall due.
          rank: attempt ? 0 : provisional ? 2 + notBefore : 1,
          seq,
          owed: pending && !provisional ? (sessionKey ?? null) : null,
          failed: failed ? place.id : null,
        };
      },
      (post) => ({ outbox: post.place.id }),
    );
  }

  readonly pending = this.lookup((rows) => rows.where('waiting', 'is not', null));
  readonly nextIn = this.lookup((rows, queue: string) =>
    rows.where('waiting', '=', queue).orderBy('rank').orderBy('seq').limit(1),
  );
  readonly lastAnswerIn = this.lookup((rows, id: ConversationId) =>
    rows.where('waiting', '=', id).where('rank', '<=', 1).orderBy('rank', 'desc').orderBy('seq', 'desc').limit(1),
  );
  readonly undeliveredBy = this.lookup((rows, key: SessionKey) => rows.where('owed', '=', key).limit(1));
  readonly failed = this.lookup((rows) => rows.where('failed', 'is not', null));
}

export class AskTable extends Table<Ask, { key: string; session: string }> {
  constructor(db: Database) {
    super(
      db,
      'asks',
      ({ id, sessionKey }) => ({ key: id, session: sessionKey }),
      (ask) => ({ session: ask.sessionKey }),
    );
  }

  readonly of = this.lookup((rows, key: SessionKey) => rows.where('session', '=', key));
}

export const deadlineKey = ({ kind, subject }: Pick<Deadline, 'kind' | 'subject'>): string => `${kind}:${subject}`;

export class DeadlineTable extends Table<Deadline, { key: string; due: number }> {
  constructor(db: Database) {
    super(db, 'deadlines', (deadline) => ({ key: deadlineKey(deadline), due: Math.ceil(deadline.dueAt) }));
  }

  readonly earliest = this.lookup((rows, limit: number) => rows.orderBy('due').limit(limit));

  readonly dueAfter = this.lookup((rows, fromKey: string, toKey: string, time: number) =>
    rows.where('key', '>=', fromKey).where('key', '<', toKey).where('due', '>', time),
  );

  /** Sets or moves the one deadline of this kind and subject. */
  set(deadline: Deadline): void {
    this.put(deadline);
    this.tx.signal({ kind: 'deadline', dueAt: deadline.dueAt });
  }

  clear(kind: Deadline['kind'], subject: string): void {
    this.delete(deadlineKey({ kind, subject }));
  }
}

export const ruleKey = ({ guildId, subject, effect }: Omit<AccessRule, 'by'>): string =>
  `${guildId}:${subject.id}:${effect}`;

export class AccessTable extends Table<AccessRule, { key: string; guild: string; person: string }> {
  constructor(db: Database) {
    super(db, 'access', (rule) => ({
      key: ruleKey(rule),
      guild: rule.guildId,
      person: rule.subject.kind === 'person' ? rule.subject.id : '',
    }));
  }

  /** Those about roles and the whole server come first. */
  readonly onServer = this.lookup((rows, guild: string, limit: number) =>
    rows.where('guild', '=', guild).orderBy('person').limit(limit),
  );
  /** The rules about this person, and those about roles and the whole server. */
  readonly bearingOn = this.lookup((rows, guild: string, person: PersonId) =>
    rows.where('guild', '=', guild).where('person', 'in', [person, '']),
  );
}
