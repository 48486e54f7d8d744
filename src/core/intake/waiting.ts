import type { Clock } from '../../base/clock.js';
import type { Scheduler } from '../../infra/queue/scheduler.js';
import type { Deadline, Place, Session } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import { deadlineKey } from '../../infra/store/tables.js';
import { mention } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import { joins } from '../sessions/inbox.js';
import { mayWaitLong } from '../sessions/set-aside.js';

/** A shorter wait needs no explaining. */
const PATIENCE_MS = 2000;

/** Says why a message has to wait, once it has waited a little. */
export class Waiting {
  constructor(private readonly parts: { store: Store; outbox: Outbox; scheduler: Scheduler; clock: Clock }) {}

  /** Call it after the commit that stored a message. */
  async watch(session: Session, place: Place, wasBusy: boolean): Promise<void> {
    const { store, scheduler, clock } = this.parts;
    if (!wasBusy && (await scheduler.position(store, session.key)) === undefined) return;
    await store.transaction('shared', async (tx) => {
      const deadline: Deadline = { kind: 'wait', subject: session.key, place, dueAt: clock.now() + PATIENCE_MS };
      if (!(await tx.deadlines.get(deadlineKey(deadline)))) tx.deadlines.set(deadline);
    });
  }

  async explain(tx: Transaction, { subject, place }: Deadline): Promise<void> {
    const { outbox } = this.parts;
    const session = await tx.sessions.get(subject);
    if (session?.child) {
      tx.include({ tree: session.treeId });
      await outbox.showSlowRun(tx, session);
    }
    const reason = session && (await this.reasonIn(tx, session));
    if (!reason || !place) return;
    tx.include({ outbox: place.id });
    await outbox.say(tx, place, { text: `-# ⏳ ${reason}` }, { sessionKey: subject });
  }

  private async reasonIn(tx: Transaction, session: Session): Promise<string | undefined> {
    const { scheduler } = this.parts;
    const { turn, state, key } = session;
    // An outage has been explained already.
    if (!turn || turn.outage) return undefined;
    const position = await scheduler.position(tx, key);
    if (state === 'ready') return position ? `All my slots are busy. This is number ${position} in line.` : undefined;
    const messages = (await tx.inbox.of(key)).filter(({ kind, wakes }) => kind === 'message' && wakes);
    if (messages.length === 0) return undefined;
    if (state === 'parked' && turn.suspicion && !Object.values(turn.calls).includes('parked')) {
      return 'I was restarted during an earlier request here. I will take that up again, and get to this afterwards.';
    }
    // Any other parked call, such as one that reads history, is part of answering.
    if (state === 'parked' && (await mayWaitLong(tx, session, turn))) {
      const what = (await tx.asks.of(key)).length > 0 ? 'an answer to the request above' : 'a sub-agent';
      return `I am waiting for ${what}, and will get to this afterwards.`;
    }
    if (messages.every((item) => joins(session, turn, item))) return undefined;
    return `I am answering ${mention(turn.requester.id)} first, and will get to this afterwards.`;
  }
}
