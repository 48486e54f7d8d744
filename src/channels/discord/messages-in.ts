import type { APIMessage, GatewayMessageCreateDispatchData as LiveMessage } from 'discord.js';
import type { Intake } from '../../core/intake/intake.js';
import type { Place } from '../../infra/store/records.js';
import { timeOf } from './history.js';
import { type InboundParts, incomingOf, isFromPerson } from './inbound.js';
import { unlessRefused } from './places.js';
import type { DiscordTime } from './time.js';

/** Discord also sends an update for a pin or a link's preview, with the time of any earlier edit. */
const FRESH_EDIT_MS = 5 * 60_000;
/** Receipts last longer than this, so they still tell whether an edited message has had its answer. */
const OLDEST_EDITED_MS = 30 * 86_400_000;

/** Hands people's messages, edits and deletions to the core. Call it in each channel's order. */
export class MessagesIn {
  constructor(private readonly parts: InboundParts & { intake: Intake; time: DiscordTime }) {}

  async live(message: LiveMessage): Promise<void> {
    const { overhearing, intake } = this.parts;
    if (message.guild_id) overhearing.recent.add(message.guild_id, message);
    const place = await this.placeOf(message);
    if (place && !overhearing.recent.isDeleted(message.id))
      await intake.receive(incomingOf(this.parts, message, place));
  }

  async missed(message: APIMessage, stored: Place): Promise<void> {
    const { overhearing, places, intake, time } = this.parts;
    const place = places.withTitle(stored);
    if (place.guildId) overhearing.recent.add(place.guildId, message);
    if (!isFromPerson(message) || overhearing.recent.isDeleted(message.id)) return;
    await intake.receive(incomingOf(this.parts, message, place, timeOf(message.id) + time.aheadMs()));
  }

  async updated(message: LiveMessage): Promise<void> {
    const { client, overhearing, intake, time } = this.parts;
    overhearing.recent.replace(message);
    if (message.author.id === client.user?.id) return;
    const isEdit = time.now() - Date.parse(message.edited_timestamp ?? '') < FRESH_EDIT_MS;
    if (!isEdit) return;
    const quote = overhearing.quoteOfEdited(message, message.guild_id);
    if (quote) await intake.overheardLines.reword(message.channel_id, quote);
    if (time.now() - timeOf(message.id) > OLDEST_EDITED_MS) return;
    const place = await this.placeOf(message);
    if (place && !overhearing.recent.isDeleted(message.id)) await intake.revise(incomingOf(this.parts, message, place));
  }

  /** Call it at once, and the function that it returns in the channel's order. */
  deleting(channelId: string, ids: string[]): () => Promise<void> {
    const { overhearing, intake } = this.parts;
    overhearing.recent.remove(channelId, ids);
    return () => intake.withdraw(channelId, ids);
  }

  /** Nothing for a message that is no person's, or whose place is out of sight. */
  private async placeOf(message: LiveMessage): Promise<Place | undefined> {
    const { channel_id: id, guild_id: guildId, author } = message;
    if (!isFromPerson(message)) return undefined;
    return guildId ? this.parts.places.placeOf(id).catch(unlessRefused) : { id, kind: 'direct', personId: author.id };
  }
}
