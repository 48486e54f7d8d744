import type { PersonId, SessionKey } from '../store/records.js';
import type { Job } from './scheduler.js';

/** A queue with a number of slots, which serves people in rotation and each person's jobs in order. */
export class Lane {
  readonly running = new Set<SessionKey>();
  /** In the order in which people will be served. */
  private readonly queues = new Map<PersonId, Set<SessionKey>>();

  constructor(private readonly slots: number) {}

  add({ personId, sessionKey }: Job): void {
    this.queues.set(personId, (this.queues.get(personId) ?? new Set<SessionKey>()).add(sessionKey));
  }

  /** Gives a free slot to the next job whose session is not still running. */
  take(): Omit<Job, 'lane'> | undefined {
    if (this.running.size >= this.slots) return undefined;
    for (const [personId, queue] of this.queues) {
      for (const sessionKey of queue) {
        if (this.running.has(sessionKey)) continue;
        queue.delete(sessionKey);
        this.queues.delete(personId);
        if (queue.size > 0) this.queues.set(personId, queue);
        this.running.add(sessionKey);
        return { personId, sessionKey };
      }
    }
    return undefined;
  }

  othersWait(personId: PersonId): boolean {
    return this.running.size >= this.slots && this.queues.size > (this.queues.has(personId) ? 1 : 0);
  }

  position(sessionKey: SessionKey): number | undefined {
    const queues = [...this.queues.values()];
    const own = queues.findIndex((queue) => queue.has(sessionKey));
    if (own < 0) return undefined;
    const round = [...(queues[own] ?? [])].indexOf(sessionKey);
    return queues.reduce((ahead, queue, i) => ahead + Math.min(queue.size, i <= own ? round + 1 : round), 0);
  }
}
