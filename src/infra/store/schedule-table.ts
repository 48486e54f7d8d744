import type { Database } from './database.js';
import type { ConversationId, Modes, Person, PersonId, Place, RunId, SessionKey } from './records.js';
import { Table } from './table.js';

export type Timing =
  | { kind: 'at'; at: number }
  | { kind: 'every'; everyMs: number; from: number }
  | { kind: 'cron'; pattern: string; timeZone: string };

export interface Schedule {
  id: string;
  treeId: ConversationId;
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

export class ScheduleTable extends Table<Schedule, Record<'key' | 'tree' | 'guild' | 'person', string>> {
  constructor(db: Database) {
    super(
      db,
      'schedules',
      ({ id, treeId, place, person }) => ({
        key: id,
        tree: treeId,
        guild: place.guildId ?? '',
        person: person.id,
      }),
      (schedule) => ({ tree: schedule.treeId }),
    );
  }

  readonly inConversation = this.lookup((rows, tree: ConversationId) => rows.where('tree', '=', tree));
  /** Outside any server, `guild` is empty. */
  readonly onServer = this.lookup((rows, guild: string, limit: number) =>
    rows.where('guild', '=', guild).orderBy('person').limit(limit),
  );
  readonly of = this.lookup(
    (rows, guild: string, person: PersonId) => rows.where('guild', '=', guild).where('person', '=', person),
    { exclusive: true },
  );
}
