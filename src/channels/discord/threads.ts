import { type APIThreadChannel, ChannelFlags, ChannelType, type Client, RESTJSONErrorCodes, Routes } from 'discord.js';
import { oneLine } from '../../base/text/shorten.js';
import { link, mention } from '../../core/delivery/markup.js';
import type { ThreadOrder } from '../../infra/store/posts.js';
import type { Place } from '../../infra/store/records.js';
import { codeOf } from './faults.js';
import { isAfter } from './history.js';
import type { Pacer } from './pacer.js';
import { type Places, unlessRefused } from './places.js';

const DAY_MINUTES = 1440;

const nameOf = (order: ThreadOrder): string => oneLine(order.name, 100);

function placeOf({ id, type }: Pick<APIThreadChannel, 'id' | 'type'>, from: Place): Place {
  const isPrivate = type === ChannelType.PrivateThread || undefined;
  return { id, kind: 'thread', guildId: from.guildId, parentId: from.parentId ?? from.id, private: isPrivate };
}

/** Makes and finds the threads that sessions are bound to. */
export class DiscordThreads {
  constructor(
    private readonly client: Client,
    private readonly pacer: Pacer,
    private readonly places: Places,
  ) {}

  /** From the card in a channel, a post in a forum, and otherwise a sibling that is as private as `place`. */
  async open(place: Place, order: ThreadOrder, cardId?: string): Promise<Place> {
    const parent = await this.places.channel(place.parentId ?? place.id);
    const post = async (route: `/${string}`, body: object): Promise<Place> => {
      const common = { name: nameOf(order), auto_archive_duration: DAY_MINUTES };
      return placeOf(await this.pacer.run(() => this.client.rest.post(route, { body: { ...common, ...body } })), place);
    };
    const origin = `Started from ${link(place.id)} for ${mention(order.person.id)}.`;
    if (parent.isThreadOnly()) {
      const tag = parent.flags.has(ChannelFlags.RequireTag)
        ? parent.availableTags.find(({ moderated }) => !moderated)
        : undefined;
      return post(Routes.threads(parent.id), {
        applied_tags: tag && [tag.id],
        message: { content: origin, allowed_mentions: { parse: [] } },
      });
    }
    const publicType =
      parent.type === ChannelType.GuildAnnouncement ? ChannelType.AnnouncementThread : ChannelType.PublicThread;
    if (place.kind !== 'channel' || !cardId) {
      // It stays invitable, or adding the requester could take Manage Threads, which the bot does not ask for.
      return post(Routes.threads(parent.id), { type: place.private ? ChannelType.PrivateThread : publicType });
    }
    return post(Routes.threads(place.id, cardId), {}).catch((error: unknown) => {
      // A thread shares the id of the message that it starts from, so there can only be this one.
      if (codeOf(error) !== RESTJSONErrorCodes.ThreadAlreadyCreatedForMessage) throw error;
      return placeOf({ id: cardId, type: publicType }, place);
    });
  }

  async madeSince(place: Place, order: ThreadOrder, mark: string): Promise<Place[]> {
    const { threads } = await this.pacer.run<{ threads: APIThreadChannel[] }>(() =>
      this.client.rest.get(Routes.guildActiveThreads(place.guildId ?? '')),
    );
    const isIt = ({ id, parent_id, owner_id, name, type }: APIThreadChannel): boolean =>
      parent_id === (place.parentId ?? place.id) &&
      owner_id === this.client.user?.id &&
      name === nameOf(order) &&
      (type === ChannelType.PrivateThread) === Boolean(place.private) &&
      !isAfter(mark, id);
    return threads.filter(isIt).map((thread) => placeOf(thread, place));
  }

  async invite(thread: Place, personId: string): Promise<void> {
    await this.pacer.run(() => this.client.rest.put(Routes.threadMembers(thread.id, personId))).catch(unlessRefused);
  }

  /** Deleting takes Manage Threads. Without that, the thread is put out of sight. */
  async remove({ id }: Place): Promise<void> {
    const deleted = await this.pacer.run(() => this.client.rest.delete(Routes.channel(id))).catch(unlessRefused);
    if (!deleted) await this.setArchived(id, true).catch(unlessRefused);
  }

  async setArchived(id: string, archived: boolean): Promise<void> {
    await this.pacer.run(() => this.client.rest.patch(Routes.channel(id), { body: { archived } }));
  }
}
