// Reads a command as people type it, and as buttons carry it.
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Command, Option } from './command.js';

/** Each option's text, by name. `page` picks a page of a long answer. */
export type OptionTexts = Record<string, string>;

interface Word {
  text: string;
  start: number;
  end: number;
}

/** A quotation, a flag with one, or anything up to a space that is not in code. Phones turn quotes curly. */
const WORD = /["“]([^"“”]*)["”](?!\S)|[-—–]{1,2}\w+=["“][^"“”]*["”](?!\S)|(?:```[^`]*```|`[^`]+`|\S)+/g;
/** Phones turn two hyphens into a dash. */
const FLAG = /^(?:--|[—–])([a-z-]+)(?:=["“]?(.*?)["”]?)?$/is;
const PAIR = /^([a-z-]+)[:=](.*)$/is;

const takesText = (options: Command['options']): boolean => Object.values(options).some(({ type }) => type === 'text');

export function usageOf({ name, options }: Command): string {
  // Beside free text, an option that is not required must be named.
  const words = Object.entries(options).map(([key, { required, choices }]) =>
    required ? key : `[${takesText(options) ? `--${key}` : (choices?.join('|') ?? key)}]`,
  );
  return `\`${[`/${name}`, ...words].join(' ')}\``;
}

/** The command that a message starts with, and the rest. Nothing if it starts with none, as `/etc/hosts` does. */
export function splitCommand(commands: Command[], message: string): { command: Command; rest: string } | undefined {
  const [whole = '', first = '', gap = '', second = ''] = /^\/([\w-]+)(?!\S)(\s*)(\S*)/.exec(message) ?? [];
  const named = (wanted: string): Command | undefined => commands.find(({ name }) => name === wanted.toLowerCase());
  const single = named(first);
  if (single) return { command: single, rest: message.slice(1 + first.length + gap.length) };
  const command = named(`${first} ${second}`);
  return command && { command, rest: message.slice(whole.length) };
}

function accepts(option: Option, text: string): boolean {
  try {
    option.parse(text);
    return true;
  } catch {
    return false;
  }
}

const optionNamed = ({ options }: Command, name = ''): Option | undefined =>
  Object.hasOwn(options, name.toLowerCase()) ? options[name.toLowerCase()] : undefined;

const isOnlyName = ({ options }: Command, name: string): boolean =>
  Object.entries(options).every(([other, { type }]) => other === name || type !== 'name');

/** The name that a word gives, with the value if that is in the same word: `--name`, `name:value` or a bare `name`. */
function namingIn(command: Command, word: string, next: string | undefined): (string | undefined)[] {
  const flag = FLAG.exec(word);
  if (flag) return flag.slice(1);
  const [, name, value = ''] = PAIR.exec(word) ?? [];
  if (takesText(command.options)) {
    // Beside free text, only what can hardly be part of a sentence: `thinking:high`.
    const option = optionNamed(command, name);
    return option && option.type !== 'text' && option.type !== 'name' && accepts(option, value) ? [name, value] : [];
  }
  if (name) return [name, value];
  // A required name may itself start with that word, as the label "target practice" does.
  const option = optionNamed(command, word);
  const isNamed = option && !(option.required && option.type === 'name') && next !== undefined && accepts(option, next);
  return isNamed ? [word] : [];
}

/** Reads `task:look into it label:my run`, as Discord shows a slash command. Nothing if it is in another form. */
function asShownByDiscord(command: Command, source: string, words: Word[]): OptionTexts | undefined {
  const given: OptionTexts = {};
  let open: { name: string; from: number } | undefined;
  for (const { text, start, end } of words) {
    const name = PAIR.exec(text)?.[1]?.toLowerCase() ?? '';
    const isNew = source[start + name.length] === ':' && optionNamed(command, name) && given[name] === undefined;
    if (isNew) open = { name, from: start + name.length + 1 };
    if (!open || optionNamed(command, FLAG.exec(text)?.[1])) return undefined;
    given[open.name] = source.slice(open.from, end).trim();
  }
  const options = Object.entries(command.options);
  const hasText = options.some(([name, { type }]) => type === 'text' && name in given);
  const isComplete = options.every(([name, { required }]) => !required || name in given);
  return hasText || (takesText(command.options) && isComplete) ? given : undefined;
}

/** Takes out the options that are given by name. */
function takeFlags(command: Command, words: Word[], given: OptionTexts): Word[] {
  const hasText = takesText(command.options);
  const left: Word[] = [];
  for (let i = 0; i < words.length; i++) {
    const word = words[i] as Word;
    const next = words[i + 1]?.text;
    const quoted = word.end - word.start > word.text.length;
    const [spelt = '', inline] = quoted ? [] : namingIn(command, word.text, next);
    const name = spelt.toLowerCase();
    const option = optionNamed(command, name);
    // Once free text has begun, `--target` or `--message` is part of it.
    if (option ? option.required && hasText && left.length > 0 : name !== 'page' || hasText) {
      left.push(word);
      continue;
    }
    if (option?.type === 'name' && !hasText && !isOnlyName(command, name) && (inline || next !== undefined)) {
      // Where several names could be meant, the one that is named takes all that follows.
      given[name] = [inline, ...words.slice(i + 1).map(({ text }) => text)].join(' ').trim();
      break;
    }
    if (inline) given[name] = inline;
    else if (option?.type === 'boolean' && !accepts(option, next ?? '')) given[name] = 'true';
    else if (next === undefined) throw new Refusal(`\`--${name}\` needs a value after it.`);
    // A name without quotes may go on for several words, so it is left to be read with them.
    else if (option?.type === 'name' && isOnlyName(command, name) && !FLAG.test(word.text)) continue;
    else given[name] = (words[++i] as Word).text;
  }
  return left;
}

/** Words as they were typed, with their own spacing and line breaks, less whatever flags stood between them. */
function textOf(source: string, words: Word[]): string {
  return words
    .map(({ start, end }, i) => (i === 0 ? '' : spaceBefore(source, start)) + source.slice(start, end))
    .join('');
}

function spaceBefore(source: string, index: number): string {
  let start = index;
  while (start > 0 && /\s/.test(source[start - 1] ?? '')) start--;
  return source.slice(start, index);
}

/** `agents` are the names that can lead a task, as in `/subagents spawn main look into X`. */
export function parseOptions(command: Command, source: string, agents: readonly string[]): OptionTexts {
  const given: OptionTexts = {};
  const all = [...source.matchAll(WORD)].map((match) => ({
    text: match[1] ?? match[0],
    start: match.index,
    end: match.index + match[0].length,
  }));
  const shown = asShownByDiscord(command, source, all);
  if (shown) return shown;
  const words = takeFlags(command, all, given);
  const open = (): [string, Option][] => Object.entries(command.options).filter(([name]) => given[name] === undefined);

  const [textName] = open().find(([, { type }]) => type === 'text') ?? [];
  if (textName) {
    for (const [name, option] of open())
      if (option.required && name !== textName && words[0]) given[name] = (words.shift() as Word).text;
    const leads =
      'agent' in command.options &&
      !given.agent &&
      words.length > 1 &&
      agents.includes(words[0]?.text.toLowerCase() ?? '');
    if (leads) given.agent = (words.shift() as Word).text;
    if (words.length > 0) given[textName] = textOf(source, words);
    return given;
  }

  // Words that fit an option by their form are taken from both ends. What is left between them is the name.
  const [nameOption, { required = false } = {}] = open().find(([, { type }]) => type === 'name') ?? [];
  const take = (word: Word | undefined, candidates: [string, Option][]): boolean => {
    const text = word?.text ?? '';
    const fits = ([name, option]: [string, Option]): boolean =>
      option.type === 'boolean'
        ? [name, 'yes', 'true'].includes(text.toLowerCase())
        : option.type !== 'name' && accepts(option, text);
    const [name, option] = candidates.find(fits) ?? [];
    if (name) given[name] = option?.type === 'boolean' ? 'true' : text;
    return Boolean(name);
  };
  while (!required && take(words[0], open())) words.shift();
  while (words.length > (required ? 1 : 0) && take(words.at(-1), open())) words.pop();
  if (words.length > 0 && !nameOption)
    throw new Refusal(`I can't use "${literal(oneLine(words[0]?.text ?? '', 60))}". Write it as ${usageOf(command)}.`);
  if (nameOption && words.length > 0) given[nameOption] = words.map(({ text }) => text).join(' ');
  return given;
}
