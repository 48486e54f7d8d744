import { randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import { Refusal } from '../../base/errors.js';
import type { Database } from '../../infra/store/database.js';
import type { ConversationId, Modes, Person, PersonId, Place, RunId, SessionKey } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { Table } from '../../infra/store/table.js';
import type { Timing } from './timing.js';

export interface Schedule {
  id: string;
  conversationId: ConversationId;
  /** The session that made it, which is the parent of its runs. */
  sessionKey: SessionKey;
  place: Place;
  person: Person;
  task: string;
  label: string;
  timing: Timing;
  /** The modes of the turn that made it. No firing gets looser ones. */
  modes: Modes;
  nextAt: number;
  lastRunId?: RunId;
  /** The last reason for a skipped firing that people were told. */
  told?: { reason: string; at: number };
}

const PER_PERSON = 10;
const PER_CONVERSATION = 25;

class ScheduleTable extends Table<Schedule, Record<'key' | 'tree' | 'guild' | 'person', string>> {
  constructor(db: Database) {
    super(db, 'schedules', ({ id, conversationId, place, person }) => ({
      key: id,
      tree: conversationId,
      guild: place.guildId ?? '',
      person: person.id,
    }));
  }

  readonly inConversation = this.lookup((rows, tree: ConversationId) => rows.where('tree', '=', tree));
  /** Outside any server, `guild` is empty. */
  readonly onServer = this.lookup((rows, guild: string) => rows.where('guild', '=', guild));
  readonly of = this.lookup((rows, guild: string, person: PersonId) =>
    rows.where('guild', '=', guild).where('person', '=', person),
  );
}

/** Keeps each schedule together with the deadline of its next firing. Changes need a transaction. */
export class Schedules {
  readonly table: ScheduleTable;

  constructor(private readonly parts: { store: Store; log: Logger }) {
    this.table = new ScheduleTable(parts.store);
  }

  async requireRoom(conversationId: ConversationId, place: Place, person: Person): Promise<void> {
    const advice = 'which is the limit. Remove one first: see /schedules.';
    if ((await this.table.of(place.guildId ?? '', person.id)).length >= PER_PERSON)
      throw new Refusal(`This person has ${PER_PERSON} schedules, ${advice}`);
    if ((await this.table.inConversation(conversationId)).length >= PER_CONVERSATION)
      throw new Refusal(`This conversation has ${PER_CONVERSATION} schedules, ${advice}`);
  }

  async add(fields: Omit<Schedule, 'id'>): Promise<Schedule> {
    await this.requireRoom(fields.conversationId, fields.place, fields.person);
    const schedule = { ...fields, id: randomBytes(4).toString('hex') };
    if (await this.table.get(schedule.id)) return this.add(fields);
    this.plan(schedule, schedule.nextAt);
    this.audit('schedule', schedule, schedule.person.id);
    return schedule;
  }

  /** Sets the next firing. With none, the schedule is over. */
  plan(schedule: Schedule, nextAt: number | undefined): void {
    const { deadlines } = this.parts.store;
    if (nextAt === undefined) {
      this.table.delete(schedule.id);
      deadlines.clear('schedule', schedule.id);
    } else {
      this.table.put(Object.assign(schedule, { nextAt }));
      deadlines.set({ kind: 'schedule', subject: schedule.id, dueAt: nextAt, place: schedule.place });
    }
  }

  /** A run that it has started goes on. */
  remove(schedule: Schedule, by: PersonId): void {
    this.plan(schedule, undefined);
    this.audit('unschedule', schedule, by);
  }

  /** Removes a person's schedules in one server, and returns how many that was. */
  async removeAllOf(guildId: string, personId: PersonId, by: PersonId): Promise<number> {
    const all = await this.table.of(guildId, personId);
    for (const schedule of all) this.remove(schedule, by);
    return all.length;
  }

  private audit(action: string, { id }: Schedule, by: PersonId): void {
    const { store, log } = this.parts;
    store.afterCommit(() => log.info({ action, by, scheduleId: id }, 'audit'));
  }
}
