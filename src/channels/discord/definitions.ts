// The commands as Discord wants them registered.
import {
  ApplicationCommandType,
  ApplicationIntegrationType,
  InteractionContextType,
  ApplicationCommandOptionType as OptionType,
} from 'discord.js';
import type { Command, Option } from '../../core/commands/command.js';

/** The hidden command behind the message menu. Its description is the menu's entry. */
export const MESSAGE_COMMAND = 'stop-message';

const TYPES: Record<Option['type'], OptionType> = {
  name: OptionType.String,
  text: OptionType.String,
  choice: OptionType.String,
  integer: OptionType.Integer,
  boolean: OptionType.Boolean,
  user: OptionType.User,
  role: OptionType.Role,
};

function optionsOf({ options }: Command): object[] {
  return Object.entries(options).map(([name, option]) => ({
    name,
    type: TYPES[option.type],
    description: option.description,
    required: option.required,
    choices: option.choices?.map((value) => ({ name: value, value })),
    autocomplete: option.complete && true,
  }));
}

export function definitionsOf(commands: Command[]): object[] {
  const where = {
    contexts: [InteractionContextType.Guild, InteractionContextType.BotDM],
    integration_types: [ApplicationIntegrationType.GuildInstall],
  };
  const shown = commands.filter(({ hidden }) => !hidden);
  const slash = [...new Set(shown.map(({ name }) => name.split(' ')[0]))].map((name) => {
    const single = shown.find((command) => command.name === name);
    if (single) return { name, description: single.description, options: optionsOf(single) };
    const options = shown
      .filter((command) => command.name.startsWith(`${name} `))
      .map((sub) => ({
        type: OptionType.Subcommand,
        name: sub.name.split(' ')[1],
        description: sub.description,
        options: optionsOf(sub),
      }));
    return { name, description: options.map((sub) => sub.name).join(', '), options };
  });
  const menu = commands
    .filter(({ name }) => name === MESSAGE_COMMAND)
    .map(({ description }) => ({ type: ApplicationCommandType.Message, name: description }));
  return [...slash, ...menu].map((definition) => ({ ...definition, ...where }));
}
