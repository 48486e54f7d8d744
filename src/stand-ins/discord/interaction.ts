import { randomBytes } from 'node:crypto';
import type { Choice } from './commands.js';
import type { Modal } from './message-schemas.js';
import { type Channel, FLAGS, type Message, type User } from './model.js';
import type { World } from './world.js';

export const INTERACTION_TYPES = { command: 2, click: 3, autocomplete: 4, submit: 5 } as const;

/** What the bot has answered so far. */
export interface InteractionAnswer {
  /** Discord's number for the first response: 4 message, 5 and 6 deferred, 7 update, 8 choices, 9 modal. */
  type: number;
  /** The message that the first response made, or the clicked one when it is updated in place. */
  original?: Message;
  /** The first message that was filled in, updated or sent as a follow-up. */
  settled?: Message;
  modal?: Modal;
  choices?: Choice[];
}

/** One thing that a person did, and the bot's answer. Each wait fails once the answer can no longer be of its kind. */
export class Interaction {
  readonly id: string;
  readonly token = randomBytes(24).toString('hex');
  answer?: InteractionAnswer;
  /** Every message made in answer, follow-ups and ephemeral ones too. */
  readonly messages: Message[] = [];
  /** Set when three seconds have passed without an answer. */
  expired = false;

  constructor(
    private readonly world: World,
    readonly kind: keyof typeof INTERACTION_TYPES,
    readonly user: User,
    readonly channel: Channel,
    /** The command's words, or the custom id. */
    readonly name: string,
    /** The message whose button began this. */
    readonly source?: Message,
  ) {
    this.id = world.nextId();
  }

  get deferred(): boolean {
    return this.answer?.type === 5 || this.answer?.type === 6;
  }

  /** The first response, of whatever kind. */
  acknowledged(): Promise<InteractionAnswer> {
    return this.world.waitFor(() => {
      if (this.expired) throw new Error(`The application did not respond to "${this.name}".`);
      return this.answer;
    });
  }

  /** The answer once it has content: sent at once, deferred and then edited, updated in place, or followed up. */
  async reply(): Promise<Message> {
    const answer = await this.acknowledged();
    if (answer.modal ?? answer.choices) this.unexpected('a message');
    return this.world.waitFor(() => answer.settled);
  }

  async modal(): Promise<Modal> {
    return (await this.acknowledged()).modal ?? this.unexpected('a modal');
  }

  async choices(): Promise<Choice[]> {
    return (await this.acknowledged()).choices ?? this.unexpected('choices');
  }

  private unexpected(wanted: string): never {
    const { type, original } = this.answer ?? {};
    const shown = original && !(original.flags & FLAGS.loading) ? `: ${original.content}` : '';
    throw new Error(`"${this.name}" was not answered with ${wanted}, but with response type ${type}${shown}`);
  }
}
