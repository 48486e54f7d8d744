import { hash } from 'node:crypto';
import {
  type APIApplication,
  type APIInteraction,
  type APIThreadChannel,
  type Client,
  GatewayDispatchEvents as Event,
  Events,
  GatewayCloseCodes,
  type GatewayGuildCreateDispatchData,
  type GatewayMessageCreateDispatchData,
  type GatewayMessageDeleteBulkDispatchData,
  type GatewayMessageDeleteDispatchData,
  InteractionType,
  Routes,
} from 'discord.js';
import { Background } from '../../base/background.js';
import { messageOf, Refusal } from '../../base/errors.js';
import type { Channel, ChannelParts } from '../../core/intake/channel.js';

import { badToken, checkApplication, inviteLink, noIntent, ownersOf, tokenOf } from './application.js';
import { AuthorRoles } from './author-roles.js';
import { CatchUp } from './catch-up.js';
import { createClient } from './client.js';
import { Connection } from './connection.js';
import { definitionsOf } from './definitions.js';
import { Interactions } from './interactions.js';
import { MessagesIn } from './messages-in.js';
import { DiscordAdapter } from './outbound.js';
import { Pacer } from './pacer.js';
import { Places } from './places.js';
import { DiscordReader } from './reader.js';
import type { RecentMessages } from './recent.js';
import { Servers } from './servers.js';
import type { Shards } from './shards.js';
import { Overhearing } from './surroundings.js';
import { DiscordThreads } from './threads.js';
import { DiscordTime } from './time.js';

function closedForGood(code: GatewayCloseCodes, application: APIApplication): Refusal {
  if (code === GatewayCloseCodes.AuthenticationFailed) return badToken();
  if (code === GatewayCloseCodes.DisallowedIntents) return noIntent(application.id);
  return new Refusal(`Discord closed the connection for good, with code ${code}.`);
}

/** Connects the core to Discord: logs in, hands in what people do, and provides the adapter for what goes out. */
export class DiscordChannel implements Channel {
  readonly adapter: DiscordAdapter;
  readonly history: DiscordReader;
  private readonly client: Client;
  private readonly messages: MessagesIn;
  private readonly recent: RecentMessages;
  private readonly connection: Connection;
  private readonly places: Places;
  private readonly catchUp: CatchUp;
  private readonly background: Background;
  private readonly application: Promise<APIApplication>;
  private readonly owners: Promise<Set<string>>;

  constructor(private readonly parts: ChannelParts & { shards?: Shards }) {
    const { config, store, shards, clock, log } = parts;
    const { requestsPerSecond } = config.channels.discord;
    const token = tokenOf(config);
    this.connection = new Connection(parts);
    const client = createClient(config, clock, this.connection.options, shards);
    const time = new DiscordTime(client.rest, clock);
    const pacer = new Pacer(client, requestsPerSecond);
    const places = new Places(client, pacer);
    const catchUp = new CatchUp({
      client,
      pacer,
      store,
      time,
      clock,
      log,
      receive: (message, place) => this.messages.missed(message, place),
      recall: (messages, { guildId, id }, isAll) => guildId && this.recent.recall(guildId, id, messages, isAll),
    });
    this.client = client;
    this.places = places;
    this.catchUp = catchUp;
    this.background = new Background(log);
    this.adapter = new DiscordAdapter({
      client,
      token,
      pacer,
      places,
      catchUp,
      time,
      threads: new DiscordThreads(client, pacer, places),
    });
    client.rest.setToken(token);
    this.application = this.connection.retry(() => checkApplication(client.rest));
    this.owners = this.application.then((application) => new Set(ownersOf(application)));
    // `start` reports it.
    this.owners.catch(() => {});

    const servers = new Servers(client, pacer);
    const overhearing = new Overhearing(servers, config);
    const authorRoles = new AuthorRoles(client, pacer, places);
    const inbound = { client, places, authorRoles, servers, overhearing, owners: this.owners, env: config.env };
    this.messages = new MessagesIn({ ...inbound, intake: parts.intake, time });
    this.recent = overhearing.recent;
    this.history = new DiscordReader(servers, config);
  }

  async start(): Promise<void> {
    const { client } = this;
    const { config, store, log } = this.parts;
    const application = await this.application;
    this.listen();
    await new Promise((resolve, reject) => {
      client.once(Events.ClientReady, resolve);
      client.on(Events.ShardDisconnect, ({ code }) => {
        const reason = closedForGood(code, application);
        reject(reason);
        if (!this.background.signal.aborted) this.parts.fail(reason);
      });
      client
        .login(tokenOf(config))
        .catch((cause: unknown) => reject(new Refusal(`Could not log in to Discord: ${messageOf(cause)}`, { cause })));
    });
    await store.transaction('shared', (tx) =>
      tx.settings.put({ key: 'owners', value: ownersOf(application).join(' ') }),
    );
    await this.register(application);
    log.info(
      { bot: client.user?.tag, servers: client.guilds.cache.size, invite: inviteLink(application) },
      'logged in',
    );
  }

  isHealthy(): boolean {
    return this.connection.isHealthy(this.client);
  }

  async stopListening(): Promise<void> {
    await Promise.all([this.catchUp.stop(), this.background.stop()]);
  }

  async close(): Promise<void> {
    this.connection.close();
    await this.client.destroy();
  }

  /** Raw events, because discord.js drops those of threads and DMs that it has not cached. */
  private listen(): void {
    const { client, places, catchUp, messages, recent, background, owners } = this;
    const { commands, clock, log } = this.parts;
    const interactions = new Interactions({ client, places, commands, owners, clock, log });
    const gone = (id: string, reason: string): void => background.run(() => this.parts.placeGone(id, reason));
    client.ws.on(Event.Ready, (_: unknown, shard: number) => shard === 0 && catchUp.directBegan());
    client.ws.on(
      Event.GuildCreate,
      ({ id = '', channels = [], threads = [] }: Partial<GatewayGuildCreateDispatchData>) => {
        recent.serverArrived(id, [...channels, ...threads]);
        catchUp.serverArrived(id, [...channels, ...threads]);
      },
    );
    client.ws.on(Event.MessageCreate, (message: GatewayMessageCreateDispatchData) =>
      catchUp.live(message, () => messages.live(message)),
    );
    client.ws.on(Event.MessageUpdate, (message: GatewayMessageCreateDispatchData) =>
      catchUp.changed(message, () => messages.updated(message)),
    );
    client.ws.on(Event.MessageDelete, (event: GatewayMessageDeleteDispatchData) =>
      catchUp.changed(event, messages.deleting(event.channel_id, [event.id])),
    );
    client.ws.on(Event.MessageDeleteBulk, (event: GatewayMessageDeleteBulkDispatchData) =>
      catchUp.changed(event, messages.deleting(event.channel_id, event.ids)),
    );
    client.ws.on(Event.InteractionCreate, (interaction: APIInteraction) =>
      background.run(async () => {
        const { id, type, channel, guild_id } = interaction;
        await interactions.handle(interaction);
        if (channel && type === InteractionType.ApplicationCommand)
          catchUp.commandHandled({ id, guild_id, channel_id: channel.id });
      }),
    );
    client.ws.on(Event.ChannelCreate, ({ guild_id, id }: { guild_id?: string; id: string }) =>
      recent.created(guild_id, id),
    );
    client.ws.on(Event.ThreadCreate, ({ guild_id, id, newly_created }: APIThreadChannel & { newly_created?: true }) => {
      if (!newly_created) return;
      recent.created(guild_id, id);
      catchUp.created(guild_id, id);
    });
    client.ws.on(
      Event.ThreadUpdate,
      (thread: APIThreadChannel) => thread.thread_metadata?.locked && gone(thread.id, 'it was locked'),
    );
    client.ws.on(Event.ThreadDelete, ({ id }: { id: string }) => gone(id, 'it was deleted'));
    client.ws.on(Event.ChannelDelete, ({ id }: { id: string }) => gone(id, 'its channel was deleted'));
    client.on(Events.Error, (error) => log.error({ err: error }, 'discord.js failed'));
    client.on(Events.ShardError, (error) => log.warn({ reason: error.message }, 'the gateway connection failed'));
  }

  /** Only when they have changed: Discord limits how often commands are created. */
  private async register({ id }: APIApplication): Promise<void> {
    const { store, commands, log } = this.parts;
    const body = definitionsOf(commands.all);
    const setting = { key: 'commands', value: hash('sha1', id + JSON.stringify(body)) };
    if ((await store.settings.get(setting.key))?.value === setting.value) return;
    try {
      await this.connection.retry(() => this.client.rest.put(Routes.applicationCommands(id), { body }), {
        briefly: true,
      });
      await store.transaction('shared', (tx) => tx.settings.put(setting));
    } catch (error) {
      log.error(
        { reason: messageOf(error) },
        'slash commands could not be registered; typed ones work, and the next start tries again',
      );
    }
  }
}
