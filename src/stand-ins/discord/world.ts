import { CHANNEL_TYPES, type Channel, type Guild, type Message, type Role, type Tag, type User } from './model.js';
import { BOT_PERMISSIONS, bitsOf, canView, EVERYONE_PERMISSIONS, type Permission } from './permissions.js';
import { INTENTS, State } from './state.js';
import {
  activeThreads,
  channelsOf,
  wireChannel,
  wireChannelEvent,
  wireGuildCreate,
  wireMember,
  wireRole,
  wireThreadList,
} from './wire.js';

interface ChannelOptions {
  type?: 'text' | 'announcement' | 'forum' | 'media' | 'voice' | 'category';
  id?: string;
  tags?: (string | { name: string; moderated: boolean })[];
  requireTag?: boolean;
  topic?: string;
  nsfw?: boolean;
}

export interface ThreadOptions {
  id?: string;
  private?: boolean;
  /** Who makes it; the server's owner unless given. */
  by?: User;
  /** The message that it starts from, whose id it takes. */
  from?: Message;
  members?: User[];
  tags?: Tag[];
  autoArchiveMinutes?: number;
}

/** Servers, roles, channels and threads. Each change sends the events that Discord would send. */
export class World extends State {
  /** A server with the bot and its owner in it, and no channel yet. */
  addGuild(name = 'Workshop', { owner = this.owner, id = this.nextId() }: { owner?: User; id?: string } = {}): Guild {
    const guild: Guild = {
      id,
      name,
      owner,
      roles: [],
      members: new Map([[owner, []]]),
      channels: new Set(),
      isIndexed: true,
    };
    const botRole = { id: this.nextId(), name: this.bot.name, guild, permissions: BOT_PERMISSIONS };
    guild.roles.push({ id, name: '@everyone', guild, permissions: EVERYONE_PERMISSIONS }, botRole);
    guild.members.set(this.bot, [botRole]);
    this.guilds.set(id, guild);
    this.announce(guild, 'GUILD_CREATE', () => wireGuildCreate(guild, this.bot));
    return guild;
  }

  /** Removes the bot from a server. */
  removeGuild(guild: Guild): void {
    this.guilds.delete(guild.id);
    guild.members.delete(this.bot);
    this.announce(guild, 'GUILD_DELETE', () => ({ id: guild.id }));
  }

  everyone(guild: Guild): Role {
    return guild.roles[0] as Role;
  }

  botRole(guild: Guild): Role {
    return guild.roles[1] as Role;
  }

  addRole(guild: Guild, name: string, permissions: Permission[] = [], id = this.nextId()): Role {
    const role = { id, name, guild, permissions: bitsOf(permissions) };
    guild.roles.push(role);
    this.announce(guild, 'GUILD_ROLE_CREATE', () => ({ guild_id: guild.id, role: wireRole(role, this.bot) }));
    return role;
  }

  /** Adds a person (a new one, given a name) to a server, or replaces a member's roles. */
  addMember(guild: Guild, person: User | string, roles: Role[] = []): User {
    const user = typeof person === 'string' ? this.addUser(person) : person;
    if (user !== this.bot) {
      // The bot hears nothing of other members: that takes a privileged intent.
      guild.members.set(user, roles);
      return user;
    }
    this.changeAccess(guild, 'GUILD_MEMBER_UPDATE', () => {
      guild.members.set(user, [this.botRole(guild), ...roles]);
      return { guild_id: guild.id, ...wireMember(guild, user) };
    });
    return user;
  }

  /** A person leaves a server, or is removed. The bot hears nothing of it. */
  removeMember(guild: Guild, user: User): void {
    guild.members.delete(user);
    for (const channel of guild.channels) channel.members.delete(user);
  }

  /** Takes one role from a member. */
  removeRole(user: User, role: Role): void {
    const kept = role.guild.members.get(user)?.filter((other) => other !== role);
    if (kept) this.addMember(role.guild, user, kept);
  }

  /** Adds permissions to a role and takes others away, for the whole server. */
  setPermissions(role: Role, { allow = [], deny = [] }: { allow?: Permission[]; deny?: Permission[] }): void {
    this.changeAccess(role.guild, 'GUILD_ROLE_UPDATE', () => {
      role.permissions = (role.permissions & ~bitsOf(deny)) | bitsOf(allow);
      return { guild_id: role.guild.id, role: wireRole(role, this.bot) };
    });
  }

  /** Replaces a channel's overwrite for a role or a member. `{}` undoes it. */
  overwrite(channel: Channel, target: Role | User, rule: { allow?: Permission[]; deny?: Permission[] }): void {
    if (!channel.guild || channel.parent) throw new Error('Threads and DMs have no overwrites of their own.');
    this.changeAccess(channel.guild, 'CHANNEL_UPDATE', () => {
      channel.overwrites.set(target, { allow: bitsOf(rule.allow ?? []), deny: bitsOf(rule.deny ?? []) });
      return wireChannelEvent(channel, this.bot);
    });
  }

  addChannel(guild: Guild, name = 'general', options: ChannelOptions = {}): Channel {
    const { type = 'text', id = this.nextId(), requireTag = false, topic, nsfw } = options;
    const tags = (options.tags ?? []).map((tag) => ({
      id: this.nextId(),
      ...(typeof tag === 'string' ? { name: tag, moderated: false } : tag),
    }));
    const channel = this.open({ id, type, name, guild, tags, requireTag, topic, nsfw });
    this.announce(guild, 'CHANNEL_CREATE', () => wireChannelEvent(channel, this.bot));
    return channel;
  }

  updateChannel(channel: Channel, change: Partial<Pick<Channel, 'name' | 'topic' | 'nsfw'>>): void {
    Object.assign(channel, change);
    this.announce(channel.guild, 'CHANNEL_UPDATE', () => wireChannelEvent(channel, this.bot));
  }

  /** A thread, or a post when the parent is a forum. The first message in a post takes the post's id. */
  addThread(parent: Channel, name: string, options: ThreadOptions = {}): Channel {
    const { guild } = parent;
    if (!guild || parent.parent) throw new Error('Threads and DMs cannot hold threads.');
    const { by = guild.owner, members = [], tags = [], autoArchiveMinutes = 4320 } = options;
    const publicType = parent.type === 'announcement' ? 'announcementThread' : 'publicThread';
    const thread = this.open({
      id: options.from?.id ?? options.id ?? this.nextId(),
      type: options.private ? 'privateThread' : publicType,
      members: new Set([by, ...members]),
      owner: by,
      name,
      guild,
      parent,
      tags,
      autoArchiveMinutes,
    });
    this.announceThread(thread, 'THREAD_CREATE', { newly_created: true });
    return thread;
  }

  /** The direct messages between a person and the bot. */
  dm(user: User, id?: string): Channel {
    for (const channel of this.channels.values()) if (channel.type === 'dm' && channel.owner === user) return channel;
    const members = new Set([user, this.bot]);
    return this.open({ id: id ?? this.nextId(), type: 'dm', name: user.name, owner: user, members });
  }

  /** Oldest first, archived ones too. */
  threads(parent: Channel): Channel[] {
    return [...(parent.guild?.channels ?? [])].filter((channel) => channel.parent === parent);
  }

  joinThread(thread: Channel, user: User): void {
    if (!thread.parent || thread.members.has(user)) return;
    thread.members.add(user);
    if (user === this.bot) this.announceThread(thread, 'THREAD_CREATE');
  }

  updateThread(
    thread: Channel,
    change: Partial<Pick<Channel, 'name' | 'archived' | 'locked' | 'autoArchiveMinutes'>>,
  ): void {
    if (change.archived === !thread.archived) thread.archiveChangedAt = this.clock.now();
    Object.assign(thread, change);
    this.announceThread(thread, 'THREAD_UPDATE');
  }

  archiveThread(thread: Channel): void {
    this.updateThread(thread, { archived: true });
  }

  lockThread(thread: Channel): void {
    this.updateThread(thread, { locked: true });
  }

  /** Deletes a thread, or a channel with its threads. As on Discord, those threads get no event of their own. */
  deleteChannel(channel: Channel): void {
    const { id, guild, parent } = channel;
    for (const each of [channel, ...this.threads(channel)]) {
      each.deleted = true;
      this.channels.delete(each.id);
      guild?.channels.delete(each);
    }
    if (!parent) this.announce(guild, 'CHANNEL_DELETE', () => wireChannelEvent(channel, this.bot));
    else if (canView(this.bot, channel)) {
      const type = CHANNEL_TYPES[channel.type];
      this.announce(guild, 'THREAD_DELETE', () => ({ id, type, guild_id: guild?.id, parent_id: parent.id }));
    }
  }

  private open(fields: Pick<Channel, 'id' | 'type' | 'name'> & Partial<Channel>): Channel {
    const channel: Channel = {
      overwrites: new Map(),
      members: new Set(),
      history: [],
      tags: [],
      requireTag: false,
      archived: false,
      archiveChangedAt: this.clock.now(),
      autoArchiveMinutes: 0,
      locked: false,
      deleted: false,
      typingUntil: 0,
      ...fields,
    };
    this.channels.set(channel.id, channel);
    channel.guild?.channels.add(channel);
    return channel;
  }

  /** Gaining access to a channel brings its details and its threads. Losing it brings no thread event. */
  private changeAccess(guild: Guild, name: string, change: () => object): void {
    const hidden = channelsOf(guild).filter((channel) => !canView(this.bot, channel));
    const data = change();
    this.announce(guild, name, () => data);
    const gained = hidden.filter((channel) => canView(this.bot, channel));
    if (gained.length === 0) return;
    for (const channel of name === 'CHANNEL_UPDATE' ? [] : gained)
      this.announce(guild, 'CHANNEL_UPDATE', () => wireChannel(channel, this.bot));
    const threads = activeThreads(guild, this.bot).filter(({ parent }) => parent && gained.includes(parent));
    const scope = { guild_id: guild.id, channel_ids: gained.map((channel) => channel.id) };
    this.announce(guild, 'THREAD_LIST_SYNC', () => ({ ...scope, ...wireThreadList(threads, this.bot) }));
  }

  private announceThread(thread: Channel, name: string, extra = {}): void {
    if (!canView(this.bot, thread)) this.changed();
    else this.announce(thread.guild, name, () => ({ ...wireChannel(thread, this.bot), ...extra }));
  }

  private announce(guild: Guild | undefined, name: string, data: () => object): void {
    this.dispatch({ name, guild, intent: INTENTS.guilds, data });
    this.changed();
  }
}
