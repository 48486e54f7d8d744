import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { noteQuotedPerson } from '../../infra/store/quoted-people.js';
import type { Person, PersonId, Place, Run, RunId, Session, Turn } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import { link, mention, titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from '../policy/access.js';
import { type Audit, anonymously } from '../policy/audit.js';
import type { MemberWords } from '../policy/member-words.js';
import { noteWordsFrom } from '../policy/privacy.js';
import type { Admission } from '../sessions/admission.js';
import { runOf, startTranscript } from '../sessions/create.js';
import type { Inbox, NewItem } from '../sessions/inbox.js';
import { marked } from '../sessions/markers.js';
import { turnsOf } from '../sessions/open-calls.js';
import { queuedSendsOf } from '../sessions/set-aside.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Workbenches } from '../sessions/workbenches.js';
import type { Announcer } from './announcer.js';
import type { Endings } from './endings.js';
import { updatesKey } from './updates.js';

interface Parts {
  inbox: Inbox;
  admission: Admission;
  files: TranscriptFiles;
  endings: Endings;
  announcer: Announcer;
  workbenches: Workbenches;
  outbox: Outbox;
  access: Access;
  memberWords: MemberWords;
  config: Config;
  audit: Audit;
}

export const LOST_ACCESS = 'Its requester has lost access.';

const idsOf = (runs: Run[]): RunId[] => runs.map(({ id }) => id);

export interface InTurn {
  session: Session;
  turn: Turn;
}

/** The turns of a server's top-level sessions, whether they are under way or wait. */
export async function topLevelTurns(db: StoreReader, guildId: string): Promise<InTurn[]> {
  return (await db.sessions.inTurn())
    .filter(({ child, origin }) => !child && origin.guildId === guildId)
    .flatMap((session) => turnsOf(session).map((turn) => ({ session, turn })));
}

/** Kill, steer, send, stop and reset, for callers that have checked who is asking. */
export class Control {
  constructor(private readonly parts: Parts) {}

  /** Stops runs with all their descendants, and returns how many stopped. Without `by`, their parent's model asks. */
  async kill(tx: Transaction, ids: RunId[], by: PersonId | undefined, { quiet = !by } = {}): Promise<number> {
    const { endings } = this.parts;
    const runs = (await Promise.all(ids.map((id) => tx.runs.get(id)))).filter((run) => run !== undefined);
    const verdict = {
      status: 'killed',
      stoppedBy: by,
      reason: by ? 'A person stopped it.' : 'Its parent stopped it.',
    } as const;
    runs.sort((a, b) => a.lineage.length - b.lineage.length);
    const live = runs.filter(({ endedAt }) => endedAt === undefined);
    for (const run of live) await endings.abortTree(tx, run);
    let stopped = 0;
    for (const run of runs) {
      const owner = (await tx.sessions.get(run.sessionKey))?.child?.owner;
      const byModerator = by !== undefined && by !== run.requester.id && by !== owner?.id;
      stopped += await endings.finish(tx, run, { ...verdict, byModerator }, quiet ? 'quiet' : 'usual');
    }
    if (stopped > 0) await this.auditKill(tx, live, stopped, by);
    return stopped;
  }

  /** Cuts the session's model call short, and has it go on with this text in the same run or turn. */
  async steer(tx: Transaction, { key }: Session, by: Person, text: string, from?: Place): Promise<void> {
    const { inbox, access, audit } = this.parts;
    const session = await tx.sessions.get(key);
    const work = session && (session.turn ?? (await runOf(tx, session)));
    if (!session || !work) {
      const what = session?.child ? `${titleOf(session.child)} has already ended` : 'No turn is running here';
      throw new Refusal(`Too late: ${what}. Send it as a follow-up message instead.`);
    }
    tx.include({ tree: session.treeId });
    noteQuotedPerson(tx, session.treeId, by.id);
    if (from) noteWordsFrom(session, from);
    if (!access.isOperator(by)) session.hasMemberWords = true;
    await inbox.add(tx, session, {
      kind: 'steer',
      text: marked(`guidance from ${by.name}`, text),
      person: work.requester,
      place: work.place,
      wakes: true,
      wantsAnswer: from && true,
    });
    audit.record(tx, { action: 'steer', by: by.id, sessionKey: key });
  }

  /** Queues a follow-up, which gets a run of its own. */
  async send(
    tx: Transaction,
    { key }: Session,
    item: Pick<NewItem, 'text' | 'person' | 'place' | 'caller'>,
  ): Promise<void> {
    const { inbox } = this.parts;
    const session = await tx.sessions.get(key);
    if (!session) throw new Refusal('That session no longer exists.');
    tx.include({ tree: session.treeId });
    if (session.sealed && item.caller) {
      throw new Refusal(
        `It was ${session.sealed === 'tombstone' ? 'lost' : 'stopped by a person'}, and only a person can start it again.`,
      );
    }
    // If its thread can't be made, the session goes, and nobody would ever answer this.
    if (session.state === 'held') throw new Refusal('It has not started yet. Send this once it has.');
    await this.parts.admission.requireRoom(tx, session, item.person, item.place);
    await inbox.add(tx, session, { ...item, kind: 'send', wakes: true });
  }

  /** Ends what an idle sub-agent has left running, and says whether there was anything. */
  async endWorkbench(tx: Transaction, { key }: Session): Promise<boolean> {
    const session = await tx.sessions.get(key);
    return session !== undefined && !session.runId && this.parts.workbenches.end(tx, session, 'you were stopped');
  }

  /** Stops runs, and those of a top-level session's turns that are named. Without `by`, access has been lost. */
  async stop(
    tx: Transaction,
    target: { session?: Session; turnIds?: string[]; runs: RunId[] },
    by: PersonId | undefined,
  ): Promise<{ turn: boolean; runs: number }> {
    const { endings, announcer, audit } = this.parts;
    const session = target.session && !target.session.child ? await tx.sessions.get(target.session.key) : undefined;
    if (session) tx.include({ tree: session.treeId });
    const isNamed = ({ id }: Turn): boolean => Boolean(target.turnIds?.includes(id));
    const named = session ? turnsOf(session).filter(isNamed) : [];
    // A stop in a child's own thread is not meant for its parent, which may be waiting for it.
    const runs = await this.kill(tx, target.runs, by, { quiet: !target.session?.child });
    if (!session) return { turn: false, runs };
    // Stopping the runs may have brought a turn back, or set one aside.
    for (const waiting of session.setAside?.filter(isNamed) ?? []) {
      await this.withdrawSends(tx, session, waiting);
      await endings.dropSetAside(tx, session, waiting);
    }
    const turn = session.turn && isNamed(session.turn) ? session.turn : undefined;
    if (turn) {
      await this.withdrawSends(tx, session, turn);
      await endings.halt(tx, session, by ? 'A person stopped this turn.' : LOST_ACCESS, turn.requester.id);
      await announcer.postUnrelayedResults(tx, session, { now: true });
      await endings.closeTurn(tx, session);
    } else if (named.length > 0) await this.parts.inbox.settle(tx, session);
    for (const { requester, place } of named) {
      const entry = { action: 'stop', by, sessionKey: session.key };
      const what = `a turn of ${mention(requester.id)} in ${link(place.id)}`;
      if (by) await audit.report(tx, entry, { place, text: `⏹️ ${mention(by)} stopped ${what}.` });
      else audit.record(tx, entry);
    }
    if (turn || turnsOf(session).length === 0)
      tx.signal({ kind: 'release', sessionKey: session.key, scope: session.id });
    return { turn: named.length > 0, runs };
  }

  /** Returns how many of these turns were still there to stop. */
  async stopTurns(tx: Transaction, turns: InTurn[], by: PersonId): Promise<number> {
    let stopped = 0;
    for (const { session, turn } of turns) {
      if ((await this.stop(tx, { session, turnIds: [turn.id], runs: [] }, by)).turn) stopped += 1;
    }
    return stopped;
  }

  /** Stops a person's runs and turns in one server, and returns how many runs that was. */
  async stopPerson(tx: Transaction, guildId: string, personId: PersonId, by: PersonId): Promise<number> {
    const runs = await tx.runs.liveOf(guildId, personId);
    const stopped = await this.kill(tx, idsOf(runs), by, { quiet: true });
    await this.stopTurns(
      tx,
      (await topLevelTurns(tx, guildId)).filter(({ turn }) => turn.requester.id === personId),
      by,
    );
    return stopped;
  }

  /** Stops all of a session's work and gives it an empty transcript. Results that it has yet to relay are posted first. */
  async reset(tx: Transaction, { key }: Session, runs: Run[], by: PersonId): Promise<number> {
    const { files, endings, announcer, audit } = this.parts;
    const session = await tx.sessions.get(key);
    if (!session) return 0;
    tx.include({ tree: session.treeId });
    tx.inbox.delete(updatesKey(key));
    for (const item of await tx.inbox.of(key)) item.wakes = false;
    for (const turn of session.setAside ?? []) await endings.dropSetAside(tx, session, turn);
    const stopped = await this.kill(tx, idsOf(runs), by, { quiet: true });
    await endings.halt(tx, session, 'A person started the conversation afresh.');
    this.parts.workbenches.end(tx, session, 'the conversation was started afresh');
    session.unfinished = undefined;
    session.barred = undefined;
    const last = session.lastRunId && (await tx.runs.get(session.lastRunId));
    if (last) last.forgotten = true;
    await this.parts.outbox.refreshCard(tx, session);
    await announcer.postUnrelayedResults(tx, session, { now: true });
    await endings.closeTurn(tx, session);
    await files.markArchived(tx, session.id, session.activeAt);
    tx.signal({ kind: 'release', sessionKey: key, scope: session.id });
    session.harnessId = undefined;
    await this.parts.memberWords.passUp(tx, session);
    session.hasMemberWords = undefined;
    session.hasUsedFiles = undefined;
    session.hasReadHistory = undefined;
    startTranscript(tx, session);
    const text = `🆕 ${mention(by)} started ${session.child ? anonymously(session) : link(session.origin.id)} afresh.`;
    await audit.report(tx, { action: 'new', by, sessionKey: key }, { place: session.origin, text });
    return stopped;
  }

  /** A server's log channel hears of what people stop, once for each place. */
  private async auditKill(tx: Transaction, runs: Run[], stopped: number, by: PersonId | undefined): Promise<void> {
    const { audit } = this.parts;
    if (!by) return audit.record(tx, { action: 'kill', by: 'parent', runIds: idsOf(runs), stopped });
    for (const place of new Map(runs.map((run) => [run.place.id, run.place])).values()) {
      const there = runs.filter((run) => run.place.id === place.id);
      const names: string[] = [];
      for (const { sessionKey, requester } of there) {
        names.push(`#${(await tx.sessions.get(sessionKey))?.child?.number} of ${mention(requester.id)}`);
      }
      const text = `⏹️ ${mention(by)} stopped ${names.join(', ')} in ${link(place.id)}.`;
      await audit.report(tx, { action: 'kill', by, runIds: idsOf(there), stopped }, { place, text });
    }
  }

  /** What a stopped turn has queued behind somebody else's run must not start later. */
  private async withdrawSends(tx: Transaction, session: Session, turn: Turn): Promise<void> {
    for (const { key } of await queuedSendsOf(tx, session, turn)) tx.inbox.delete(key);
  }
}
