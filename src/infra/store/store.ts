import { messageOf, Refusal } from '../../base/errors.js';
import { Database } from './database.js';
import type { Driver } from './driver.js';
import { migrate } from './migrations.js';
import type { Sent } from './posts.js';
import type { Conversation, DailyUsage, Place, Receipt, Setting, TranscriptFile } from './records.js';
import { Table } from './table.js';
import {
  AccessTable,
  AskTable,
  ConversationTable,
  DeadlineTable,
  InboxTable,
  OutboxTable,
  RunTable,
  SessionTable,
  TranscriptTable,
} from './tables.js';

/** Everything that Heddle remembers. */
export class Store extends Database {
  readonly conversations = new ConversationTable(this);
  readonly sessions = new SessionTable(this);
  readonly runs = new RunTable(this);
  readonly inbox = new InboxTable(this);
  readonly transcript = new TranscriptTable(this);
  readonly transcriptFiles = new Table<TranscriptFile>(this, 'transcript_files', (file) => ({ key: file.sessionId }));
  readonly outbox = new OutboxTable(this);
  readonly sent = new Table<Sent>(this, 'sent', ({ messageId }) => ({ key: messageId }));
  readonly asks = new AskTable(this);
  readonly deadlines = new DeadlineTable(this);
  readonly access = new AccessTable(this);
  readonly usage = new Table<DailyUsage>(this, 'usage', ({ day, subject }) => ({ key: `${day}:${subject}` }));
  readonly receipts = new Table<Receipt>(this, 'receipts', ({ key }) => ({ key }));
  readonly settings = new Table<Setting>(this, 'settings', ({ key }) => ({ key }));

  static async open(driver: Driver): Promise<Store> {
    try {
      const store = new Store(driver);
      await migrate(store);
      return store;
    } catch (error) {
      await driver.close();
      throw error instanceof Refusal ? error : new Refusal(messageOf(error), { cause: error });
    }
  }

  /** The record of a conversation, which becomes known by this call. */
  async conversation(place: Place, now: number): Promise<Conversation> {
    const known = await this.conversations.get(place.id);
    if (known) return known;
    const conversation = { place, numbered: 0, knownAt: now };
    this.conversations.put(conversation);
    return conversation;
  }
}
