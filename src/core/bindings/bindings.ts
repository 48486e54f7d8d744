import type { Clock } from '../../base/clock.js';
import { formatDuration } from '../../base/text/duration.js';
import type { Config } from '../../infra/config/config.js';
import type {
  Binding,
  ConversationId,
  Limits,
  PersonId,
  Place,
  Session,
  SubAgentSession,
} from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Archive } from '../sessions/archive.js';
import type { Workbenches } from '../sessions/workbenches.js';
import { bindingSettings } from './settings.js';

interface Parts {
  store: Store;
  outbox: Outbox;
  archive: Archive;
  workbenches: Workbenches;
  config: Config;
  clock: Clock;
}

export const idleEnd = ({ activeAt, idleMs }: Binding): number => (idleMs ? activeAt + idleMs : Infinity);
export const ageEnd = ({ boundAt, maxAgeMs }: Binding): number => (maxAgeMs ? boundAt + maxAgeMs : Infinity);

/** A message in or out writes to the session alone. The binding catches up when it seems to have run out. */
export function lastActive(binding: Binding, session: Session | undefined, now: number): number {
  return Math.max(binding.activeAt, session?.turn ? now : (session?.activeAt ?? 0));
}

/** One Keyv entry for each bound thread, written in the store's own transactions. */
export class Bindings {
  constructor(private readonly parts: Parts) {}

  /** The binding that held at this time. One that had run out by then is expired on the spot. */
  async find(id: ConversationId, at = this.parts.clock.now()): Promise<Binding | undefined> {
    const binding = await this.parts.store.bindings.get(id);
    if (!binding || Math.min(idleEnd(binding), ageEnd(binding)) > at) return binding;
    return this.parts.store.transaction({ outbox: id }, (tx) => this.review(tx, id, at));
  }

  /** The caller has made sure that the thread and the session are both free. */
  async bind(
    tx: Transaction,
    session: SubAgentSession,
    place: Place,
    boundBy: PersonId,
    limits?: Limits,
  ): Promise<void> {
    const { archive, config, clock } = this.parts;
    tx.include({ tree: session.treeId });
    const { idleMs, maxAgeMs } = limits ?? bindingSettings(config);
    const [boundAt, activeAt] = [clock.now(), clock.now()];
    await this.save(tx, { sessionKey: session.key, place, boundBy, boundAt, activeAt, idleMs, maxAgeMs });
    const conversation = await tx.conversations.ensure(place, boundAt);
    conversation.lastBound = session.key;
    await this.forgetLapsed(tx, place.id);
    session.thread = place;
    this.parts.workbenches.keep(tx, session);
    await archive.restore(tx, session);
  }

  /** Returns the session that was bound here, if it still exists. */
  async unbind(tx: Transaction, id: ConversationId): Promise<Session | undefined> {
    const { archive, outbox, workbenches, clock } = this.parts;
    const binding = await tx.bindings.get(id);
    if (!binding) return undefined;
    await tx.bindings.delete(id);
    tx.deadlines.clear('binding', id);
    const session = await tx.sessions.get(binding.sessionKey);
    if (!session?.child || session.thread?.id !== id) return undefined;
    tx.include({ tree: session.treeId });
    (await tx.conversations.ensure(binding.place, clock.now())).lastBound = session.key;
    await outbox.hideStatus(tx, session);
    session.formerThread = session.thread;
    session.thread = undefined;
    await outbox.refreshCard(tx, session);
    workbenches.keep(tx, session, 0);
    archive.schedule(tx, session);
    return session;
  }

  /** Makes sure that nothing resumes an expired binding here. Says whether there was one. */
  async forgetLapsed(tx: Transaction, id: ConversationId): Promise<boolean> {
    const { conversations } = tx;
    const conversation = await conversations.get(id);
    if (!conversation?.lapsed) return false;
    conversation.lapsed = undefined;
    return true;
  }

  /** Stores a binding with its deadline. */
  async save(tx: Transaction, binding: Binding): Promise<void> {
    const { deadlines } = tx;
    const { place } = binding;
    await tx.bindings.put(binding);
    const dueAt = Math.min(idleEnd(binding), ageEnd(binding));
    if (dueAt === Infinity) deadlines.clear('binding', place.id);
    else deadlines.set({ kind: 'binding', subject: place.id, dueAt, place });
  }

  /** Expires a binding if it had run out by this time, and otherwise sets its next deadline. */
  async review(tx: Transaction, id: ConversationId, at: number): Promise<Binding | undefined> {
    const { outbox } = this.parts;
    const binding = await tx.bindings.get(id);
    if (!binding) return undefined;
    const { sessionKey, place, idleMs, maxAgeMs } = binding;
    binding.activeAt = lastActive(binding, await tx.sessions.get(sessionKey), at);
    if (Math.min(idleEnd(binding), ageEnd(binding)) > at) {
      await this.save(tx, binding);
      return binding;
    }
    tx.include({ outbox: id });
    const why = idleEnd(binding) < ageEnd(binding) ? 'idle' : 'max-age';
    const session = await this.unbind(tx, id);
    const conversation = await tx.conversations.ensure(place, at);
    conversation.lapsed = { sessionKey, why, idleMs, maxAgeMs };
    const cause =
      why === 'idle'
        ? `It has been idle here for ${formatDuration(idleMs)}`
        : `The max age of ${formatDuration(maxAgeMs)} is reached`;
    const text = `💤 ${cause}, so messages no longer go to ${session ? titleOf(session.child) : 'its run'}.`;
    const footer = why === 'idle' ? 'Mention me or press Resume to go on.' : undefined;
    await outbox.say(
      tx,
      place,
      { text, footer, buttons: [{ label: 'Resume', command: '/resume', style: 'primary' }] },
      { sessionKey },
    );
    return undefined;
  }
}
