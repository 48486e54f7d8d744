import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Outgoing } from '../../infra/store/posts.js';
import type { CommandContext } from './command-context.js';

export interface Choice {
  name: string;
  value: string;
}

export interface Option<Value = unknown> {
  description: string;
  /** A `name` may be several words. `text` is the rest of a typed command. */
  type: 'name' | 'text' | 'choice' | 'integer' | 'boolean' | 'user' | 'role';
  required?: boolean;
  choices?: readonly string[];
  /** Throws a `Refusal` that says what would work. */
  parse(text: string): Value;
  /** `given` has the text of the options that are filled in so far. */
  complete?(typed: string, context: CommandContext, given: Record<string, string>): Promise<Choice[]> | Choice[];
}

/** The most rows that a list reads of all that a server has stored. */
export const SERVER_ROWS = 250;

/** `lines` are paged when they outgrow a message. */
export type Reply = string | (Outgoing & { lines?: string[] });

type Values<Options> = {
  [Name in keyof Options]: Options[Name] extends Option<infer Value>
    ? Options[Name] extends { required: true }
      ? Value
      : Value | undefined
    : never;
};

/** A manager has Manage Server. */
export type Rank = 'moderator' | 'manager' | 'operator';

/** Defined once, for slash, typed and button use. */
export interface Command<Options = Record<string, Option>> {
  /** One word, or a group and a subcommand. */
  name: string;
  description: string;
  options: Options;
  /** What might follow its name when it is typed, for `/help`. */
  example?: string;
  /** Who sees the answer. `private` falls back to public when typed, and `secret` then refuses. */
  answer: 'public' | 'private' | 'secret';
  /** Makes a `public` answer `private` for some options, by their text. */
  isPrivateWith?(given: Record<string, string>): boolean;
  /** Moderators may use it without being members. */
  forModerators?: boolean;
  /** So may those with Manage Server. */
  forManagers?: boolean;
  /** The least that it takes. Without it, any member may use it. */
  rank?: Rank;
  /** It is about a server, and so of no use in a direct conversation. */
  needsServer?: boolean;
  /** False keeps it out of `/help`, for somebody to whom it could only say no. */
  isOffered?(context: CommandContext): boolean;
  /** The title of the form that a button opens for its missing option, in place of its description. */
  formTitle?(given: Record<string, string>, context: CommandContext): Promise<string>;
  /** For buttons: it is no slash command. */
  hidden?: boolean;
  run(values: Values<Options>, context: CommandContext): Promise<Reply>;
}

/** Infers the values' types from the options. */
export function defineCommand<Options extends Record<string, Option>>(command: Command<Options>): Command {
  return command as Command;
}

export const slashOnly = (command: string): Refusal =>
  new Refusal(`Only you should see that answer, so pick \`/${command}\` from the slash menu.`);

function refuse(text: string, wanted: string): never {
  throw new Refusal(`I can't use "${literal(oneLine(text, 60))}". Give ${wanted}.`);
}

export const required = <Given extends Option>(option: Given): Given & { required: true } => ({
  ...option,
  required: true,
});

export const text = (description: string): Option<string> => ({ description, type: 'text', parse: (given) => given });

export function name(description: string, complete?: Option['complete']): Option<string> {
  return { description, type: 'name', parse: (given) => given.trim(), complete };
}

export function choice<const Word extends string>(description: string, choices: readonly Word[]): Option<Word> {
  const parse = (given: string): Word =>
    choices.find((word) => word === given.trim().toLowerCase()) ?? refuse(given, `one of: ${choices.join(', ')}`);
  return { description, type: 'choice', choices, parse };
}

export function integer(description: string): Option<number> {
  const parse = (given: string): number =>
    /^[1-9]\d{0,8}$/.test(given) ? Number(given) : refuse(given, 'a whole number from 1 up');
  return { description, type: 'integer', parse };
}

export function boolean(description: string): Option<boolean> {
  const parse = (given: string): boolean =>
    /^(true|yes|y|on)$/i.test(given) || (/^(false|no|n|off)$/i.test(given) ? false : refuse(given, 'yes or no'));
  return { description, type: 'boolean', parse };
}

/** A mention or an id. */
export function someone(type: 'user' | 'role', description: string): Option<string> {
  const pattern = type === 'user' ? /^(?:<@!?)?(\d{17,20})>?$/ : /^(?:<@&)?(\d{17,20})>?$/;
  return { description, type, parse: (given) => pattern.exec(given)?.[1] ?? refuse(given, `a mention of a ${type}`) };
}

/** Completes from a fixed list. */
export function among(values: string[], typed: string): Choice[] {
  return values
    .filter((value) => value.toLowerCase().includes(typed.toLowerCase()))
    .map((value) => ({ name: value, value }));
}
