import { randomBytes } from 'node:crypto';
import type { Clock } from '../../base/clock.js';
import type { Command } from './commands.js';
import { type Attachment, type Channel, EPOCH_MS, type Guild, type User } from './model.js';

export const INTENTS = { guilds: 1, guildMessages: 512, directMessages: 4096, messageContent: 32_768 } as const;

export interface GatewayEvent {
  name: string;
  guild: Guild | undefined;
  /** The intent that a connection needs to get it; 0 for none. */
  intent: number;
  data: (contentIntent: boolean) => object;
}

const WAIT_MS = 15_000;

/** Everything that Discord knows, and the ways to watch it change. */
export class State {
  private lastId = 0n;
  private readonly listeners = new Set<() => void>();

  readonly users = new Map<string, User>();
  readonly guilds = new Map<string, Guild>();
  /** Threads and DMs too. */
  readonly channels = new Map<string, Channel>();
  readonly attachments = new Map<string, Attachment>();
  /** What the bot registered. */
  commands: Command[] = [];
  /** What the bot did that is a mistake whatever the state of the server, or unsafe. Tests expect it empty. */
  readonly violations: string[] = [];

  readonly bot: User;
  /** The application's id too. */
  readonly botId: string;
  readonly token: string;
  /** Owns the application, and every server that is given no other owner. */
  readonly owner: User;
  /** When not empty, the application belongs to a team of the owner and these people. */
  readonly team: User[] = [];
  /** Those of the team who are not its admins. */
  readonly teamRoles = new Map<User, 'developer' | 'read_only'>();
  /** Whether the Message Content intent is switched on in the developer portal. */
  messageContent = true;
  origin = '';
  /** The gateway puts itself here. */
  dispatch: (event: GatewayEvent) => void = () => {};

  constructor(readonly clock: Clock) {
    this.bot = this.addUser('Heddle', { bot: true });
    this.botId = this.bot.id;
    this.owner = this.addUser('owner');
    this.token = `${btoa(this.botId).replaceAll('=', '')}.standi.${randomBytes(28).toString('base64url')}`;
  }

  /** A snowflake for the clock's time, always above the one before. */
  nextId(): string {
    const id = BigInt(Math.floor(this.clock.now()) - EPOCH_MS) << 22n;
    this.lastId = id > this.lastId ? id : this.lastId + 1n;
    return String(this.lastId);
  }

  addUser(name: string, { bot = false, id = this.nextId() }: { bot?: boolean; id?: string } = {}): User {
    const user = { id, name, bot, acceptsDms: true };
    this.users.set(id, user);
    return user;
  }

  /** Calls `listener` after every change and every request. Returns a function that stops it. */
  onChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  changed(): void {
    for (const listener of this.listeners) listener();
  }

  /** Resolves with the first truthy value of `find`, which is tried now and after every change. */
  waitFor<T>(find: () => T | false | undefined | null, timeoutMs = WAIT_MS): Promise<T> {
    // Made here so that its stack names the line that waited.
    const timeout = new Error(`Waited ${timeoutMs} ms in vain for: ${String(find)}`);
    const stops: (() => void)[] = [];
    return new Promise<T>((resolve, reject) => {
      const check = (): void => {
        try {
          const found = find();
          if (found) resolve(found);
        } catch (error) {
          reject(error);
        }
      };
      // Real time, so that moving a fake clock ahead does not end the wait.
      const timer = setTimeout(() => {
        timeout.message += this.violations.map((violation) => `\nViolation: ${violation}`).join('');
        reject(timeout);
      }, timeoutMs).unref();
      stops.push(this.onChange(check), () => clearTimeout(timer));
      check();
    }).finally(() => stops.forEach((stop) => stop()));
  }
}
