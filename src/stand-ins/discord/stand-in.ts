import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Clock, systemClock } from '../../base/clock.js';
import { accountRoutes } from './account-routes.js';
import type { Fault, FaultOptions, LoggedRequest } from './faults.js';
import { Gateway } from './gateway.js';
import { interactionRoutes } from './interaction-routes.js';
import { messageRoutes } from './message-routes.js';
import { embedText, flatten } from './message-schemas.js';
import { type Channel, isSystem, type Message } from './model.js';
import { People } from './people.js';
import { Rest } from './rest.js';
import { searchRoutes } from './search-routes.js';
import { threadRoutes } from './thread-routes.js';

export type { Interaction } from './interaction.js';
export type { Channel, Guild, Message, Role, User } from './model.js';

/** All the text that a message shows: content, embeds and text components. */
export function textOf({ content, embeds, components }: Message): string {
  const parts = [content, ...embeds.flatMap(embedText), ...flatten(components).map((each) => each.content)];
  return parts.filter(Boolean).join('\n');
}

/** The labels of a message's buttons that can be clicked, links too. */
export function buttonsOf({ components }: Message): string[] {
  return flatten(components).flatMap((each) => (each.type === 2 && !each.disabled ? (each.label ?? []) : []));
}

/**
 * Discord on loopback: REST and gateway, with its limits, permissions and error codes. An unmodified discord.js
 * client logs in with `token`, and `rest.api` set to `apiUrl`.
 *
 * ```ts
 * const discord = await StandIn.start();
 * const guild = discord.addGuild();                    // holds the bot and discord.owner
 * const general = discord.addChannel(guild, 'general'); // or { type: 'forum', tags: ['bug'], requireTag: true }
 * const alice = discord.addMember(guild, 'alice');
 * const mod = discord.addMember(guild, 'mod', [discord.addRole(guild, 'Mods', ['ManageThreads'])]);
 * discord.overwrite(general, discord.bot, { deny: ['CreatePublicThreads'] });
 * // Start the bot here. The world can be built before it logs in, or after.
 *
 * discord.say(alice, general, `<@${discord.botId}> hello`);   // also in discord.dm(alice), discord.addThread(...)
 * const card = await discord.waitForMessage(general, 'Running'); // live: later edits show in it
 * const thread = await discord.waitFor(() => discord.threads(general)[0]);
 *
 * const { content, ephemeral } = await discord.command(mod, general, 'subagents kill', { target: '1' }).reply();
 * const choices = await discord.autocomplete(alice, general, 'focus', { target: '' }).choices();
 * const steer = discord.click(alice, card, 'Steer');
 * await steer.modal();
 * await discord.submit(steer, 'Look at the tests too').reply();
 *
 * const outage = discord.inject('POST /channels/:id/messages', { status: 503 }); // until outage.clear()
 * discord.inject('POST /channels/:id/messages', { times: 1, afterApply: () => bot.kill('SIGKILL'), cut: 'after' });
 * const held = discord.inject('POST /channels/:id/messages/:id/threads', { hold: true });
 * await held.reached();
 * held.release();
 * discord.gateway.drop();
 *
 * expect(card.pinged).toEqual([]);
 * expect(discord.violations).toEqual([]);
 * await discord.close();
 * ```
 *
 * The rest is in `World` (servers, channels, threads), `People` (what people do), `State` (waiting, the application),
 * `FaultOptions` and `Gateway`. Refusals that depend on the server's state, such as a missing permission or a deleted
 * thread, are no violations: they show as a status in `requests`.
 */
export class StandIn extends People {
  /** Whether Discord's rate limits apply. It can be switched at any time. */
  rateLimits = false;
  readonly gateway = new Gateway(this);
  private readonly rest = new Rest(this, {
    ...accountRoutes(this, this.gateway),
    ...messageRoutes(this),
    ...searchRoutes(this),
    ...threadRoutes(this),
    ...interactionRoutes(this, this.interactions),
  });
  private readonly server = createServer((request, response) => this.rest.handle(request, response));
  /** Every API request, in order of arrival. */
  readonly requests: LoggedRequest[] = this.rest.requests;

  static async start(options: { clock?: Clock; rateLimits?: boolean; port?: number } = {}): Promise<StandIn> {
    const discord = new StandIn(options.clock ?? systemClock);
    const { server } = discord;
    discord.rateLimits = options.rateLimits ?? false;
    // Closing an idle connection can race with the next request on it, which would be a fault that nobody injected.
    server.keepAliveTimeout = 0;
    server.on('upgrade', (request, stream, head) => discord.gateway.upgrade(request, stream, head));
    await once(server.listen(options.port ?? 0, '127.0.0.1'), 'listening');
    discord.origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return discord;
  }

  get apiUrl(): string {
    return `${this.origin}/api`;
  }

  get online(): boolean {
    return this.gateway.online;
  }

  /** What everybody sees in a channel, oldest first: no system, ephemeral or deleted messages. */
  messages(channel: Channel): Message[] {
    return channel.history.filter((message) => !isSystem(message));
  }

  botMessages(channel: Channel): Message[] {
    return channel.history.filter((message) => message.author === this.bot && !isSystem(message));
  }

  /** Waits until one of the bot's messages there shows the text, in its content or an embed. Gives the newest. */
  async waitForMessage(channel: Channel, text: string | RegExp = '', timeoutMs?: number): Promise<Message> {
    const shows = (message: Message): boolean =>
      message.author === this.bot &&
      !isSystem(message) &&
      (typeof text === 'string' ? textOf(message).includes(text) : textOf(message).search(text) >= 0);
    try {
      return await this.waitFor(() => channel.history.findLast(shows), timeoutMs);
    } catch (cause) {
      const seen = this.messages(channel).map((message) => `${message.author.name}: ${textOf(message)}`);
      const lines = [
        `The bot did not say ${String(text)} in #${channel.name}.`,
        ...seen.slice(-10),
        ...this.violations,
      ];
      throw new Error(lines.join('\n'), { cause });
    }
  }

  /** Makes requests to a route, such as `'PATCH /channels/:id/messages/:id'` or `'*'` for all, go wrong. */
  inject(route: string, options: FaultOptions): Fault {
    return this.rest.inject(route, options);
  }

  async close(): Promise<void> {
    for (const cancel of this.timers) cancel();
    this.rest.close();
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.gateway.drop();
    this.server.closeAllConnections();
    await closed;
  }
}
