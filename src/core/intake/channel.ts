import type { Logger } from 'pino';
import type { Clock } from '../../base/clock.js';
import type { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import type { ConversationId } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Commands } from '../commands/commands.js';
import type { ChannelAdapter } from '../delivery/adapter.js';
import type { MessageSource } from '../reading/source.js';
import type { Intake } from './intake.js';

/** What the core gives a channel. */
export interface ChannelParts {
  intake: Intake;
  commands: Commands;
  /** A conversation has been deleted or locked. */
  placeGone(id: ConversationId, reason: string): Promise<void>;
  /** The channel is lost for good, and the bot must stop. */
  fail(reason: Refusal): void;
  store: Store;
  config: Config;
  clock: Clock;
  log: Logger;
}

/** Somewhere that people talk to the bot: Discord, or the terminal. */
export interface Channel {
  readonly adapter: ChannelAdapter;
  /** The terminal has none. */
  readonly history?: MessageSource;
  /** Resolves when messages can go in and out. Rejects with a `Refusal` that says what to mend. */
  start(): Promise<void>;
  isHealthy(): boolean;
  /** Takes nothing more in. What goes out still can, until `close`. */
  stopListening(): Promise<void>;
  close(): Promise<void>;
}
