import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { isUnique, text } from './message-schemas.js';
import type { Channel, Role, User } from './model.js';

export const choiceList = z
  .array(z.object({ name: text(100), value: z.union([z.string().max(100), z.number()]) }))
  .max(25);
export type Choice = z.infer<typeof choiceList>[number];

export interface CommandOption {
  /** 1 subcommand, 2 group, 3 string, 4 integer, 5 boolean, 6 user, 7 channel, 8 role, 9 user or role, 10 number. */
  type: number;
  name: string;
  description: string;
  required?: boolean;
  autocomplete?: boolean;
  choices?: Choice[];
  min_value?: number;
  max_value?: number;
  max_length?: number;
  options?: CommandOption[];
}

const slashName = z
  .string()
  .regex(/^[-_'\p{L}\p{N}]{1,32}$/u)
  .refine((name) => name === name.toLowerCase(), 'Must be lowercase');

const isBranch = (option: CommandOption): boolean => option.type <= 2;

function nestsWell({ type, options = [] }: CommandOption): boolean {
  if (type === 2) return options.every((inner) => inner.type === 1);
  return type === 1 ? !options.some(isBranch) : options.length === 0;
}

const optionList: z.ZodType<CommandOption[]> = z
  .array(
    z
      .object({
        type: z.int().min(1).max(11),
        name: slashName,
        description: text(100),
        required: z.boolean().optional(),
        autocomplete: z.boolean().optional(),
        choices: choiceList.optional(),
        min_value: z.number().optional(),
        max_value: z.number().optional(),
        max_length: z.int().min(1).max(6000).optional(),
        options: z.lazy(() => optionList).optional(),
      })
      .refine((o) => !(o.autocomplete && o.choices?.length), 'An option cannot have both choices and autocomplete')
      .refine((o) => !o.autocomplete || [3, 4, 10].includes(o.type), 'Only strings and numbers have autocomplete')
      .refine((o) => !(isBranch(o) && o.required), 'A subcommand cannot be required')
      .refine(nestsWell, 'The deepest nesting is command, group, subcommand'),
  )
  .max(25)
  .refine((all) => isUnique(all.map((o) => o.name)), 'Option names must be unique')
  .refine((all) => all.every(isBranch) || !all.some(isBranch), 'Subcommands cannot be mixed with other options')
  .refine((all) => all.every((o, i) => !o.required || i === 0 || all[i - 1]?.required), 'Required options go first');

function sizeOf(part: Pick<CommandOption, 'name' | 'description' | 'choices' | 'options'>): number {
  const own = [part.name, part.description, ...(part.choices ?? []).flatMap((c) => [c.name, c.value])].join('');
  return (part.options ?? []).reduce((sum, option) => sum + sizeOf(option), own.length);
}

const command = z
  .object({
    type: z.literal([1, 2, 3]).default(1),
    name: text(32),
    description: z.string().max(100).default(''),
    options: optionList.optional(),
    default_member_permissions: z.string().regex(/^\d+$/).nullable().default(null),
    contexts: z
      .array(z.literal([0, 1, 2]))
      .min(1)
      .nullable()
      .default(null),
    integration_types: z
      .array(z.literal([0, 1]))
      .min(1)
      .default([0]),
  })
  .refine((c) => c.type !== 1 || slashName.safeParse(c.name).success, 'Command name is invalid')
  .refine((c) => (c.type === 1) === (c.description !== ''), 'Slash commands have a description, and no others')
  .refine((c) => c.type === 1 || !c.options?.length, 'Context menu commands have no options')
  .refine((c) => sizeOf(c) <= 8000, 'Command exceeds maximum size (8000)');

export const commandList = z
  .array(command)
  .refine((all) => isUnique(all.map((c) => `${c.type} ${c.name}`)), 'Application command names must be unique')
  .refine(
    (all) => [100, 15, 15].every((most, i) => all.filter((c) => c.type === i + 1).length <= most),
    'Maximum number of application commands reached',
  );

export type Command = z.infer<typeof command> & { id: string; application_id: string; version: string };
export type OptionValue = string | number | boolean | User | Role | Channel;

export function named<T extends { name: string }>(list: readonly T[], name: string | undefined, what: string): T {
  const found = list.find((each) => each.name === name);
  if (found) return found;
  throw new Refusal(
    `There is no ${what} "${name ?? ''}". There are: ${list.map((each) => each.name).join(', ') || 'none'}.`,
  );
}

function fits(option: CommandOption, value: OptionValue): boolean {
  if (option.choices?.length) return option.choices.some((choice) => choice.value === value);
  if (typeof value === 'string')
    return option.type === 3 && value !== '' && value.length <= (option.max_length ?? 6000);
  if (typeof value === 'boolean') return option.type === 5;
  if (typeof value === 'object') {
    return 'history' in value ? option.type === 7 : [9, 'bot' in value ? 6 : 8].includes(option.type);
  }
  const inRange = value >= (option.min_value ?? -Infinity) && value <= (option.max_value ?? Infinity);
  return inRange && (option.type === 10 || (option.type === 4 && Number.isInteger(value)));
}

/** Builds an interaction's `options`, and refuses what Discord's own client would not let a person send. */
export function fillOptions(
  options: CommandOption[],
  [word, ...rest]: string[],
  values: Record<string, OptionValue>,
  focused?: string,
): object[] {
  if (word !== undefined || options.some(isBranch)) {
    const { name, type, options: inner = [] } = named(options.filter(isBranch), word, 'subcommand');
    return [{ name, type, options: fillOptions(inner, rest, values, focused) }];
  }
  const missing = options.find((option) => option.required && values[option.name] === undefined);
  if (missing && !focused) throw new Refusal(`The option "${missing.name}" is required.`);
  return Object.entries(values).map(([name, value]) => {
    const option = named(options, name, 'option');
    const sent = typeof value === 'object' ? value.id : value;
    if (name === focused) {
      if (!option.autocomplete) throw new Refusal(`The option "${name}" has no autocomplete.`);
      return { name, type: option.type, value: String(sent), focused: true };
    }
    if (!fits(option, value)) throw new Refusal(`The option "${name}" does not take ${JSON.stringify(sent)}.`);
    return { name, type: option.type, value: sent };
  });
}
