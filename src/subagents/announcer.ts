import type { Voice } from '../agent/voice.js';
import type { Bindings } from '../bindings/bindings.js';
import type { Outbox } from '../delivery/outbox.js';
import { announceKey } from '../sessions/archive.js';
import { rowsOf } from '../sessions/history.js';
import type { Inbox } from '../sessions/inbox.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Outgoing } from '../store/posts.js';
import type { Place, Run, Session, Turn } from '../store/records.js';
import type { Store } from '../store/store.js';
import { titleOf } from '../text/chat.js';
import { cutMiddle } from '../text/shorten.js';
import { ANNOUNCED_CHARS, announceBlock, resultMessage } from './wording.js';

interface Parts {
  store: Store;
  inbox: Inbox;
  outbox: Outbox;
  voice: Voice;
  bindings: Bindings;
  files: TranscriptFiles;
  secrets: readonly string[];
}

export interface Route {
  /** The turn that ended the run. People may be watching its preview. */
  turn?: Turn;
  /** What the `announceRoute` hook chose. */
  hooked?: Place;
  /** The parent is being stopped too, so nothing wakes it. */
  quiet?: boolean;
}

const PING_AFTER_MS = 60_000;
const TOOL_RESULT_CHARS = 4000;

const tookLong = (run: Run): boolean => run.status !== 'killed' && (run.endedAt ?? 0) - run.createdAt > PING_AFTER_MS;
const isPostable = (run: Run): boolean => !run.silent || Boolean(run.files?.length);

/** Sends a run's result on its way, exactly once: to people, to its parent, or to both. Needs a transaction. */
export class Announcer {
  constructor(private readonly parts: Parts) {}

  async announce(run: Run, session: Session | undefined, route: Route): Promise<void> {
    const { store, voice, bindings } = this.parts;
    const { turn, hooked } = route;
    store.runs.put(Object.assign(run, { live: false }));
    const parent = await this.parentOf(run);
    const answersCall = run.deliver === 'call' && parent?.turn?.calls[run.callRef ?? ''] === 'parked';
    const thread = run.deliver === 'send' ? undefined : (turn?.audience ?? session?.thread);
    const forParent = answersCall || Boolean(parent?.child) || (parent && run.deliver === 'parent');
    const relayed = parent && !forParent && run.deliver !== 'direct' && !(thread && !hooked);
    const address = run.deliver === 'reply' ? run.place : (hooked ?? thread ?? run.place);

    // Whoever stopped a run in plain sight has had the command's answer, and the card shows it.
    const obvious = run.status === 'killed' && (!run.stoppedBy || (!thread && run.stoppedBy === run.requester.id));
    const tooLongToRelay = (run.result?.length ?? 0) > ANNOUNCED_CHARS;
    const direct = forParent ? Boolean(thread) : !relayed || tooLongToRelay || run.status === 'killed';
    const posted = direct && isPostable(run) && !obvious;
    const place = forParent && thread ? thread : address;
    const message = posted ? this.message(run, session, place.id === thread?.id, !forParent) : undefined;
    const watched = turn?.audience?.id === place.id;
    if (session && turn) await voice.say(session, turn, watched ? message : this.aside(run, turn));
    if (message && !watched) await this.post(run, place, message);
    if (relayed && !posted && run.files?.length) {
      await this.post(run, place, { text: `📎 Files from ${titleOf(session?.child)}`, files: run.files });
    }

    if (session && parent) {
      const owed = Boolean(relayed) && !direct && !run.silent;
      await this.tell(parent, run, session, { ...route, hooked: address, answersCall, posted, owed });
    }
    if (session?.thread && session.child?.mode === 'run' && run.hasThread) await bindings.unbind(session.thread.id);
  }

  /** Posts the results that a session was to relay and has not, unless it is yet to get another turn. */
  async settleDebts(session: Session, { now = false } = {}): Promise<void> {
    const { store } = this.parts;
    if (session.owed.length === 0) return;
    const wakesIt = (run: Run): boolean => Boolean(run.awaited) || run.deliver === 'relay' || run.deliver === 'parent';
    if (!now && (session.turn || (await store.runs.liveUnder(session.key)).some(wakesIt))) return;
    const unread = await this.unread(session, { waking: true });
    for (const id of session.owed.filter((owed) => !unread.includes(owed))) {
      const run = await store.runs.get(id);
      if (run)
        await this.post(
          run,
          run.place,
          this.message({ ...run, files: undefined }, await store.sessions.get(run.sessionKey), false, true),
        );
    }
    store.sessions.put(Object.assign(session, { owed: unread }));
  }

  /** The owed results that are still in the inbox: all, or only those that will get a turn. */
  async unread({ owed }: Session, { waking }: { waking: boolean }): Promise<Run['id'][]> {
    const items = await Promise.all(owed.map((id) => this.parts.store.inbox.get(announceKey(id))));
    return owed.filter((_, i) => items[i] && (items[i].wakes || !waking));
  }

  /** The session that waits for a run, or else the nearest above it that is still there. */
  private async parentOf(start: Run): Promise<Session | undefined> {
    const { store } = this.parts;
    for (let run: Run | undefined = start; run?.parent; run = await store.runs.get(run.lineage[0] ?? '')) {
      const parent = await store.sessions.get(run.parent.key);
      if (parent?.id === run.parent.id && (!parent.child || parent.runId)) return parent;
    }
    return undefined;
  }

  private message(run: Run, session: Session | undefined, inOwnThread: boolean, mayPing: boolean): Outgoing {
    return {
      ...resultMessage(run, session, inOwnThread),
      ping: mayPing && tookLong(run) ? run.requester.id : undefined,
    };
  }

  /** Somebody who spoke in the thread gets their answer there, though the result is bound elsewhere. */
  private aside({ result }: Run, turn: Turn): Outgoing | undefined {
    return result && turn.spoken ? { text: result } : undefined;
  }

  private post(run: Run, place: Place, message: Outgoing): Promise<void> {
    return this.parts.outbox.say(place, message, { sessionKey: run.sessionKey });
  }

  private async tell(
    parent: Session,
    run: Run,
    session: Session,
    how: Route & { hooked: Place; answersCall: boolean; posted: boolean; owed: boolean },
  ): Promise<void> {
    const { store, inbox, files } = this.parts;
    const result = await this.resultFor(run, session);
    if (how.answersCall) {
      const review =
        session.child?.role === 'plan' ? '\n\n[It could change files. Review what it did before you rely on it.]' : '';
      const isError = run.status !== 'success';
      const text = `${isError ? `It ended with status ${run.status}. ` : ''}${cutMiddle(result, ANNOUNCED_CHARS * 3)}${review}`;
      return inbox.answer(parent.key, run.callRef ?? '', { text, isError });
    }
    const wakes = !how.quiet && (await this.wakes(parent, run, how.owed));
    const text = announceBlock({
      run,
      session,
      result,
      next: nextStep(parent, run, how),
      transcriptPath: await files.pathOf(session.id),
    });
    // A relay answers where the result is bound. A parent that only learns of it stays where it was asked.
    const place = how.owed ? how.hooked : run.place;
    if (how.owed) parent.owed.push(run.id);
    store.runs.put(Object.assign(run, { place }));
    const ping = how.owed && tookLong(run);
    await inbox.add(parent, {
      key: announceKey(run.id),
      kind: 'announce',
      text,
      person: run.requester,
      place,
      wakes,
      ping,
    });
    await this.settleDebts(parent);
  }

  private async wakes(parent: Session, run: Run, owed: boolean): Promise<boolean> {
    const { store } = this.parts;
    if (!run.awaited)
      return Boolean(parent.child) || owed || (run.deliver === 'parent' && run.status !== 'killed' && !run.silent);
    const siblings = (await store.runs.liveUnder(parent.key)).filter(
      ({ awaited, requester }) => awaited && (parent.child || requester.id === run.requester.id),
    );
    if (run.awaited === 'all') return siblings.length === 0;
    for (const sibling of siblings) store.runs.put(Object.assign(sibling, { awaited: undefined }));
    return true;
  }

  private async resultFor(run: Run, session: Session): Promise<string> {
    const { store, secrets } = this.parts;
    if (run.status !== 'success') return run.reason ?? '';
    if (run.result) return run.result;
    if (run.silent) return '(It chose to report nothing.)';
    const recent = await store.transcript.before(session.id, session.nextSeq, 20);
    const last = rowsOf(
      recent.filter(({ at }) => at >= run.createdAt),
      secrets,
      true,
    ).findLast(({ role }) => role === 'tool');
    return last
      ? `(It gave no answer. Its last tool result was:)\n${cutMiddle(last.text, TOOL_RESULT_CHARS)}`
      : '(It gave no answer.)';
  }
}

function nextStep(parent: Session, run: Run, { posted, owed }: { posted: boolean; owed: boolean }): string {
  if (run.stoppedBy) return 'A person stopped it. Do not start it again.';
  if (parent.child) return 'Use it for your own task. Answer when all your sub-agents have reported.';
  if (owed) return 'Give the requester this result in your own voice, without ids or stats.';
  return posted
    ? 'People have been shown it. Do not repeat it.'
    : 'Use it as you see fit. If there is nothing to say, answer NO_REPLY.';
}
