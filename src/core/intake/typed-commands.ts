import type { Clock } from '../../base/clock.js';
import type { Deadline } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Commands, Invocation } from '../commands/commands.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access, Caller } from '../policy/access.js';
import type { Incoming } from './incoming.js';
import { hint, type Notices } from './notices.js';

interface Parts {
  store: Store;
  outbox: Outbox;
  commands: Commands;
  access: Access;
  notices: Notices;
  clock: Clock;
}

const COMMAND_MS = 30_000;

/** Runs commands that are typed as messages, each at most once, and posts their answers. */
export class TypedCommands {
  constructor(private readonly parts: Parts) {}

  async run(message: Incoming, invocation: Invocation, caller: Caller): Promise<void> {
    const { store, outbox, commands, access, notices, clock } = this.parts;
    const { place, person } = caller;
    const flood = notices.tooMany(person, 'commands');
    if (flood) {
      const standing = await access.standing(store, person, place);
      return notices.decline(message, standing.kind === 'member' ? flood : hint(person, standing.reason));
    }
    const subject = `${message.id} ${invocation.command.name}`;
    const isNew = await store.transaction('shared', async (tx) => {
      if (!(await notices.isNew(tx, message))) return false;
      tx.deadlines.set({ kind: 'command', subject, place, dueAt: clock.now() + COMMAND_MS });
      return true;
    });
    if (!isNew) return;
    const { isPrivate: _, shutOut, ...answer } = await commands.run(invocation, caller, false);
    if (message.attachments.length > 0) answer.footer ??= '📎 A command takes no files. Send them in a message.';
    await store.transaction({ outbox: place.id }, async (tx) => {
      tx.deadlines.clear('command', subject);
      if (shutOut) await notices.post(tx, place, hint(person, answer.text));
      else await outbox.say(tx, place, answer);
    });
  }

  /** A command that a crash cut off is reported, never run again. */
  async reportLost(tx: Transaction, { place, subject }: Deadline): Promise<void> {
    if (!place) return;
    const name = subject.slice(subject.indexOf(' ') + 1);
    const text = `⚠️ I was restarted while running \`/${name}\`. Check whether it took effect.`;
    tx.include({ outbox: place.id });
    await this.parts.outbox.say(tx, place, { text });
  }
}
