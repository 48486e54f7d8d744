import type { Outgoing } from '../../infra/store/posts.js';
import type { Place, Run, RunId, Session, Turn } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import type { Bindings } from '../bindings/bindings.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from '../policy/access.js';
import { mayRead, WITHHELD } from '../policy/privacy.js';
import { announceKey } from '../sessions/archive.js';
import type { Inbox } from '../sessions/inbox.js';
import { isForSameRequest, runsToHearFrom } from '../sessions/open-requests.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { TurnOutput } from '../turns/turn-output.js';
import { type Address, type AnnounceOptions, addressOf } from './address.js';
import { subAgentOf, wasCutOff } from './standing.js';
import { noteFollowUp } from './updates.js';
import { announceBlock, callResult, footerOf, nextStep, resultMessage } from './wording.js';

interface Parts {
  inbox: Inbox;
  access: Access;
  outbox: Outbox;
  turnOutput: TurnOutput;
  bindings: Bindings;
  files: TranscriptFiles;
}

const PING_AFTER_MS = 60_000;

const noticeKey = (id: RunId): string => `notice:${id}`;

const tookLong = (run: Run): boolean => run.status !== 'killed' && (run.endedAt ?? 0) - run.createdAt > PING_AFTER_MS;
const pingFor = (run: Run): Outgoing['ping'] => (tookLong(run) ? run.requester.id : undefined);

/** Whether a turn is for the request that this run was spawned for. A run of store format 1 names none. */
const serves = ({ requester, requestId, alsoServes = [] }: Turn, run: Run): boolean =>
  requester.id === run.requester.id && (!run.requestId || [requestId, ...alsoServes].includes(run.requestId));

/** Sends a run's result on its way, exactly once: to people, to its parent, or to both. */
export class Announcer {
  constructor(private readonly parts: Parts) {}

  async announce(tx: Transaction, run: Run, session: Session | undefined, options: AnnounceOptions): Promise<void> {
    const { bindings } = this.parts;
    run.live = false;
    const parent = options.notification === 'none' ? undefined : await this.parentOf(tx, run);
    const address = addressOf(run, session, parent, options);
    await this.tellPeople(tx, run, session, address, options.turn);
    if (session && parent) await this.tellParent(tx, parent, run, session, address, options);
    if (session?.child && run.followUp !== undefined) await noteFollowUp(tx, this.parts.access, session, run);
    if (session?.thread && session.child.mode === 'run' && run.hasThread) await bindings.unbind(tx, session.thread.id);
  }

  /** A spawn has been undone. A parent that had gone on to wait for its result hears why there is none. */
  async undone(tx: Transaction, run: Run, reason: string): Promise<void> {
    const parent = await this.parentOf(tx, run);
    if (!parent) return;
    if (run.awaited || (parent.child && !parent.turn)) {
      const { requester: person, place, round, requestId } = run;
      const wakes = await this.wakes(tx, parent, run, false);
      await this.parts.inbox.add(tx, parent, {
        kind: 'announce',
        text: `[system] ${reason}`,
        person,
        place,
        round,
        requestId,
        wakes,
      });
    }
    await this.postUnrelayedResults(tx, parent);
  }

  /** Posts the results that a session was to relay and has not, unless their requester is yet to get another turn. */
  async postUnrelayedResults(tx: Transaction, session: Session, { now = false } = {}): Promise<void> {
    if (session.unrelayed.length === 0 || (session.turn && !now)) return;
    const siblings = now ? [] : await runsToHearFrom(tx, session);
    const turnsToCome = now ? [] : (session.setAside ?? []);
    await this.dropUnrelayed(tx, session, async (run) => {
      if (siblings.some((sibling) => isForSameRequest(sibling, run))) return false;
      if (turnsToCome.some((turn) => serves(turn, run))) return false;
      if ((await tx.inbox.get(announceKey(run.id)))?.wakes) return false;
      const message = resultMessage({ ...run, files: undefined }, await tx.sessions.get(run.sessionKey), false);
      await this.post(tx, run, run.place, { ...message, ping: pingFor(run) });
      return true;
    });
  }

  /** A turn has posted an answer, so the results that it had read for this person and place count as relayed. */
  async relayed(tx: Transaction, session: Session, turn: Turn): Promise<void> {
    await this.dropUnrelayed(tx, session, async (run) => {
      const isForThem = serves(turn, run) && run.place.id === turn.audience?.id;
      return isForThem && !(await tx.inbox.get(announceKey(run.id)));
    });
  }

  /** Corrects the spend under the notice of a stop or a timeout, for this sub-agent and those above it. */
  async updateSpend(tx: Transaction, session: Session): Promise<void> {
    const last = (await subAgentOf(tx, session))?.run;
    for (const id of last ? [last.id, ...last.lineage] : []) {
      const notice = await tx.outbox.get(noticeKey(id));
      const run = notice && (await tx.runs.get(id));
      if (!run || notice.body.kind !== 'message' || notice.failed) continue;
      const footer = footerOf(run, await tx.sessions.get(run.sessionKey));
      if (footer !== notice.body.footer) await this.post(tx, run, notice.place, { ...notice.body, footer });
    }
  }

  private async dropUnrelayed(
    tx: Transaction,
    session: Session,
    isHandled: (run: Run) => Promise<boolean>,
  ): Promise<void> {
    const unrelayed: Session['unrelayed'] = [];
    for (const id of session.unrelayed) {
      const run = await tx.runs.get(id);
      if (run && !(await isHandled(run))) unrelayed.push(id);
    }
    session.unrelayed = unrelayed;
  }

  /** The session that waits for a run, or else the nearest above it that is still there. */
  async parentOf(tx: Transaction, start: Run): Promise<Session | undefined> {
    for (let run: Run | undefined = start; run?.parent; run = await tx.runs.get(run.lineage[0] ?? '')) {
      const parent = await tx.sessions.get(run.parent.key);
      if (parent?.id === run.parent.id && (!parent.child || parent.runId)) return parent;
    }
    return undefined;
  }

  private async tellPeople(
    tx: Transaction,
    run: Run,
    session: Session | undefined,
    address: Address,
    turn?: Turn,
  ): Promise<void> {
    const { way, place, inOwnThread, posted } = address;
    const ping = way === 'direct' ? pingFor(run) : undefined;
    const message = posted ? { ...resultMessage(run, session, inOwnThread), ping } : undefined;
    const watched = turn?.audience?.id === place.id && !wasCutOff(run);
    // Somebody who spoke to it gets their answer there, though the result is bound elsewhere.
    const answersSteer = turn?.owesAnswer && !posted && way !== 'relay';
    const aside = run.result && (turn?.hasUserMessage || answersSteer) ? { text: run.result } : undefined;
    if (session && turn) await this.parts.turnOutput.say(tx, session, turn, watched ? message : aside);
    if (message && !watched) await this.post(tx, run, place, message);
    if (way === 'relay' && run.files?.length) {
      await this.post(tx, run, place, { text: `📎 Files from ${titleOf(session?.child)}`, files: run.files });
    }
  }

  private post(tx: Transaction, run: Run, place: Place, message: Outgoing): Promise<void> {
    const owners = { sessionKey: run.sessionKey, personId: run.requester.id };
    // The call that was cut off is charged later, and `updateSpend` then edits the notice.
    const editable = wasCutOff(run) && message.footer ? { key: noticeKey(run.id), kept: true } : {};
    return this.parts.outbox.say(tx, place, message, { ...owners, ...editable });
  }

  private async tellParent(
    tx: Transaction,
    parent: Session,
    run: Run,
    session: Session,
    address: Address,
    options: AnnounceOptions,
  ): Promise<void> {
    const { inbox, files } = this.parts;
    const isReadable = mayRead(parent, session);
    const result = isReadable ? resultOf(run) : WITHHELD;
    const told = isReadable ? run : { ...run, files: undefined };
    if (address.way === 'call')
      return inbox.answer(tx, parent.key, run.callRef ?? '', callResult(told, session, result));
    const needsRelay = address.way === 'relay' && !run.silent;
    if (needsRelay) {
      parent.unrelayed.push(run.id);
      run.place = address.place;
    }
    // A sub-agent's own run can't end until it has heard of each child, whoever stopped that.
    const mayWake = options.notification !== 'quiet' || Boolean(parent.child);
    const wakes = mayWake && (await this.wakes(tx, parent, run, needsRelay));
    const isEarly = wakes && (await runsToHearFrom(tx, parent)).some((sibling) => isForSameRequest(sibling, run));
    const next = nextStep(run, { isForSubAgent: Boolean(parent.child), needsRelay, posted: address.posted, isEarly });
    await inbox.add(tx, parent, {
      key: announceKey(run.id),
      kind: 'announce',
      text: announceBlock({ run: told, session, result, next, transcriptPath: await files.pathOf(tx, session.id) }),
      person: run.requester,
      place: run.place,
      wakes,
      ping: needsRelay && tookLong(run),
      round: run.round,
      requestId: run.requestId,
    });
    await this.postUnrelayedResults(tx, parent);
  }

  private async wakes(tx: Transaction, parent: Session, run: Run, needsRelay: boolean): Promise<boolean> {
    const hasNews = run.status !== 'killed' && !run.silent;
    if (!run.awaited) return Boolean(parent.child) || needsRelay || (run.deliver === 'parent' && hasNews);
    const siblings = (await tx.runs.liveUnder(parent.key)).filter(
      (sibling) => sibling.awaited && (parent.child || isForSameRequest(sibling, run)),
    );
    if (run.awaited === 'all') return siblings.length === 0;
    for (const sibling of siblings) sibling.awaited = undefined;
    return true;
  }
}

/** The result, or what stands in for it. */
function resultOf({ status, reason = '', result, silent }: Run): string {
  if (status !== 'success') return reason;
  return result || (silent ? '(It chose to report nothing.)' : '(It left files, and no words.)');
}
