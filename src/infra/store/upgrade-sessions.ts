// Brings sessions from format 1 to format 2. It uses plain SQL, since the tables' classes follow the latest format.

import { addUsage } from '../models/usage.js';
import type { Post } from './posts.js';
import type { Conversation, ModeChoice, Modes, Place, Run, Session, SubAgentSession } from './records.js';
import type { SqlRunner } from './sql.js';

type OldChoice = Pick<ModeChoice, 'kind' | 'value' | 'by'> & { byOperator: boolean };
type OldRun = Run & { conversationId: string; hasCard: boolean; grants: string[] };
type OldSession = Session & { conversationId: string; chosenModes?: OldChoice[] };

const PAGE_ROWS = 500;
const STRICTEST_FIRST = ['discuss', 'plan', 'build', 'ask', 'auto'];

/** The records of a table whose JSON has one of these texts. */
async function* rowsWith<Row>(db: SqlRunner, table: string, texts: string[]): AsyncGenerator<Row> {
  const pageAfter = db.prepare((key: string) =>
    db.sql
      .selectFrom(table)
      .select(['key', 'data'])
      .where('key', '>', key)
      .where((row) => row.or(texts.map((text) => row('data', 'like', `%${text}%`))))
      .orderBy('key')
      .limit(PAGE_ROWS),
  );
  for (let page = await pageAfter(''); page.length > 0; page = await pageAfter(page.at(-1)?.key as string)) {
    for (const { data } of page) yield JSON.parse(data as string) as Row;
  }
}

async function change<Row>(db: SqlRunner, table: string, key: string, edit: (row: Row) => void): Promise<boolean> {
  const [found] = await db.prepare(() => db.sql.selectFrom(table).select('data').where('key', '=', key))();
  if (!found) return false;
  const row = JSON.parse(found.data as string) as Row;
  edit(row);
  await save(db, table, key, row);
  return true;
}

async function save(db: SqlRunner, table: string, key: string, row: unknown): Promise<void> {
  await db.prepare(() =>
    db.sql
      .updateTable(table)
      .set({ data: JSON.stringify(row) })
      .where('key', '=', key),
  )();
}

/** Moves each `/mode` from its session to the conversation where it was set. */
async function moveModes(db: SqlRunner): Promise<void> {
  const lapsedIn = new Map<string, Place>();
  for await (const { lapsed, place } of rowsWith<Conversation>(db, 'conversations', ['"lapsed"'])) {
    if (lapsed) lapsedIn.set(lapsed.sessionKey, place);
  }
  for await (const old of rowsWith<OldSession>(db, 'sessions', ['"chosenModes"'])) {
    const { key, chosenModes = [] } = old;
    const home = old.child ? (old.thread ?? lapsedIn.get(key)) : old.origin;
    const choices = chosenModes.map(
      ({ byOperator, ...choice }): ModeChoice =>
        byOperator ? { ...choice, rank: 'operator', lifts: key } : { ...choice, rank: 'member' },
    );
    const moved =
      home &&
      (await change<Conversation>(db, 'conversations', home.id, (conversation) => {
        conversation.modes = [...(conversation.modes ?? []), ...choices];
      }));
    await change<OldSession>(db, 'sessions', key, (session) => {
      session.chosenModes = undefined;
      // A sub-agent that has left its thread keeps them as its own ceiling.
      if (!moved && session.child?.modes) session.child.modes = strictestOf(session.child.modes, choices);
    });
  }
}

function strictestOf(modes: Modes, choices: ModeChoice[]): Modes {
  const pick = (kind: keyof Modes): string | undefined =>
    STRICTEST_FIRST.find(
      (mode) => mode === modes[kind] || choices.some((one) => one.kind === kind && one.value === mode),
    );
  return { work: pick('work'), permission: pick('permission') } as Modes;
}

/** Marks the sub-agents that have answered in a private thread, or are bound to one. */
async function markPrivate(db: SqlRunner): Promise<void> {
  const mark = async (key: string, tree: string, place: Place | undefined): Promise<void> => {
    if (!place?.private || place.id === tree) return;
    await change<Session>(db, 'sessions', key, (session) => {
      session.privateTo = place;
    });
  };
  for await (const run of rowsWith<OldRun>(db, 'runs', ['"private":true'])) {
    await mark(run.sessionKey, run.conversationId, run.place);
  }
  for await (const session of rowsWith<OldSession>(db, 'sessions', ['"private":true'])) {
    await mark(session.key, session.conversationId, session.thread);
  }
}

/** In format 1 a card showed the first run alone. */
async function redraw(db: SqlRunner, key: string): Promise<void> {
  let waiting: string | undefined;
  await change<Post>(db, 'outbox', key, (card) => {
    if (card.pending || card.withdrawn || card.failed) return;
    Object.assign(card, { pending: true, provisional: true, partsDone: 0, notBefore: 0, revision: card.revision + 1 });
    waiting = card.place.id;
  });
  if (waiting) await db.prepare(() => db.sql.updateTable('outbox').set({ waiting, rank: 2 }).where('key', '=', key))();
}

/** Gives each sub-agent the totals and the card of its runs. */
async function sumUpRuns(db: SqlRunner): Promise<void> {
  const found = new Map<string, Pick<SubAgentSession, 'totals' | 'cardKey' | 'grants' | 'unfinished'>>();
  const noTotals = (): SubAgentSession['totals'] => ({ usage: { input: 0, output: 0, cached: 0 }, workedMs: 0 });
  const failedTasks = new Set<string>();
  const stoppedByOthers = new Map<string, { by: string; requesterId: string }>();
  const outdatedCards = new Set<string>();
  for await (const run of rowsWith<OldRun>(db, 'runs', [''])) {
    const { id, sessionKey, lineage, treeUsage, startedAt, endedAt, deliver } = run;
    const sums = found.get(sessionKey) ?? { totals: noTotals() };
    if (found.has(sessionKey) || run.status === 'killed') outdatedCards.add(sessionKey);
    found.set(sessionKey, sums);
    if (run.stoppedBy && run.stoppedBy !== run.requester.id) {
      stoppedByOthers.set(id, { by: run.stoppedBy, requesterId: run.requester.id });
    }
    addUsage(sums.totals.usage, treeUsage);
    if (startedAt && endedAt) sums.totals.workedMs += endedAt - startedAt;
    if (run.hasCard) sums.cardKey = `card:${id}`;
    else if (lineage.length > 0) sums.cardKey ??= `card:${lineage.at(-1)}`;
    if (!endedAt && run.grants.length > 0) sums.grants = run.grants.map((need) => `${run.requester.id} ${need}`);
    if (endedAt && run.status !== 'success' && deliver !== 'reply' && deliver !== 'send') failedTasks.add(id);
  }
  for await (const session of rowsWith<OldSession>(db, 'sessions', ['"child":'])) {
    const { key, lastRunId = '' } = session;
    const sums = found.get(key);
    const stop = stoppedByOthers.get(lastRunId);
    const barred = stop && stop.by !== session.child?.owner.id ? [stop.requesterId] : undefined;
    const unfinished = failedTasks.has(lastRunId) ? lastRunId : undefined;
    await save(db, 'sessions', key, { ...session, totals: noTotals(), ...sums, unfinished, barred });
    if (sums?.cardKey && outdatedCards.has(key) && !session.archivedAt) await redraw(db, sums.cardKey);
  }
}

export async function upgradeSessions(db: SqlRunner): Promise<void> {
  await sumUpRuns(db);
  await moveModes(db);
  await markPrivate(db);
  // Quotation marks in people's text are escaped, so this finds the field alone.
  await db.query(`update sessions set awake = 'parked' where data like '%"state":"parked"%'`, []);
}
