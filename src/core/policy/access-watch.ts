import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type { Deadline, Person, Place, Run, Session } from '../../infra/store/records.js';
import type { Store, Transaction, TransactionWork } from '../../infra/store/store.js';
import { type ChannelAdapter, DeliveryFault } from '../delivery/adapter.js';
import { link, mention } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import { discardAttachments, isFromPerson } from '../sessions/admission.js';
import type { Inbox } from '../sessions/inbox.js';
import { turnsOf } from '../sessions/open-calls.js';
import { type Control, LOST_ACCESS } from '../subagents/control.js';
import type { Endings } from '../subagents/endings.js';
import type { Lifecycle } from '../turns/lifecycle.js';
import type { Access } from './access.js';
import type { Audit } from './audit.js';

interface Parts {
  store: Store;
  access: Access;
  control: Control;
  endings: Endings;
  inbox: Inbox;
  lifecycle: Lifecycle;
  outbox: Outbox;
  config: Config;
  clock: Clock;
  audit: Audit;
  /** Whether a place is this gateway's. Without it, all are. */
  serves?: (place: Place) => boolean;
}

/** A run, a turn or a queued item, with the person whose rights it has and the place that they must be able to view. */
interface Work {
  id: string;
  kind: 'run' | 'turn' | 'queued';
  sessionKey: string;
  treeId: string;
  person: Person;
  place: Place;
}

/** What the chat service says now. */
interface CurrentRights {
  roles: string[];
  views: boolean;
}

const PERIOD_MS = 30_000;
/** Starts the subject of a round. Any other subject is a server's id. */
const ROUND = 'round';

const workOfRun = ({ id, sessionKey, treeId, requester, place }: Run): Work => ({
  id,
  kind: 'run',
  sessionKey,
  treeId,
  person: requester,
  place,
});

function workOfTurns(session: Session): Work[] {
  return turnsOf(session).map(({ id, requester, place }) => ({
    id,
    kind: 'turn',
    sessionKey: session.key,
    treeId: session.treeId,
    person: requester,
    // A turn that relays a result may have been sent to a channel that the route hook chose.
    place: session.child ? place : session.origin,
  }));
}

/** What will start a turn with its person's rights once the session is free. */
async function queuedIn(store: Store, { treeId, key, child, origin }: Session): Promise<Work[]> {
  return (await store.inbox.of(key))
    .filter(({ wakes, kind }) => wakes && kind !== 'steer' && kind !== 'task')
    .map(({ key: id, person, place }) => ({
      id,
      kind: 'queued',
      sessionKey: key,
      treeId,
      person,
      place: child ? place : origin,
    }));
}

/** Asks once for each key. */
function once<Value>(known: Map<string, Promise<Value>>, key: string, ask: () => Promise<Value>): Promise<Value> {
  const answer = known.get(key) ?? ask();
  known.set(key, answer);
  return answer;
}

/**
 * Keeps live work to the rights that its people have now. Each gateway has a deadline that goes round twice a minute, and
 * sets another for each server of its own with live work, so that one slow server holds up no other.
 */
export class AccessWatch {
  private constructor(
    private readonly parts: Parts,
    private readonly adapter: ChannelAdapter,
  ) {}

  /** `place` is one that this gateway serves, so that its round goes on while the other gateways are down. */
  static async start(parts: Parts, adapter: ChannelAdapter, place?: Place): Promise<AccessWatch> {
    const { store, clock } = parts;
    const subject = ROUND + (place?.guildId ?? '');
    await store.transaction('shared', (tx) => tx.deadlines.set({ kind: 'access', subject, dueAt: clock.now(), place }));
    return new AccessWatch(parts, adapter);
  }

  async prepare(deadline: Deadline): Promise<TransactionWork<void>> {
    const { store, access } = this.parts;
    const guildId = deadline.subject.startsWith(ROUND) ? undefined : deadline.subject;
    const runs = await (guildId ? store.runs.liveOnServer(guildId) : store.runs.live());
    const sessions = await store.sessions.inTurn();
    const here = sessions.filter(({ origin }) => guildId && origin.guildId === guildId);
    const queued = await Promise.all(here.map((session) => queuedIn(store, session)));
    // Queued items come first, since stopping a turn starts whatever waits behind it.
    const all = [...queued.flat(), ...runs.map(workOfRun), ...sessions.flatMap(workOfTurns)];
    if (!guildId) return (tx) => this.scheduleChecks(tx, deadline, all);

    const works = all.filter(({ place }) => place.guildId === guildId);
    const findings = await this.fetchRights(guildId, works);
    const operators = await access.operatorIds(store);
    return async (tx) => {
      tx.include(...works.map(({ treeId }) => ({ tree: treeId })));
      const told = new Set<string>();
      for (const [work, finding] of findings) {
        const person = { ...work.person, roles: finding.roles, owner: operators.includes(work.person.id) };
        const why = await this.objection(tx, work, person, finding);
        await this.refresh(tx, work, person);
        if (why && (await this.stop(tx, work))) await this.tell(tx, work, why, told);
      }
    };
  }

  /** Sets the next round, and a check now for each server with live work. */
  private async scheduleChecks(tx: Transaction, round: Deadline, works: Work[]): Promise<void> {
    const { clock, serves = () => true } = this.parts;
    tx.deadlines.set({ ...round, dueAt: clock.now() + PERIOD_MS });
    for (const [guildId, place] of new Map(works.map(({ place }) => [place.guildId, place]))) {
      // To move a deadline that is being handled would throw its findings away.
      if (!guildId || !serves(place) || (await tx.deadlines.get(`access:${guildId}`))) continue;
      tx.deadlines.set({ kind: 'access', subject: guildId, dueAt: clock.now(), place });
    }
  }

  /** Leaves out the work that the chat service gave no clear word on. The next round asks again. */
  private async fetchRights(guildId: string, works: Work[]): Promise<[Work, CurrentRights][]> {
    const { adapter } = this;
    const rolesByPerson = new Map<string, Promise<string[]>>();
    const sights = new Map<string, Promise<boolean>>();
    const findings = works.map(async (work): Promise<[Work, CurrentRights][]> => {
      const { person, place } = work;
      try {
        const roles = await once(rolesByPerson, person.id, () => adapter.rolesOf(guildId, person.id));
        const views = await once(sights, `${person.id} ${place.id}`, () => adapter.isViewedBy(place, person));
        return [[work, { roles, views }]];
      } catch (error) {
        if (error instanceof DeliveryFault) return [];
        throw error;
      }
    });
    return (await Promise.all(findings)).flat();
  }

  /** Why this work must stop, in words that finish "Stopped the work of @name, who …". */
  private async objection(
    tx: Transaction,
    { sessionKey, place }: Work,
    person: Person,
    { roles, views }: CurrentRights,
  ): Promise<string | undefined> {
    const { access, config } = this.parts;
    // Everybody in a server has its @everyone role.
    if (roles.length === 0) return 'has left this server';
    if (!views && !access.isOperator(person)) return 'can no longer view this channel';
    const agent = config.agentsById.get((await tx.sessions.get(sessionKey))?.agentId ?? '');
    return (await access.refusal(tx, person, place, agent)) && 'may no longer use me here';
  }

  private async refresh(tx: Transaction, { id, kind, sessionKey }: Work, { roles, owner }: Person): Promise<void> {
    const update = (person: Person | undefined): void => {
      if (!person) return;
      person.roles = roles;
      if (person.owner && !owner) person.owner = false;
    };
    const session = kind === 'turn' ? await tx.sessions.get(sessionKey) : undefined;
    if (session) update(turnsOf(session).find((one) => one.id === id)?.requester);
    if (kind === 'run') update((await tx.runs.get(id))?.requester);
    if (kind === 'queued') update((await tx.inbox.get(id))?.person);
  }

  /** Says whether it was still under way. */
  private async stop(tx: Transaction, { id, kind, sessionKey }: Work): Promise<boolean> {
    const { control, endings, lifecycle, inbox } = this.parts;
    if (kind === 'queued') return this.withdraw(tx, id);
    if (kind === 'run') {
      const run = await tx.runs.get(id);
      return Boolean(run && (await endings.finish(tx, run, { status: 'killed', reason: LOST_ACCESS }, 'quiet')));
    }
    const session = await tx.sessions.get(sessionKey);
    if (!session?.child) return (await control.stop(tx, { session, turnIds: [id], runs: [] }, undefined)).turn;
    // This is a word with somebody else's run, which goes on.
    const turn = turnsOf(session).find((one) => one.id === id);
    if (!turn) return false;
    if (turn === session.turn) {
      await lifecycle.ended(tx, session, turn, { kind: 'failed', status: 'error', reason: LOST_ACCESS });
    } else {
      await endings.dropSetAside(tx, session, turn);
      await inbox.settle(tx, session);
    }
    return true;
  }

  /** A person's own words go. A result stays for the model to read, and starts no turn of a conversation's. */
  private async withdraw(tx: Transaction, key: string): Promise<boolean> {
    const item = await tx.inbox.get(key);
    if (!item) return false;
    if (!isFromPerson(item)) {
      if (!(await tx.sessions.get(item.sessionKey))?.child) item.wakes = false;
      return false;
    }
    tx.inbox.delete(key);
    tx.afterCommit(() => void discardAttachments(item.attachmentFolders));
    return true;
  }

  private async tell(tx: Transaction, { person, place }: Work, why: string, told: Set<string>): Promise<void> {
    const { outbox, audit } = this.parts;
    if (told.has(`${person.id} ${place.id}`)) return;
    told.add(`${person.id} ${place.id}`);
    await outbox.say(tx, place, { text: `⏹️ Stopped the work of ${mention(person.id)}, who ${why}.` });
    const text = `⏹️ Stopped the work of ${mention(person.id)} in ${link(place.id)}, since they have lost access.`;
    await audit.report(tx, { action: 'lost access', personId: person.id, conversationId: place.id }, { place, text });
  }
}
