import {
  type APIChannel,
  type APIGuild,
  type APIGuildMember,
  type APIThreadChannel,
  ChannelType,
  type Client,
  type Guild,
  type GuildBasedChannel,
  GuildNSFWLevel,
  OverwriteType,
  Routes,
} from 'discord.js';
import type { Pacer } from './pacer.js';
import { unlessRefused } from './places.js';

export interface Role {
  id: string;
  name: string;
  permissions: bigint;
  /** Discord made it for this bot, and nobody else can have it. */
  isOwn: boolean;
}

export interface Overwrite {
  id: string;
  isMember: boolean;
  allow: bigint;
  deny: bigint;
}

/** A channel or a thread. */
export interface Room {
  id: string;
  name: string;
  type: ChannelType;
  /** A thread's channel, and who made the thread. */
  parentId?: string;
  ownerId?: string;
  topic?: string;
  nsfw: boolean;
  overwrites: Overwrite[];
}

export interface Member {
  id: string;
  roles: string[];
}

export interface Server {
  id: string;
  name: string;
  ownerId: string;
  botId: string;
  nsfw: boolean;
  /** The permissions of @everyone, which is not among `roles`. */
  everyone: bigint;
  roles: Role[];
  /** Knows every channel that the bot can view, and only some threads. */
  room(id: string): Room | undefined;
  channels(): Room[];
}

/** Marks a channel that the bot can't view. Its name and overwrites are then made up. */
const OBFUSCATED = 1 << 17;
const THREADS = [ChannelType.PublicThread, ChannelType.PrivateThread, ChannelType.AnnouncementThread];

const isThread = (channel: APIChannel): channel is APIThreadChannel => THREADS.includes(channel.type);
const isKnown = (channel: GuildBasedChannel): boolean => !(channel.flags.bitfield & OBFUSCATED);

export function roomOf(channel: APIChannel): Room {
  const { id, type } = channel;
  const name = channel.name ?? '';
  if (isThread(channel)) {
    return {
      id,
      type,
      name,
      parentId: channel.parent_id ?? undefined,
      ownerId: channel.owner_id,
      nsfw: false,
      overwrites: [],
    };
  }
  const overwrites = ('permission_overwrites' in channel && channel.permission_overwrites) || [];
  return {
    id,
    type,
    name,
    topic: ('topic' in channel && channel.topic) || undefined,
    nsfw: 'nsfw' in channel && channel.nsfw === true,
    overwrites: overwrites.map(({ id, type, allow, deny }) => ({
      id,
      isMember: type === OverwriteType.Member,
      allow: BigInt(allow),
      deny: BigInt(deny),
    })),
  };
}

function cachedRoomOf(channel: GuildBasedChannel): Room {
  const { id, type, name } = channel;
  if (channel.isThread()) {
    return {
      id,
      type,
      name,
      parentId: channel.parentId ?? undefined,
      ownerId: channel.ownerId,
      nsfw: false,
      overwrites: [],
    };
  }
  return {
    id,
    type,
    name,
    topic: ('topic' in channel && channel.topic) || undefined,
    nsfw: 'nsfw' in channel && channel.nsfw,
    overwrites: channel.permissionOverwrites.cache.map(({ id, type, allow, deny }) => ({
      id,
      isMember: type === OverwriteType.Member,
      allow: allow.bitfield,
      deny: deny.bitfield,
    })),
  };
}

function cachedServerOf({ id, name, ownerId, nsfwLevel, roles, channels, client }: Guild): Server {
  const botId = client.user.id;
  return {
    id,
    name,
    ownerId,
    botId,
    nsfw: nsfwLevel === GuildNSFWLevel.AgeRestricted,
    everyone: roles.everyone.permissions.bitfield,
    roles: [...roles.cache.values()]
      .filter((role) => role.id !== id)
      .map(({ id, name, permissions, tags }) => ({
        id,
        name,
        permissions: permissions.bitfield,
        isOwn: tags?.botId === botId,
      })),
    room(roomId) {
      const channel = channels.cache.get(roomId);
      return channel && isKnown(channel) ? cachedRoomOf(channel) : undefined;
    },
    channels: () => channels.cache.filter((channel) => !channel.isThread() && isKnown(channel)).map(cachedRoomOf),
  };
}

/** Servers' roles and channels: from what the gateway keeps up to date or, for another shard's, by asking each time. */
export class Servers {
  constructor(
    private readonly client: Client,
    private readonly pacer: Pacer,
  ) {}

  /** Nothing where Discord refuses, as it does for what is missing or hidden. */
  get<T>(route: `/${string}`, query?: URLSearchParams): Promise<T | undefined> {
    return this.pacer.run<T>(() => this.client.rest.get(route, { query })).catch(unlessRefused);
  }

  get botId(): string {
    return this.client.user?.id ?? '';
  }

  cached(id: string | undefined): Server | undefined {
    const guild = this.client.guilds.cache.get(id ?? '');
    return guild?.available ? cachedServerOf(guild) : undefined;
  }

  async server(id: string): Promise<Server | undefined> {
    return this.cached(id) ?? this.fetch(id);
  }

  /** Always asks, since the bot hears of no change to a member. */
  async member(server: Server, id: string): Promise<Member | undefined> {
    const member = await this.get<APIGuildMember>(Routes.guildMember(server.id, id));
    return member && { id, roles: member.roles };
  }

  async activeThreads({ id }: Server): Promise<APIThreadChannel[]> {
    return (await this.get<{ threads: APIThreadChannel[] }>(Routes.guildActiveThreads(id)))?.threads ?? [];
  }

  private async fetch(id: string): Promise<Server | undefined> {
    const { botId } = this;
    const [guild, channels] = await Promise.all([
      this.get<APIGuild>(Routes.guild(id)),
      this.get<APIChannel[]>(Routes.guildChannels(id)),
    ]);
    if (!guild || !channels) return undefined;
    const known = channels.filter(({ flags = 0 }) => !(flags & OBFUSCATED));
    const rooms = new Map(known.map((channel) => [channel.id, roomOf(channel)]));
    const roles = guild.roles.map(({ id, name, permissions, tags }) => ({
      id,
      name,
      permissions: BigInt(permissions),
      isOwn: tags?.bot_id === botId,
    }));
    return {
      id,
      name: guild.name,
      ownerId: guild.owner_id,
      botId,
      nsfw: guild.nsfw_level === GuildNSFWLevel.AgeRestricted,
      everyone: roles.find((role) => role.id === id)?.permissions ?? 0n,
      roles: roles.filter((role) => role.id !== id),
      room: (roomId) => rooms.get(roomId),
      channels: () => [...rooms.values()],
    };
  }
}
