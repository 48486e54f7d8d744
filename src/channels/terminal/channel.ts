import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { sleep } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { rulesFor } from '../../core/bindings/routing.js';
import type { Channel, ChannelParts } from '../../core/intake/channel.js';
import type { Caller } from '../../core/policy/access.js';
import { topLevelKey } from '../../core/sessions/create.js';
import type { Outgoing } from '../../infra/store/posts.js';
import type { Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';
import { TERMINAL, TerminalAdapter } from './adapter.js';
import { Questions } from './questions.js';
import type { Screen } from './screen.js';
import { readable } from './text.js';

const POLL_MS = 50;

/** The terminal as a channel: one conversation, with one person in it, who is an operator. */
export class TerminalChannel implements Channel {
  readonly adapter: TerminalAdapter;
  readonly questions: Questions;
  private readonly caller: Caller;

  constructor(
    private readonly parts: ChannelParts,
    private readonly screen: Screen,
    quiet: boolean,
  ) {
    const { env, stateDir } = parts.config;
    this.questions = new Questions(screen);
    this.adapter = new TerminalAdapter({ screen, questions: this.questions, folder: join(stateDir, 'files'), quiet });
    this.caller = {
      person: { id: 'terminal', name: env.USER ?? 'operator', roles: [], owner: true, absent: !screen.isAttended },
      place: TERMINAL,
      rightsIn: async () => ({ view: true, manage: true, manageServer: true }),
    };
  }

  async start(): Promise<void> {
    if (!(await this.isBusy())) return;
    this.screen.note('An earlier session was cut off. Its work is stopped, and what it had left to say follows.');
    await this.command('/stop');
  }

  readonly isHealthy = (): boolean => true;
  readonly stopListening = async (): Promise<void> => {};
  readonly close = async (): Promise<void> => {};

  /** Hands in a line: the answer to the question on the screen, a command, or a message. */
  async say(text: string): Promise<void> {
    const picked = this.questions.pick(text);
    if (picked) return this.command(picked).then(() => {});
    const reply = await this.command(text);
    if (reply) return this.adapter.showReply(reply);
    const asked = this.questions.current;
    await this.parts.intake.receive({
      id: randomUUID(),
      place: TERMINAL,
      text,
      addressed: true,
      aside: false,
      replyTo: asked ? { id: asked } : undefined,
      attachments: [],
      caller: async () => this.caller,
    });
  }

  /** Runs a command and returns its answer, unshown. Nothing if the text is no command. */
  async command(text: string): Promise<Outgoing | undefined> {
    const { commands } = this.parts;
    const invocation = commands.typed(text);
    if (!invocation) return undefined;
    const isSecret = invocation.command.answer === 'secret';
    const answer = await commands.run(invocation, this.caller, isSecret);
    // Of the answers that were asked for in public, only a refusal is private.
    if (answer.isPrivate && !isSecret) throw new Refusal(readable(answer.text));
    return answer;
  }

  session(db: StoreReader): Promise<Session | undefined> {
    const { config } = this.parts;
    return db.sessions.get(topLevelKey(rulesFor(config, TERMINAL).agentId, TERMINAL));
  }

  /** A run's end, its parent's next turn and their posts share commits, so one transaction never sees a gap. */
  isBusy(): Promise<boolean> {
    const { store } = this.parts;
    return store.transaction('shared', async (tx) => {
      const posts = (await tx.outbox.pending()).filter(({ provisional }) => !provisional);
      return posts.length > 0 || (await tx.runs.live()).length > 0 || Boolean((await this.session(tx))?.turn);
    });
  }

  /** Resolves when all work has ended and all has been said. */
  async settled(): Promise<void> {
    while (await this.isBusy()) await sleep(this.parts.clock, POLL_MS);
  }
}
