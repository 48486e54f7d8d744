import type { Logger } from 'pino';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import type { Person, PersonId, Run, RunId, Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { noteTrace } from '../../infra/store/traces.js';
import { titleOf } from '../delivery/markup.js';
import type { Access } from '../policy/access.js';
import type { Admission } from '../sessions/admission.js';
import { runOf, startTranscript } from '../sessions/create.js';
import type { Inbox, NewItem } from '../sessions/inbox.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Announcer } from './announcer.js';
import type { Endings } from './endings.js';

interface Parts {
  store: Store;
  inbox: Inbox;
  admission: Admission;
  files: TranscriptFiles;
  endings: Endings;
  announcer: Announcer;
  access: Access;
  config: Config;
  log: Logger;
}

const idsOf = (runs: Run[]): RunId[] => runs.map(({ id }) => id);

/** Kill, steer, send, stop and reset, for callers that have checked who is asking. Each is one transaction. */
export class Control {
  constructor(private readonly parts: Parts) {}

  /** Stops runs with all their descendants, and returns how many stopped. Without `by`, their parent's model asks. */
  kill(ids: RunId[], by: PersonId | undefined, { quiet = !by } = {}): Promise<number> {
    const { store, endings, log } = this.parts;
    return store.transaction(async () => {
      const runs = (await Promise.all(ids.map((id) => store.runs.get(id)))).filter((run) => run !== undefined);
      const verdict = {
        status: 'killed',
        stoppedBy: by,
        reason: by ? 'A person stopped it.' : 'Its parent stopped it.',
      } as const;
      runs.sort((a, b) => a.lineage.length - b.lineage.length);
      for (const run of runs) if (run.endedAt === undefined) await endings.abortTree(run);
      let stopped = 0;
      for (const run of runs) stopped += await endings.finish(run, verdict, quiet ? 'quiet' : 'usual');
      if (stopped > 0)
        store.afterCommit(() => log.info({ action: 'kill', by: by ?? 'parent', runIds: ids, stopped }, 'audit'));
      return stopped;
    });
  }

  /** Cuts the session's model call short, and has it go on with this text in the same run or turn. */
  steer({ key }: Session, by: Person, text: string): Promise<void> {
    const { store, inbox, log } = this.parts;
    return store.transaction(async () => {
      const session = await store.sessions.get(key);
      const run: Run | undefined = session && (await runOf(store, session));
      const [person, place] = [session?.turn?.requester ?? run?.requester, session?.turn?.place ?? run?.place];
      if (!session || !person || !place) {
        const what = session?.child ? `${titleOf(session.child)} has already ended` : 'No turn is running here';
        throw new Refusal(`Too late: ${what}. Send it as a follow-up message instead.`);
      }
      noteTrace(store, session.conversationId, by.id);
      await inbox.add(session, {
        kind: 'steer',
        text: `[guidance from ${by.name}] ${text}`,
        person,
        place,
        wakes: true,
      });
      store.afterCommit(() => log.info({ action: 'steer', by: by.id, sessionKey: key }, 'audit'));
    });
  }

  /** Queues a follow-up, which gets a run of its own. */
  send({ key }: Session, item: Pick<NewItem, 'text' | 'person' | 'place' | 'caller'>): Promise<void> {
    const { store, inbox } = this.parts;
    return store.transaction(async () => {
      const session = await store.sessions.get(key);
      if (!session) throw new Refusal('That session no longer exists.');
      if (session.sealed && item.caller) {
        throw new Refusal(
          `It was ${session.sealed === 'stopped' ? 'stopped by a person' : 'lost'}, and only a person can start it again.`,
        );
      }
      // If its thread can't be made, the session goes, and nobody would ever answer this.
      if (session.state === 'held') throw new Refusal('It has not started yet. Send this once it has.');
      await this.parts.admission.requireRoom(session, item.person, item.place);
      await inbox.add(session, { ...item, kind: 'send', wakes: true });
    });
  }

  /** Stops runs, and a top-level session's turn if that is still the one named. Returns what it stopped. */
  stop(
    target: { session?: Session; turnId?: string; runs: RunId[] },
    by: PersonId,
  ): Promise<{ turn: boolean; runs: number }> {
    const { store, endings, announcer, log } = this.parts;
    return store.transaction(async () => {
      const session =
        target.session && !target.session.child ? await store.sessions.get(target.session.key) : undefined;
      const turn = session?.turn?.id === target.turnId ? session?.turn : undefined;
      // A stop in a child's own thread is not meant for its parent, which may be waiting for it.
      const runs = await this.kill(target.runs, by, { quiet: !target.session?.child });
      if (session && turn) {
        await this.withdrawSends(session);
        await endings.halt(session, 'A person stopped this turn.', turn.requester.id);
        await announcer.settleDebts(session, { now: true });
        await endings.closeTurn(session);
        store.afterCommit(() => log.info({ action: 'stop', by, sessionKey: session.key }, 'audit'));
      }
      if (session && (turn || !session.turn))
        store.signal({ kind: 'release', sessionKey: session.key, scope: session.id });
      return { turn: Boolean(turn), runs };
    });
  }

  /** Stops a person's runs and turns in one server, and returns how many runs that was. */
  stopPerson(guildId: string, personId: PersonId, by: PersonId): Promise<number> {
    const { store } = this.parts;
    return store.transaction(async () => {
      const runs = await store.runs.liveOf(guildId, personId);
      const stopped = await this.kill(idsOf(runs), by, { quiet: true });
      const keys = (await store.sessions.awake()).map(({ key }) => key);
      // A turn that waits for their answer would hold up everybody else in its conversation.
      for await (const ask of store.asks.all()) if (ask.requesterId === personId) keys.push(ask.sessionKey);
      for (const key of keys) {
        const session = await store.sessions.get(key);
        const turn = session?.turn;
        if (turn?.requester.id !== personId || turn.place.guildId !== guildId) continue;
        await this.stop({ session, turnId: turn.id, runs: [] }, by);
      }
      return stopped;
    });
  }

  /** Stops all of a session's work and gives it an empty transcript. Results that people are owed are posted first. */
  reset({ key }: Session, runs: Run[], by: PersonId): Promise<number> {
    const { store, files, endings, announcer, log } = this.parts;
    return store.transaction(async () => {
      const session = await store.sessions.get(key);
      if (!session) return 0;
      for (const item of await store.inbox.of(key)) store.inbox.put(Object.assign(item, { wakes: false }));
      const stopped = await this.kill(idsOf(runs), by, { quiet: true });
      await endings.halt(session, 'A person started the conversation afresh.');
      await announcer.settleDebts(session, { now: true });
      await endings.closeTurn(session);
      await files.markArchived(session.id, session.activeAt);
      store.signal({ kind: 'release', sessionKey: key, scope: session.id });
      startTranscript(store, Object.assign(session, { harnessId: undefined }));
      store.afterCommit(() => log.info({ action: 'new', by, sessionKey: key }, 'audit'));
      return stopped;
    });
  }

  /** What a stopped turn has queued behind somebody else's run must not start later. */
  private async withdrawSends({ key, conversationId, turn }: Session): Promise<void> {
    const { store } = this.parts;
    for (const { sessionKey } of await store.runs.liveIn(conversationId)) {
      for (const item of await store.inbox.of(sessionKey)) {
        if (item.caller?.key === key && turn?.calls[item.caller.callRef]) store.inbox.delete(item.key);
      }
    }
  }
}
