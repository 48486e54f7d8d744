import {
  type APIMessage,
  type APIMessageSearchIndexNotReadyResponse,
  type APIMessageSearchResult,
  type APIThreadChannel,
  ChannelType,
  Routes,
  SnowflakeUtil,
} from 'discord.js';
import { Refusal } from '../../base/errors.js';
import { DeliveryFault } from '../../core/delivery/adapter.js';
import type { MessageSource, Page, Position, Quote, Readership, ReadRequest } from '../../core/reading/source.js';
import type { Config } from '../../infra/config/config.js';
import { memberReads } from './audience.js';
import { Clearance, type Visit } from './clearance.js';
import { idAt, isAfter, oldestFirst, PAGE, timeOf } from './history.js';
import { idsIn } from './links.js';
import { namesFor, type Quoting, quoteOf } from './quotes.js';
import { type Room, roomOf, type Server, type Servers } from './servers.js';

type Messages = Pick<Page, 'messages' | 'more'>;
type SearchAnswer = APIMessageSearchResult | APIMessageSearchIndexNotReadyResponse;

const SEARCH_PAGE = 25;
/** Hits in places that may not be read are dropped, so one page of Discord's may not be enough. */
const MAX_SEARCH_PAGES = 8;
const MAX_QUERY_CHARS = 1024;
const LISTED_THREADS = 25;
const FORUMS = [ChannelType.GuildForum, ChannelType.GuildMedia];
const WITH_THREADS = [...FORUMS, ChannelType.GuildText, ChannelType.GuildAnnouncement];

function idOf(position: Position | undefined): string | undefined {
  if (!position || 'id' in position) return position?.id;
  return idAt(Math.max(position.at, Number(SnowflakeUtil.epoch)));
}

const titleOf = ({ name, parentId }: Room): string => (parentId ? `the thread ${JSON.stringify(name)}` : `#${name}`);

/** Reads and searches history, for those who may. */
export class DiscordReader implements MessageSource {
  constructor(
    private readonly servers: Servers,
    private readonly config: Config,
  ) {}

  async read(request: ReadRequest, readership: Readership): Promise<Page> {
    try {
      return await this.readPage(request, readership);
    } catch (error) {
      if (!(error instanceof DeliveryFault)) throw error;
      throw new Refusal(`Discord did not answer (${error.message}). Try again in a moment.`);
    }
  }

  private async readPage(request: ReadRequest, readership: Readership): Promise<Page> {
    const { here, audience } = readership;
    const { channel = here.id, query } = request;
    const clearance = new Clearance(this.servers, readership);
    if (here.kind === 'direct' && (idsIn(channel)?.channelId ?? channel) === here.id) {
      if (query) throw new Refusal('Discord searches only servers. Name a channel, or leave query out.');
      if (audience.some(({ id }) => id !== here.id)) throw new Refusal('This work is seen outside this conversation.');
      const messages = await this.history(request, here, this.quoting(undefined, readership));
      return { title: 'Messages in this direct conversation', place: here, ...messages };
    }
    if (query && !request.channel) {
      const visit = await clearance.visit(here.guildId ?? '');
      if (!visit) throw new Refusal('The requester is no longer in this server.');
      const found = await this.search(request, query, visit, clearance, this.quoting(visit.server, readership));
      return {
        title: 'Messages found in this server (a search of one channel reaches further back)',
        place: here,
        ...found,
      };
    }

    const { room, ...visit } = await clearance.open(channel);
    const { server } = visit;
    const quoting = this.quoting(server, readership);
    const place = {
      id: room.id,
      kind: room.parentId ? 'thread' : 'channel',
      guildId: server.id,
      parentId: room.parentId,
    } as const;
    if (query) {
      const found = await this.search(request, query, visit, clearance, quoting, room);
      return { title: `Messages found in ${titleOf(room)}`, place, ...found };
    }
    const isForum = FORUMS.includes(room.type);
    const isLink = Boolean(request.messageId ?? idsIn(channel)?.messageId);
    const isFirstPage = !request.before && !(request.after && 'id' in request.after) && !isLink;
    const [messages, threads] = await Promise.all([
      isForum ? { messages: [] } : this.history(request, room, quoting),
      WITH_THREADS.includes(room.type) && (isForum || isFirstPage) ? this.threads(request, server, room) : {},
    ]);
    if (messages.messages.length === 0) await this.requireOwnRight(server, room);
    return { title: `${isLink ? 'From' : 'Messages in'} ${titleOf(room)}`, place, ...messages, ...threads };
  }

  private quoting(server: Server | undefined, { audience }: Readership): Quoting {
    const names = namesFor(() => server, audience);
    return { botId: this.servers.botId, names, env: this.config.env, withAddresses: true };
  }

  /** Without the right, Discord answers as if the place were empty. */
  private async requireOwnRight(server: Server, room: Room): Promise<void> {
    const own = await this.servers.member(server, server.botId);
    if (own && memberReads(server, room, own)) return;
    throw new Refusal('I lack the Read Message History permission there. An admin of the server can grant it.');
  }

  private async history(
    request: ReadRequest,
    room: Pick<Room, 'id' | 'parentId'>,
    quoting: Quoting,
  ): Promise<Messages> {
    const before = idOf(request.before);
    const after = idOf(request.after);
    const messageId = request.messageId ?? idsIn(request.channel ?? '')?.messageId;
    if (messageId && !before && !after) {
      const message = await this.servers.get<APIMessage>(Routes.channelMessage(room.id, messageId));
      if (!message) throw new Refusal('That message is not in that place, has been deleted, or I may not read it.');
      return { messages: [quoteOf(message, room, quoting)] };
    }
    const side = after ? 'after' : 'before';
    const messages: Quote[] = [];
    let cursor = after ?? before;
    let isAtEnd = false;
    while (!isAtEnd && messages.length < request.limit) {
      const limit = Math.min(PAGE, request.limit - messages.length);
      const query = new URLSearchParams({ limit: String(limit), ...(cursor && { [side]: cursor }) });
      const page = oldestFirst((await this.servers.get<APIMessage[]>(Routes.channelMessages(room.id), query)) ?? []);
      const wanted = page.filter(({ id }) => !before || isAfter(before, id));
      messages.push(...wanted.map((message) => quoteOf(message, room, quoting)));
      cursor = page.at(after ? -1 : 0)?.id;
      isAtEnd = wanted.length < limit;
    }
    return { messages: oldestFirst(messages), more: isAtEnd ? undefined : side };
  }

  /** Public ones alone: they have their channel's audience. */
  private async threads(
    request: ReadRequest,
    server: Server,
    room: Room,
  ): Promise<Pick<Page, 'threads' | 'threadsBefore'>> {
    const before = idOf(request.before);
    const after = idOf(request.after) ?? '0';
    const query = new URLSearchParams({ limit: String(LISTED_THREADS) });
    if (before) query.set('before', new Date(timeOf(before)).toISOString());
    const [active, archived] = await Promise.all([
      before ? [] : this.servers.activeThreads(server),
      this.servers.get<{ threads: APIThreadChannel[]; has_more: boolean }>(
        Routes.channelThreads(room.id, 'public'),
        query,
      ),
    ]);
    const listed = (threads: APIThreadChannel[]): NonNullable<Page['threads']> =>
      threads
        .filter(({ parent_id, type }) => parent_id === room.id && type !== ChannelType.PrivateThread)
        .map(({ id, name, owner_id, last_message_id }) => ({
          id,
          name,
          ownerId: owner_id,
          activeAt: timeOf(last_message_id ?? id),
        }))
        .filter(({ activeAt }) => activeAt >= timeOf(after))
        .sort((a, b) => b.activeAt - a.activeAt);
    const oldest = Date.parse(archived?.threads.at(-1)?.thread_metadata?.archive_timestamp ?? '');
    return {
      threads: [...listed(active).slice(0, PAGE), ...listed(archived?.threads ?? [])],
      threadsBefore: archived?.has_more && FORUMS.includes(room.type) && oldest > timeOf(after) ? oldest : undefined,
    };
  }

  /** Discord searches all that the bot can read, so each hit's place is checked, and its count of hits is not told. */
  private async search(
    request: ReadRequest,
    content: string,
    visit: Visit,
    clearance: Clearance,
    quoting: Quoting,
    within?: Room,
  ): Promise<Messages> {
    const { server } = visit;
    if (content.length > MAX_QUERY_CHARS) throw new Refusal(`A query has ${MAX_QUERY_CHARS} characters at most.`);
    const query = new URLSearchParams({ content, limit: String(SEARCH_PAGE), include_nsfw: 'true' });
    const optional = { channel_id: within?.id, min_id: idOf(request.after), max_id: idOf(request.before) };
    for (const [name, value] of Object.entries(optional)) if (value) query.set(name, value);
    const allowed = new Map<string, boolean>();
    const found: Quote[] = [];
    let isAtEnd = false;
    for (let pages = 0; !isAtEnd && pages < MAX_SEARCH_PAGES && found.length < request.limit; pages++) {
      const answer = await this.servers.get<SearchAnswer>(`/guilds/${server.id}/messages/search`, query);
      if (!answer || !('messages' in answer)) {
        const why = answer ? 'is still indexing this server' : 'refuses to search this server';
        throw new Refusal(`Discord ${why}. Try again later, or page through a channel without a query.`);
      }
      const hits = oldestFirst(answer.messages.flat()).reverse();
      const threads = new Map(answer.threads?.map((thread) => [thread.id, roomOf(thread)]));
      for (const hit of hits) {
        const room =
          hit.channel_id === within?.id ? within : (threads.get(hit.channel_id) ?? server.room(hit.channel_id));
        if (room && !allowed.has(room.id)) allowed.set(room.id, await clearance.allows(visit, room));
        if (room && allowed.get(room.id))
          found.push({ ...quoteOf(hit, room, quoting), where: `${titleOf(room)} <#${room.id}>` });
      }
      // Discord may leave out hits that it has counted, so a short page is not the last.
      isAtEnd = hits.length === 0 || answer.total_results <= hits.length;
      query.set('max_id', hits.at(-1)?.id ?? '');
    }
    const hasMore = found.length > request.limit || !isAtEnd;
    return { messages: found.slice(0, request.limit).reverse(), more: hasMore ? 'before' : undefined };
  }
}
