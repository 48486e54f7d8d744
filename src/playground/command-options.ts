// The page has each option of a command as text. Discord's client would have turned it into a value, or refused it.
import { Refusal } from '../base/errors.js';
import { oneLine } from '../base/text/shorten.js';
import type { CommandOption, OptionValue } from '../stand-ins/discord/commands.js';
import type { CommandView } from './page/view.js';
import type { Scene } from './scene.js';

/** Discord's numbers for the types of option and of command. */
const OPTION = { group: 2, integer: 4, boolean: 5, user: 6, channel: 7, role: 8, mentionable: 9, number: 10 } as const;
export const COMMAND = { slash: 1, messageMenu: 3 } as const;
const MAX_TEXT_CHARS = 6000;
const BOOLEAN_WORDS: Record<string, string> = { yes: 'true', on: 'true', no: 'false', off: 'false' };

/** The bot's own reading of a typed command: each option's text, by name. Throws a `Refusal` if it makes no sense. */
export type CommandParser = (line: string) => Record<string, string>;

export class OptionRefusal extends Refusal {
  constructor(
    readonly option: string,
    message: string,
  ) {
    super(message);
  }
}

type Runnable = { words: string; description: string; options: CommandOption[] };

/** A command that has subcommands is replaced by them. */
function runnable(commands: Pick<CommandOption, 'name' | 'description' | 'options'>[], prefix = ''): Runnable[] {
  return commands.flatMap(({ name, description, options = [] }) =>
    options.some(({ type }) => type <= OPTION.group)
      ? runnable(options, `${prefix}${name} `)
      : { words: prefix + name, description, options },
  );
}

const slashCommands = ({ discord }: Scene): Runnable[] =>
  runnable(discord.commands.filter(({ type }) => type === COMMAND.slash));

/** All that an option can be, or nothing if it is typed freely. */
function choicesOf({ people, guild }: Scene, option: CommandOption): { name: string; value: OptionValue }[] {
  const byName = (things: Exclude<OptionValue, string | number | boolean>[]): { name: string; value: OptionValue }[] =>
    things.map((value) => ({ name: value.name, value }));
  switch (option.type) {
    case OPTION.boolean:
      return [true, false].map((value) => ({ name: String(value), value }));
    case OPTION.user:
      return byName(Object.values(people));
    case OPTION.channel:
      return byName([...guild.channels]);
    case OPTION.role:
      return byName(guild.roles);
    case OPTION.mentionable:
      return byName([...Object.values(people), ...guild.roles]);
    default:
      return option.choices ?? [];
  }
}

export function commandViews(scene: Scene): CommandView[] {
  return slashCommands(scene).map((command) => ({
    ...command,
    options: command.options.map((option) => ({
      name: option.name,
      description: option.description,
      required: option.required ?? false,
      autocomplete: option.autocomplete ?? false,
      choices: choicesOf(scene, option).map(({ name }) => ({ name, value: name })),
    })),
  }));
}

const bare = (name: string): string => name.replace(/^[@#]/, '').toLowerCase();

function valueOf(scene: Scene, option: CommandOption, text: string): OptionValue {
  const { name, type, max_length: most = MAX_TEXT_CHARS } = option;
  const choices = choicesOf(scene, option);
  const offered = `Pick one of: ${choices.map((choice) => choice.name).join(', ')}.`;
  const refuse = (fault: string, fix: string): never => {
    throw new OptionRefusal(name, `The ${name} ${fault}. ${fix}`);
  };
  if (!text) refuse('is missing', choices.length > 0 ? offered : `Fill it in: ${option.description}.`);
  const wrong = `can't be "${oneLine(text, 30)}"`;
  if (choices.length > 0) {
    const wanted = (type === OPTION.boolean && BOOLEAN_WORDS[bare(text)]) || bare(text);
    return choices.find((choice) => bare(choice.name) === wanted)?.value ?? refuse(wrong, offered);
  }
  if (type === OPTION.integer) return /^-?\d{1,15}$/.test(text) ? Number(text) : refuse(wrong, 'Give a whole number.');
  if (type === OPTION.number) return Number.isFinite(Number(text)) ? Number(text) : refuse(wrong, 'Give a number.');
  if (text.length <= most) return text;
  return refuse(`has ${text.length} characters`, `Shorten it to ${most}, or attach it to a message as a file.`);
}

/** Throws an `OptionRefusal` that says what would work. */
export function optionValues(scene: Scene, words: string, texts: Record<string, string>): Record<string, OptionValue> {
  const options = slashCommands(scene).find((command) => command.words === words)?.options ?? [];
  const given = options.filter(({ name, required }) => required || texts[name]);
  return Object.fromEntries(given.map((option) => [option.name, valueOf(scene, option, texts[option.name] ?? '')]));
}

/** The bot knows people and roles as mentions, and the page knows them by name: so names are mentions while it parses. */
export function parseLine({ people, guild }: Scene, parse: CommandParser, line: string): Record<string, string> {
  const names: string[] = [];
  const withMentions = line.replace(/(?<![^\s:="“])@?\w+(?![^\s"”])/g, (word) => {
    const isNamed = ({ name }: { name: string }): boolean => bare(name) === bare(word);
    const isMention = word.startsWith('@');
    if (!isMention && !Object.values(people).some(isNamed)) return word;
    const id = String(names.push(word) - 1).padStart(18, '0');
    return isMention && guild.roles.some(isNamed) ? `<@&${id}>` : `<@${id}>`;
  });
  const withNames = (text: string): string =>
    text.replace(/\\?<@&?(\d{18})\\?>/g, (mention, id: string) => names[Number(id)] ?? mention);
  try {
    return Object.fromEntries(Object.entries(parse(withMentions)).map(([name, text]) => [name, withNames(text)]));
  } catch (error) {
    // The bot writes Markdown, and the page shows a problem as plain text.
    throw error instanceof Refusal ? new Refusal(withNames(error.message).replace(/\\(\W)|`/g, '$1')) : error;
  }
}
