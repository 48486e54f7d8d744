import type { CommandOption, OptionValue } from '../stand-ins/discord/commands.js';
import { type Component, type Embed, flatten } from '../stand-ins/discord/message-schemas.js';
import { type Attachment, FLAGS, timeOf } from '../stand-ins/discord/model.js';
import { canView } from '../stand-ins/discord/permissions.js';
import { type Channel, type Message, textOf, type User } from '../stand-ins/discord/stand-in.js';
import type {
  ButtonView,
  ChannelView,
  EmbedView,
  MessageView,
  OptionView,
  Persona,
  PersonView,
  Rich,
  View,
} from './page/view.js';
import { richText } from './rich-text.js';
import type { Scene } from './scene.js';

const SHOWN_MESSAGES = 200;

export const isImage = ({ contentType = '' }: Attachment): boolean => /^image\/(png|jpeg|gif|webp)$/.test(contentType);

/** The commands that can be run: those with subcommands are replaced by them. */
export function leavesOf(
  commands: Pick<CommandOption, 'name' | 'description' | 'options'>[],
  prefix = '',
): { words: string; description: string; options: CommandOption[] }[] {
  return commands.flatMap(({ name, description, options = [] }) =>
    options.some(({ type }) => type <= 2)
      ? leavesOf(options, `${prefix}${name} `)
      : { words: prefix + name, description, options },
  );
}

/** The private answers that `user` has had in a channel. */
export function ephemerals({ discord }: Scene, user: User, channel: Channel): Message[] {
  return [...discord.interactions.values()]
    .filter((interaction) => interaction.user === user && interaction.channel === channel)
    .flatMap(({ messages }) => messages.filter(({ ephemeral, deleted }) => ephemeral && !deleted));
}

function buttonView({ label = '', emoji, style = 2, disabled = false, custom_id, url }: Component): ButtonView {
  return { label: `${emoji?.name ?? ''} ${label}`.trim(), style, disabled, customId: custom_id, url };
}

/** Makes the function that shows the scene as one of its people sees it. */
export function viewer(scene: Scene, about: Pick<View, 'model' | 'examples'>): (persona: Persona) => View {
  const { discord, guild } = scene;
  const people = Object.entries(scene.people).map(([role, { id, name }]) => ({ id, name, role: role as Persona }));
  const personView = ({ id, name }: User): PersonView =>
    people.find((each) => each.id === id) ?? { id, name, role: 'bot' };
  const nameOf = (id: string): string | undefined =>
    (discord.users.get(id) ?? guild.roles.find((role) => role.id === id))?.name;
  const parse = richText(nameOf);
  // Every change redraws everything, and most messages have not changed.
  const parsed = new WeakMap<Message, { editCount: number; content: Rich[]; embeds: EmbedView[] }>();

  function embedView({ color, author, title, description, fields, footer }: Embed): EmbedView {
    return {
      color: color ? `#${color.toString(16).padStart(6, '0')}` : undefined,
      title: parse([author?.name, title].filter(Boolean).join('\n')),
      description: parse(description ?? ''),
      fields: (fields ?? []).map(({ name, value, inline }) => ({
        name: parse(name),
        value: parse(value),
        inline: !!inline,
      })),
      footer: footer?.text,
    };
  }

  function textView(message: Message): Pick<MessageView, 'content' | 'embeds'> {
    let known = parsed.get(message);
    if (known?.editCount !== message.editCount) {
      const content = parse(textOf({ ...message, embeds: [] }));
      known = { editCount: message.editCount, content, embeds: message.embeds.map(embedView) };
      parsed.set(message, known);
    }
    return { content: known.content, embeds: known.embeds };
  }

  function contextOf({ replyTo, interaction }: Message): MessageView['context'] {
    if (interaction?.name) {
      const fromMenu = discord.commands.some(({ type, name }) => type === 3 && name === interaction.name);
      return { name: interaction.user.name, text: `used ${fromMenu ? '' : '/'}${interaction.name}` };
    }
    const text = replyTo && textOf(replyTo).replace(/<@[!&]?(\d+)>/g, (_, id: string) => `@${nameOf(id)}`);
    return replyTo && { name: replyTo.author.name, text: text?.slice(0, 200) ?? '' };
  }

  function messageView(message: Message, me: User): MessageView {
    const thread = discord.channels.get(message.id);
    return {
      id: message.id,
      author: personView(message.author),
      time: timeOf(message.id),
      ...textView(message),
      rows: flatten(message.components)
        .filter(({ type }) => type === 1)
        .map(({ components = [] }) => components.filter(({ type }) => type === 2).map(buttonView)),
      files: message.attachments.map((file) => ({
        name: file.name,
        bytes: file.data.length,
        url: `/files/${file.id}`,
        isImage: isImage(file),
      })),
      context: contextOf(message),
      thread: thread && { id: thread.id, name: thread.name, count: discord.messages(thread).length },
      ephemeral: message.ephemeral,
      loading: (message.flags & FLAGS.loading) !== 0,
      pingsMe: message.pinged.includes(me.id),
    };
  }

  function channelView(channel: Channel, me: User): ChannelView {
    const { id, parent, typingUntil } = channel;
    const messages = [...discord.messages(channel).slice(-SHOWN_MESSAGES), ...ephemerals(scene, me, channel)];
    return {
      id,
      name: channel.guild ? channel.name : discord.bot.name,
      kind: parent ? 'thread' : channel.guild ? 'text' : 'dm',
      parentId: parent?.id,
      topic: scene.topics.get(channel) ?? '',
      typingUntil,
      messages: messages.sort((a, b) => Number(BigInt(a.id) - BigInt(b.id))).map((each) => messageView(each, me)),
    };
  }

  function optionView({
    type,
    name,
    description,
    required = false,
    autocomplete = false,
    choices,
  }: CommandOption): OptionView {
    const offered = choices ?? Object.keys(valuesOf(scene, type)).map((value) => ({ name: value, value }));
    return {
      name,
      description,
      required,
      autocomplete,
      choices: offered.map((c) => ({ name: c.name, value: String(c.value) })),
    };
  }

  return (persona) => {
    const me = scene.people[persona];
    return {
      ...about,
      me: personView(me),
      people,
      botName: discord.bot.name,
      channels: [...discord.channels.values()].filter((each) => canView(me, each)).map((each) => channelView(each, me)),
      commands: leavesOf(discord.commands.filter(({ type }) => type === 1)).map((command) => ({
        ...command,
        options: command.options.map(optionView),
      })),
      messageCommands: discord.commands.filter(({ type }) => type === 3).map(({ name }) => name),
    };
  };
}

/** What can be picked for an option of a type that is not typed freely, by the name that the page shows. */
export function valuesOf({ people, guild }: Scene, type: number): Record<string, OptionValue> {
  if (type === 5) return { true: true, false: false };
  const [users, roles] = [Object.values(people), guild.roles];
  const things = { 6: users, 7: [...guild.channels], 8: roles, 9: [...users, ...roles] }[type] ?? [];
  return Object.fromEntries(things.map((thing) => [thing.name, thing]));
}
