import { Keyv } from 'keyv';
import type { Clock } from '../../base/clock.js';
import { formatDuration } from '../../base/text/duration.js';
import type { Config } from '../../infra/config/config.js';
import type { ConversationId, PersonId, Place, Session, SessionKey } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Archive } from '../sessions/archive.js';
import { bindingSettings } from './settings.js';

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

interface Parts {
  store: Store;
  outbox: Outbox;
  archive: Archive;
  config: Config;
  clock: Clock;
}

export const idleEnd = ({ activeAt, idleMs }: Binding): number => (idleMs ? activeAt + idleMs : Infinity);
export const ageEnd = ({ boundAt, maxAgeMs }: Binding): number => (maxAgeMs ? boundAt + maxAgeMs : Infinity);

/** One Keyv entry for each bound thread, written in the store's own transactions. */
export class Bindings {
  private constructor(
    private readonly entries: Keyv<Binding>,
    private readonly parts: Parts,
  ) {}

  static async open(parts: Parts): Promise<Bindings> {
    const adapter = await parts.store.driver.keyv('bindings', parts.store.query);
    return new Bindings(new Keyv<Binding>({ store: adapter, namespace: 'threads' }), parts);
  }

  /** The binding that held at this time. One that had run out by then is expired on the spot. */
  async find(id: ConversationId, at = this.parts.clock.now()): Promise<Binding | undefined> {
    const binding = await this.entries.get(id);
    if (!binding || Math.min(idleEnd(binding), ageEnd(binding)) > at) return binding;
    return this.parts.store.transaction(() => this.review(id, at));
  }

  /** The caller has made sure that the thread and the session are both free. Needs a transaction. */
  async bind(session: Session, place: Place, boundBy: PersonId, limits?: Limits): Promise<void> {
    const { store, archive, config, clock } = this.parts;
    const { idleMs, maxAgeMs } = limits ?? bindingSettings(config);
    const [boundAt, activeAt] = [clock.now(), clock.now()];
    await this.save({ sessionKey: session.key, place, boundBy, boundAt, activeAt, idleMs, maxAgeMs });
    await store.conversation(place, boundAt);
    await this.forgetLapsed(place.id);
    store.sessions.put(Object.assign(session, { thread: place }));
    await archive.restore(session);
  }

  /** Returns the session that was bound here, if it still exists. Needs a transaction. */
  async unbind(id: ConversationId): Promise<Session | undefined> {
    const { store, archive } = this.parts;
    const binding = await this.entries.get(id);
    if (!binding) return undefined;
    await this.entries.delete(id);
    store.deadlines.clear('binding', id);
    const session = await store.sessions.get(binding.sessionKey);
    if (session?.thread?.id !== id) return undefined;
    store.sessions.put(Object.assign(session, { thread: undefined }));
    archive.schedule(session);
    return session;
  }

  /** Makes sure that nothing resumes an expired binding here. Says whether there was one. Needs a transaction. */
  async forgetLapsed(id: ConversationId): Promise<boolean> {
    const { conversations } = this.parts.store;
    const conversation = await conversations.get(id);
    if (!conversation?.lapsed) return false;
    conversations.put(Object.assign(conversation, { lapsed: undefined }));
    return true;
  }

  /** Notes a message in or out. The deadline is left as it is: when it falls due, it moves itself. */
  async touch(id: ConversationId, at = this.parts.clock.now()): Promise<Binding | undefined> {
    const binding = await this.entries.get(id);
    if (binding && binding.activeAt < at) await this.write(Object.assign(binding, { activeAt: at }));
    return binding;
  }

  /** Stores a binding with its deadline. Needs a transaction. */
  async save(binding: Binding): Promise<void> {
    const { deadlines } = this.parts.store;
    const { place } = binding;
    await this.write(binding);
    const dueAt = Math.min(idleEnd(binding), ageEnd(binding));
    if (dueAt === Infinity) deadlines.clear('binding', place.id);
    else deadlines.set({ kind: 'binding', subject: place.id, dueAt, place });
  }

  /** Expires a binding if it had run out by this time, and otherwise sets its next deadline. Needs a transaction. */
  async review(id: ConversationId, at: number): Promise<Binding | undefined> {
    const { store, outbox } = this.parts;
    const binding = await this.entries.get(id);
    if (!binding) return undefined;
    const { sessionKey, place, idleMs, maxAgeMs } = binding;
    if ((await store.sessions.get(sessionKey))?.turn) binding.activeAt = Math.max(binding.activeAt, at);
    if (Math.min(idleEnd(binding), ageEnd(binding)) > at) {
      await this.save(binding);
      return binding;
    }
    const why = idleEnd(binding) < ageEnd(binding) ? 'idle' : 'max-age';
    const session = await this.unbind(id);
    const conversation = await store.conversation(place, at);
    store.conversations.put(Object.assign(conversation, { lapsed: { sessionKey, why, idleMs, maxAgeMs } }));
    const cause =
      why === 'idle'
        ? `It has been idle here for ${formatDuration(idleMs)}`
        : `The max age of ${formatDuration(maxAgeMs)} is reached`;
    const text = `💤 ${cause}, so messages no longer go to ${session ? titleOf(session.child) : 'its run'}.`;
    const footer = why === 'idle' ? 'Mention me or press Resume to go on.' : undefined;
    await outbox.say(
      place,
      { text, footer, buttons: [{ label: 'Resume', command: '/resume', style: 'primary' }] },
      { sessionKey },
    );
    return undefined;
  }

  /** Every binding. For maintenance, never for serving people. */
  async *all(): AsyncGenerator<Binding> {
    for await (const [, binding] of this.entries.iterator()) yield binding as Binding;
  }

  private async write(binding: Binding): Promise<void> {
    // Keyv's stores report a failed write only by this value.
    if (!(await this.entries.set(binding.place.id, binding))) throw new Error('A binding could not be stored.');
  }
}
