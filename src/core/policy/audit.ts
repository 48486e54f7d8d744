import type { Logger } from 'pino';
import type { Config } from '../../infra/config/config.js';
import type { Post } from '../../infra/store/posts.js';
import type { PersonId, Place, Session } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { link } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';

/** What was done and by whom, with whatever ids identify it. */
export interface AuditEntry {
  action: string;
  by?: PersonId;
  [detail: string]: unknown;
}

/** A line for the `logChannel` of the server that `place` is in. */
export interface LogNotice {
  place: Pick<Place, 'id' | 'guildId'>;
  /** Its readers may not see that place, so it holds mentions, links and numbers, and none of anybody's words. */
  text: string;
}

/** Names a session for a log channel. A label would tell what its task is. */
export const anonymously = ({ child, origin }: Session): string =>
  `${child ? `sub-agent #${child.number}` : 'a turn'} in ${link(origin.id)}`;

/** Records who did what: in the process's log, and for a server's moderators in its log channel. */
export class Audit {
  constructor(private readonly parts: { outbox: Outbox; config: Config; log: Logger }) {}

  /** Writes the audit line once the transaction has committed. */
  record(tx: Transaction, entry: AuditEntry): void {
    tx.afterCommit(() => this.parts.log.info(entry, 'audit'));
  }

  /** Records an entry, and posts its notice if the server has a log channel. */
  async report(tx: Transaction, entry: AuditEntry, { place, text }: LogNotice): Promise<void> {
    this.record(tx, entry);
    const logChannel = this.logChannelFor(place);
    if (!logChannel) return;
    tx.include({ outbox: logChannel.id });
    await this.parts.outbox.say(tx, logChannel, { text });
  }

  /** The reason stays out of the notice, since it may name a file. */
  async reportFailedPost(tx: Transaction, { key, place }: Post): Promise<void> {
    const entry = { action: 'failed post', post: key, conversationId: place.id };
    // To report a failure in the log channel there would fail again, for ever.
    if (place.id === this.logChannelFor(place)?.id) return this.record(tx, entry);
    const text =
      `⚠️ I could not post a message in ${link(place.id)}. Check my permissions there.\n` +
      '-# An operator sees why with `heddle tasks list`, and can send it again.';
    await this.report(tx, entry, { place, text });
  }

  private logChannelFor({ guildId }: Pick<Place, 'guildId'>): Place | undefined {
    const id = guildId && this.parts.config.channels.discord.guilds[guildId]?.logChannel;
    return id ? { id, kind: 'channel', guildId } : undefined;
  }
}
