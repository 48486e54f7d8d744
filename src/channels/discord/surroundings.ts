import { type APIMessage, ChannelType, MessageType, Routes } from 'discord.js';
import { DeliveryFault } from '../../core/delivery/adapter.js';
import type { Quote, Surroundings, SurroundingsRequest } from '../../core/reading/source.js';
import type { Config } from '../../infra/config/config.js';
import type { Place } from '../../infra/store/records.js';
import { audienceCan, channelOf, memberReads } from './audience.js';
import { isAfter, oldestFirst, PAGE } from './history.js';
import { namesFor, quoteOf } from './quotes.js';
import { RecentMessages } from './recent.js';
import type { Room, Servers } from './servers.js';

/** More are looked at than are given, since some will be the bot's own, or those of blocked people. */
const SPARE_MESSAGES = 10;
/** Discord's own notices, such as "joined the server", would only crowd out what people said. */
const SPOKEN = [
  MessageType.Default,
  MessageType.Reply,
  MessageType.ChatInputCommand,
  MessageType.ContextMenuCommand,
  MessageType.PollResult,
];

/** Context is not worth holding up an answer for. */
function unlessFaulty(error: unknown): undefined {
  if (error instanceof DeliveryFault) return undefined;
  throw error;
}

/** Finds what was said before a message, and what its channel or thread is about. */
export class Overhearing {
  readonly recent: RecentMessages;
  private readonly limit: number;
  private readonly window: number;

  constructor(
    private readonly servers: Servers,
    private readonly config: Config,
  ) {
    this.limit = config.channels.discord.historyLimit;
    this.window = this.limit && Math.min(PAGE, this.limit + SPARE_MESSAGES);
    this.recent = new RecentMessages(this.window && this.window + 1);
  }

  async around(
    message: APIMessage,
    { guildId }: Place,
    request: SurroundingsRequest,
  ): Promise<Surroundings | undefined> {
    const server = this.servers.cached(guildId);
    const room = server?.room(message.channel_id);
    const channel = server && room && channelOf(server, room);
    if (!server || !room || !channel) return undefined;
    const { person: author, audience, after, mayAsk } = request;
    const mayRead = memberReads(server, room, author) && audienceCan('read', server, room, audience, author.id);
    const thread = room.parentId ? { name: room.name, ownerId: room.ownerId } : undefined;
    const about = audienceCan('view', server, room, audience, author.id) && { topic: channel.topic, thread };
    if (!mayRead || this.limit === 0) return { ...about, messages: [] };

    const hasOpener = thread && !after && room.id !== message.id && room.type !== ChannelType.PrivateThread;
    const [earlier, opener] = await Promise.all([
      this.earlier(message, request),
      hasOpener ? this.openerOf(server.id, room, channel, mayAsk) : undefined,
    ]);
    const quoting = { botId: server.botId, names: namesFor(() => server, audience), env: this.config.env };
    return {
      ...about,
      opener: opener && quoteOf({ ...opener, thread: undefined }, room, quoting),
      messages: earlier
        .filter(({ id, type }) => SPOKEN.includes(type) && id !== opener?.id)
        .map((one) => quoteOf(one, room, quoting)),
    };
  }

  /** An edited message as it would be overheard now. Its readers are not known here, so channels keep their ids. */
  quoteOfEdited(message: APIMessage, guildId: string | undefined): Quote | undefined {
    const server = this.limit > 0 ? this.servers.cached(guildId) : undefined;
    if (!server) return undefined;
    const names = { ...namesFor(() => server, []), channel: () => undefined };
    return quoteOf(message, { id: message.channel_id }, { botId: server.botId, names, env: this.config.env });
  }

  private async earlier(
    { id, channel_id: channelId }: APIMessage,
    { after = '0', mayAsk }: SurroundingsRequest,
  ): Promise<APIMessage[]> {
    const { messages, isAll } = this.recent.between(channelId, after, id);
    if (isAll || messages.length >= this.limit || !mayAsk) return messages;
    const query = new URLSearchParams({ before: id, limit: String(this.window) });
    const page = await this.servers.get<APIMessage[]>(Routes.channelMessages(channelId), query).catch(unlessFaulty);
    if (!page?.length) return messages;
    this.recent.addEarlier(channelId, page, id, page.length < this.window);
    return oldestFirst(page).filter((one) => isAfter(one.id, after) && !this.recent.isDeleted(one.id));
  }

  /** It has the thread's id. A forum's post holds it, and any other thread's channel does. */
  private async openerOf(
    guildId: string,
    thread: Room,
    channel: Room,
    mayAsk: boolean,
  ): Promise<APIMessage | undefined> {
    const isPost = channel.type === ChannelType.GuildForum || channel.type === ChannelType.GuildMedia;
    const holderId = isPost ? thread.id : channel.id;
    const known = this.recent.find(holderId, thread.id);
    if (known || !mayAsk || this.recent.covers(guildId, holderId, thread.id)) return known;
    const opener = await this.servers.get<APIMessage>(Routes.channelMessage(holderId, thread.id)).catch(unlessFaulty);
    return this.recent.isDeleted(thread.id) ? undefined : opener;
  }
}
