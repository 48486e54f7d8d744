import { type Client, REST, RESTJSONErrorCodes, Routes } from 'discord.js';
import { LRUCache } from 'lru-cache';
import { type ChannelAdapter, DeliveryFault, type Part, type SpareNeed } from '../../core/delivery/adapter.js';
import type { Outgoing, ThreadOrder } from '../../infra/store/posts.js';
import type { MessageId, Person, PersonId, Place } from '../../infra/store/records.js';
import type { CatchUp } from './catch-up.js';
import { codeOf } from './faults.js';
import { idAt, isPlain, messagesAfter } from './history.js';
import { isLargeUpload, type Page, pagesOf } from './layout.js';
import type { Pacer, Write } from './pacer.js';
import type { Places } from './places.js';
import { uploadMs } from './requests.js';
import type { DiscordThreads } from './threads.js';
import type { DiscordTime } from './time.js';

interface Parts {
  client: Client;
  token: string;
  pacer: Pacer;
  places: Places;
  threads: DiscordThreads;
  catchUp: CatchUp;
  time: DiscordTime;
}

/** More than our idea of Discord's time is likely to be wrong by. */
const SKEW_MS = 10 * 60_000;

/** Discord's outward side. It makes each request once: retrying is the courier's business. */
export class DiscordAdapter implements ChannelAdapter {
  private readonly directChannels = new LRUCache<PersonId, string>({ max: 100 });

  /** A discord.js client sends a channel's messages one at a time, so large files have their own. */
  private readonly uploader: REST;

  constructor(private readonly parts: Parts) {
    this.uploader = new REST(parts.client.rest.options).setToken(parts.token);
    parts.pacer.watch(this.uploader);
  }

  layOut(message: Outgoing, provisional: boolean): Part[] {
    return pagesOf(message, provisional).map((page) => ({
      upload: page.large && { names: page.large.names, allowedMs: uploadMs(page.large.bytes) },
      send: (place, nonce) => this.send(place, page, nonce),
      replace: async (place, id) => {
        const request = { body: page.body, files: await page.files() };
        await this.change(place, id, 'edit', (route) => this.restFor(page).patch(route, request));
      },
    }));
  }

  remove(place: Place, id: MessageId): Promise<void> {
    return this.change(place, id, 'remove', (route) => this.parts.client.rest.delete(route));
  }

  async typing({ id }: Place): Promise<void> {
    const { client, pacer } = this.parts;
    // Typing that fails harms nobody, and the answer will meet the same fault.
    if (pacer.takeSpare() === 0) await pacer.run(() => client.rest.post(Routes.channelTyping(id))).catch(() => {});
  }

  takeSpare({ id }: Place, need: SpareNeed): number {
    return this.parts.pacer.takeSpare({ channelId: id, ...need });
  }

  placeOf(id: string): Promise<Place> {
    return this.parts.places.placeOf(id);
  }

  rolesOf(guildId: string, personId: PersonId): Promise<string[]> {
    return this.parts.places.rolesOf(guildId, personId);
  }

  isViewedBy(place: Place, person: Person): Promise<boolean> {
    return this.parts.places.isViewedBy(place, person);
  }

  mark({ id }: Place): MessageId {
    const channel = this.parts.client.channels.cache.get(id);
    return (channel?.isTextBased() && channel.lastMessageId) || idAt(this.parts.time.now() - SKEW_MS);
  }

  async ownMessagesAfter(place: Place, mark: MessageId, areUploads: boolean): Promise<MessageId[]> {
    const { client, pacer } = this.parts;
    const ids: MessageId[] = [];
    for await (const message of messagesAfter(client, pacer, await this.channelId(place), mark)) {
      if (isLargeUpload(message) !== areUploads) continue;
      // A forum post's first message shares the post's id, and is no send of ours.
      if (message.author.id === client.user?.id && isPlain(message) && message.id !== place.id) ids.push(message.id);
    }
    return ids;
  }

  catchUp(place: Place): Promise<void> {
    return this.parts.catchUp.ensure(place.id);
  }

  openThread(place: Place, order: ThreadOrder, from?: MessageId): Promise<Place> {
    return this.parts.threads.open(place, order, from);
  }

  threadsSince(place: Place, order: ThreadOrder, mark: MessageId): Promise<Place[]> {
    return this.parts.threads.madeSince(place, order, mark);
  }

  invite(thread: Place, personId: PersonId): Promise<void> {
    return this.parts.threads.invite(thread, personId);
  }

  removeThread(thread: Place): Promise<void> {
    return this.parts.threads.remove(thread);
  }

  private restFor({ large }: Page): REST {
    return large ? this.uploader : this.parts.client.rest;
  }

  private async send(place: Place, page: Page, nonce: string): Promise<MessageId> {
    const { pacer } = this.parts;
    const request = { body: { ...page.body, nonce, enforce_nonce: true }, files: await page.files() };
    const channelId = await this.channelId(place);
    const post = (): Promise<unknown> => this.restFor(page).post(Routes.channelMessages(channelId), request);
    return (await pacer.run<{ id: string }>(post, { request: 'send', channelId })).id;
  }

  /** Messages in an archived thread can't be changed until it is open again. */
  private async change(
    place: Place,
    id: MessageId,
    kind: Write['request'],
    request: (route: `/${string}`) => Promise<unknown>,
  ): Promise<void> {
    const { pacer, threads } = this.parts;
    const channelId = await this.channelId(place);
    const route = Routes.channelMessage(channelId, id);
    await pacer
      .run(() => request(route), { request: kind, channelId })
      .catch(async (error: unknown) => {
        if (codeOf(error) !== RESTJSONErrorCodes.InvalidActionOnArchivedThread) throw error;
        await threads.setArchived(place.id, false).catch((refusal: DeliveryFault) => {
          throw refusal.kind === 'refused' ? new DeliveryFault('missing', 'its thread is archived') : refusal;
        });
        await pacer.run(() => request(route));
      });
  }

  /** A person who has never written to the bot has no channel yet. */
  private async channelId({ id, personId }: Place): Promise<string> {
    const { client, pacer } = this.parts;
    if (!personId || id !== `person:${personId}`) return id;
    const channelId =
      this.directChannels.get(personId) ??
      (
        await pacer.run<{ id: string }>(() =>
          client.rest.post(Routes.userChannels(), { body: { recipient_id: personId } }),
        )
      ).id;
    this.directChannels.set(personId, channelId);
    return channelId;
  }
}
