// Tells a slip of the finger from a message that merely starts with a slash.
import { distance } from 'fastest-levenshtein';
import { literal } from '../../base/text/markdown.js';
import type { Command } from './command.js';
import { usageOf } from './typed.js';

/** A message that starts with one of these is about files. */
const ROOT_FOLDER = /^(?:app|bin|boot|data|dev|etc|home|lib|media|mnt|opt|proc|root|run|sbin|src|srv|sys|tmp|usr|var)$/;
const START = /^\/([a-z][a-z-]{0,30})(?!\S)\s*(\S{0,30})/i;
const SHORT_WORD = 4;

const lettersOf = (word: string): string => word.split('').sort().join('');

/** How many slips lie between two words, or `Infinity` if that is too many for one to mean the other. */
function slips(typed: string, word: string): number {
  const edits = distance(typed, word);
  // Two letters that change places are one slip.
  const count = edits === 2 && lettersOf(typed) === lettersOf(word) ? 1 : edits;
  if (count <= (Math.min(typed.length, word.length) <= SHORT_WORD ? 1 : 2)) return count;
  return typed.length >= 3 && word.startsWith(typed) ? 3 : Infinity;
}

/** The commands whose name has the word nearest to this one, at this position. */
function closest(commands: Command[], position: 0 | 1, typed: string): Command[] {
  const counts = commands.map(({ name }) => {
    const word = name.split(' ')[position];
    return word && typed ? slips(typed, word) : Infinity;
  });
  const fewest = Math.min(...counts);
  return fewest === Infinity ? [] : commands.filter((_, i) => counts[i] === fewest);
}

/** What to tell somebody whose message names no command, if it was meant as one. */
export function correctionFor(commands: Command[], message: string): { meant: Command[]; text: string } | undefined {
  const [, first = '', second = ''] = START.exec(message.slice(0, 100).toLowerCase()) ?? [];
  if (!first || ROOT_FOLDER.test(first)) return undefined;
  const shown = commands.filter(({ hidden }) => !hidden);
  const asSubcommand = shown.filter(({ name }) => name.endsWith(` ${first}`));
  const family = asSubcommand.length > 0 ? asSubcommand : closest(shown, 0, first);
  const narrowed = closest(family, 1, second);
  const meant = narrowed.length > 0 ? narrowed : family;
  if (meant.length === 0 && second) return undefined;

  const usages = meant.map(usageOf);
  const offer = usages.length > 1 ? `Use one of these:\n${usages.join('\n')}` : `Did you mean ${usages[0]}?`;
  if (family.some(({ name }) => name.startsWith(`${first} `))) return { meant, text: offer };
  const hint = '-# `/help` lists my commands. To say this to me as a message, leave out the slash.';
  return { meant, text: `I have no command /${literal(first)}.${meant.length > 0 ? ` ${offer}` : ''}\n${hint}` };
}
