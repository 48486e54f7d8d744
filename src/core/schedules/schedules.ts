import { randomBytes } from 'node:crypto';
import { Refusal } from '../../base/errors.js';
import type { ConversationId, Person, PersonId, Place } from '../../infra/store/records.js';
import type { Schedule } from '../../infra/store/schedule-table.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import type { Audit } from '../policy/audit.js';

const PER_PERSON = 10;
const PER_CONVERSATION = 25;

/** Keeps each schedule together with the deadline of its next firing. */
export class Schedules {
  constructor(private readonly parts: { audit: Audit }) {}

  async requireRoom(db: StoreReader, treeId: ConversationId, place: Place, person: Person): Promise<void> {
    const advice = 'which is the limit. Remove one first: see /schedules.';
    if ((await db.schedules.of(place.guildId ?? '', person.id)).length >= PER_PERSON)
      throw new Refusal(`This person has ${PER_PERSON} schedules, ${advice}`);
    if ((await db.schedules.inConversation(treeId)).length >= PER_CONVERSATION)
      throw new Refusal(`This conversation has ${PER_CONVERSATION} schedules, ${advice}`);
  }

  async add(tx: Transaction, fields: Omit<Schedule, 'id'>): Promise<Schedule> {
    await this.requireRoom(tx, fields.treeId, fields.place, fields.person);
    const schedule = { ...fields, id: randomBytes(4).toString('hex') };
    if (await tx.schedules.get(schedule.id)) return this.add(tx, fields);
    this.plan(tx, schedule, schedule.nextAt);
    this.parts.audit.record(tx, { action: 'schedule', by: schedule.person.id, scheduleId: schedule.id });
    return schedule;
  }

  /** Sets the next firing. With none, the schedule is over. */
  plan(tx: Transaction, schedule: Schedule, nextAt: number | undefined): void {
    const { deadlines } = tx;
    if (nextAt === undefined) {
      tx.schedules.delete(schedule.id);
      deadlines.clear('schedule', schedule.id);
    } else {
      schedule.nextAt = nextAt;
      tx.schedules.put(schedule);
      deadlines.set({ kind: 'schedule', subject: schedule.id, dueAt: nextAt, place: schedule.place });
    }
  }

  /** A run that it has started goes on. */
  remove(tx: Transaction, schedule: Schedule, by: PersonId): void {
    this.plan(tx, schedule, undefined);
    this.parts.audit.record(tx, { action: 'unschedule', by, scheduleId: schedule.id });
  }

  /** Removes a person's schedules in one server, and returns how many that was. */
  async removeAllOf(tx: Transaction, guildId: string, personId: PersonId, by: PersonId): Promise<number> {
    const all = await tx.schedules.of(guildId, personId);
    for (const schedule of all) this.remove(tx, schedule, by);
    return all.length;
  }
}
