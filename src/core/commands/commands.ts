import { Refusal } from '../../base/errors.js';
import { redact } from '../../base/text/clean.js';
import { shorten } from '../../base/text/shorten.js';
import type { Button, Outgoing } from '../../infra/store/posts.js';
import { DeliveryFault } from '../delivery/adapter.js';
import type { Caller } from '../policy/access.js';
import { type Choice, type Command, type Option, type Reply, slashOnly } from './command.js';
import { CommandContext, type CommandServices } from './command-context.js';
import { gateFor, ShutOut } from './gate.js';
import { correctionFor } from './mistyped.js';
import { type OptionTexts, parseOptions, splitCommand, usageOf } from './typed.js';

/** A command with its options' text. `given` throws a `Refusal` for words that make no sense. */
export interface Invocation {
  command: Command;
  given: () => OptionTexts;
}

export interface CommandAnswer extends Outgoing {
  isPrivate: boolean;
  /** The caller may not use the bot here at all. */
  shutOut?: boolean;
}

const PAGE_CHARS = 1800;
const MAX_CHOICES = 25;

/** Stands in for a command that was mistyped, and only says so. */
function correcting(name: string, text: string): Command {
  const run = async (): Promise<Reply> => text;
  return { name, description: '', options: {}, answer: 'private', forModerators: true, forManagers: true, run };
}

function paged({ lines, ...message }: Exclude<Reply, string>, command: Command, given: OptionTexts): Outgoing {
  if (!lines) return message;
  const pages: string[] = [];
  for (const line of lines.map((whole) => shorten(whole, PAGE_CHARS - message.text.length))) {
    const last = pages.at(-1);
    if (last !== undefined && last.length + line.length < PAGE_CHARS) pages[pages.length - 1] = `${last}\n${line}`;
    else pages.push(`${message.text}\n${line}`.trim());
  }
  if (pages.length <= 1) return { ...message, text: pages[0] ?? message.text };
  const page = Math.min(Math.max(Number.parseInt(given.page ?? '') || 1, 1), pages.length);
  const turn = (label: string, to: number): Button[] => {
    const flags = Object.entries({ ...given, page: to }).map(([name, value]) => `--${name} ${value}`);
    return to >= 1 && to <= pages.length ? [{ label, command: `/${command.name} ${flags.join(' ')}` }] : [];
  };
  const buttons = [...turn('Previous', page - 1), ...turn('Next', page + 1), ...(message.buttons ?? [])];
  const footer = [`Page ${page} of ${pages.length}`, message.footer].filter(Boolean).join(' · ');
  return { ...message, text: pages[page - 1] as string, footer, buttons };
}

/** Runs commands, however they arrive, behind the one access check. */
export class Commands {
  constructor(
    readonly all: Command[],
    private readonly core: CommandServices,
  ) {}

  /** The command that a text names exactly, as a button's does. */
  named(text: string): Invocation | undefined {
    const { command, rest = '' } = splitCommand(this.all, text) ?? {};
    return command && { command, given: () => parseOptions(command, rest, [...this.core.config.agentsById.keys()]) };
  }

  /** The same for what a person has written, where a mistyped command gets a suggestion. Nothing for a message. */
  typed(text: string): Invocation | undefined {
    const invocation = this.named(text);
    const correction = invocation ? undefined : correctionFor(this.all, text);
    if (!correction) return invocation;
    return { command: correcting(correction.meant[0]?.name ?? 'help', correction.text), given: () => ({}) };
  }

  /** The required option that an invocation lacks, which a form can ask for. */
  missing({ command, given }: Invocation): [string, Option] | undefined {
    try {
      const texts = given();
      return Object.entries(command.options).find(([name, { required }]) => required && !texts[name]?.trim());
    } catch {
      // Running it meets the same refusal, and reports it.
      return undefined;
    }
  }

  /** Never rejects: a refusal or a fault is an answer too. */
  async run(invocation: Invocation, caller: Caller, canBePrivate: boolean): Promise<CommandAnswer> {
    const { command } = invocation;
    const { config, models, log } = this.core;
    try {
      await this.requireStanding(command, caller);
      if (command.answer === 'secret' && !canBePrivate) throw slashOnly(command.name);
      const given = invocation.given();
      const isPrivate = canBePrivate && (command.answer !== 'public' || Boolean(command.isPrivateWith?.(given)));
      const context = await CommandContext.of(this.core, caller, isPrivate);
      const [lacking] = this.missing(invocation) ?? [];
      if (lacking) throw new Refusal(`The ${lacking} is missing. Write it as ${usageOf(command)}.`);
      if (Object.values(given).some(({ length }) => length > config.limits.messageChars)) {
        throw new Refusal(`That is over ${config.limits.messageChars} characters (limits.messageChars). Send less.`);
      }
      const values = Object.entries(command.options).map(([name, option]) => {
        const text = given[name];
        return [name, text === undefined ? undefined : option.parse(text)];
      });
      const reply = await command.run(Object.fromEntries(values), context);
      const message = typeof reply === 'string' ? { text: reply } : paged(reply, command, given);
      return { ...message, text: redact(message.text, models.secrets()), isPrivate };
    } catch (error) {
      if (error instanceof Refusal) {
        return { text: redact(error.message, models.secrets()), isPrivate: true, shutOut: error instanceof ShutOut };
      }
      if (error instanceof DeliveryFault && error.kind === 'passing') {
        log.warn({ reason: error.message, command: command.name }, 'a command got no answer from Discord');
        return { text: '⚠️ Discord did not answer me. Try again.', isPrivate: true };
      }
      log.error({ err: error, command: command.name }, 'a command failed');
      return { text: '⚠️ That failed on my side. Try again; the reason is in the log.', isPrivate: true };
    }
  }

  async complete(
    command: Command,
    option: string,
    typed: string,
    caller: Caller,
    given: OptionTexts = {},
  ): Promise<Choice[]> {
    try {
      const context = await this.admit(command, caller, true);
      return ((await command.options[option]?.complete?.(typed.trim(), context, given)) ?? []).slice(0, MAX_CHOICES);
    } catch (error) {
      if (error instanceof Refusal) return [];
      throw error;
    }
  }

  /** The title of the form that asks for an invocation's missing option. Refuses somebody who could not send it. */
  async formTitle({ command, given }: Invocation, caller: Caller): Promise<string> {
    const context = await this.admit(command, caller, true);
    return command.formTitle?.(given(), context) ?? command.description;
  }

  /** Refuses somebody who may not use this command here. */
  private async admit(command: Command, caller: Caller, isPrivate: boolean): Promise<CommandContext> {
    await this.requireStanding(command, caller);
    return CommandContext.of(this.core, caller, isPrivate);
  }

  private async requireStanding(command: Command, caller: Caller): Promise<void> {
    const objectionTo = await gateFor(this.core, caller);
    const refusal = await objectionTo(command);
    if (refusal) throw refusal;
  }
}
