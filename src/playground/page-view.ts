import { isUtf8 } from 'node:buffer';
import { type Component, type Embed, flatten } from '../stand-ins/discord/message-schemas.js';
import { type Attachment, FLAGS, timeOf } from '../stand-ins/discord/model.js';
import { canView } from '../stand-ins/discord/permissions.js';
import { type Channel, type Message, textOf, type User } from '../stand-ins/discord/stand-in.js';
import { COMMAND, commandViews } from './command-options.js';
import type {
  ButtonView,
  ChannelView,
  EmbedView,
  FileView,
  MessageView,
  Persona,
  PersonView,
  View,
} from './page/view.js';
import { richText } from './rich-text.js';
import type { Scene } from './scene.js';

/** Something to try, with one press. */
export interface Example {
  text: string;
  /** Set if no sub-agent can do it, so that it is not offered where every mention goes to one. */
  needsMainAgent?: boolean;
  /** The agent that it needs, if that is not the main one. */
  agentId?: string;
}

/** What the page says of the model. */
export interface About {
  /** Its name, or nothing when the scripted demo answers. */
  model?: string;
  examples: Example[];
}

type Body = Pick<MessageView, 'content' | 'embeds' | 'files'>;

const SHOWN_MESSAGES = 200;
/** Discord's numbers for the types of component. */
const COMPONENT = { row: 1, button: 2 } as const;

export const isImage = ({ contentType = '' }: Attachment): boolean => /^image\/(png|jpeg|gif|webp)$/.test(contentType);

function fileView(file: Attachment): FileView {
  const { id, name, data } = file;
  const view = { name, bytes: data.length, url: `/files/${id}` };
  if (isImage(file)) return { ...view, kind: 'image' };
  return { ...view, kind: isUtf8(data) && !data.includes(0) ? 'text' : 'binary' };
}

function kindOf({ parent, guild }: Channel): ChannelView['kind'] {
  if (parent) return 'thread';
  return guild ? 'text' : 'dm';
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
export function viewer(scene: Scene, { model, examples }: About): (persona: Persona) => View {
  const { discord, guild } = scene;
  const people = Object.entries(scene.people).map(([role, { id, name }]) => ({ id, name, role: role as Persona }));
  const personView = ({ id, name }: User): PersonView =>
    people.find((each) => each.id === id) ?? { id, name, role: 'bot' };
  const nameOf = (id: string): string | undefined =>
    (discord.users.get(id) ?? guild.roles.find((role) => role.id === id))?.name;
  const parse = richText(nameOf);
  // Every change redraws everything, and most messages have not changed.
  const parsed = new WeakMap<Message, { editCount: number; body: Body }>();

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

  function bodyOf(message: Message): Body {
    const { editCount, embeds, attachments } = message;
    const known = parsed.get(message);
    if (known?.editCount === editCount) return known.body;
    const content = parse(textOf({ ...message, embeds: [] }));
    const body = { content, embeds: embeds.map(embedView), files: attachments.map(fileView) };
    parsed.set(message, { editCount, body });
    return body;
  }

  function contextOf({ replyTo, interaction }: Message): MessageView['context'] {
    if (interaction?.name) {
      const fromMenu = discord.commands.some(
        ({ type, name }) => type === COMMAND.messageMenu && name === interaction.name,
      );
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
      ...bodyOf(message),
      rows: flatten(message.components)
        .filter(({ type }) => type === COMPONENT.row)
        .map(({ components = [] }) => components.filter(({ type }) => type === COMPONENT.button).map(buttonView)),
      context: contextOf(message),
      thread: thread && { id: thread.id, name: thread.name, count: discord.messages(thread).length },
      ephemeral: message.ephemeral,
      draft: message.ephemeral ? scene.drafts.get(message.interaction?.id ?? '') : undefined,
      loading: (message.flags & FLAGS.loading) !== 0,
      pingsMe: message.pinged.includes(me.id),
    };
  }

  function channelView(channel: Channel, me: User): ChannelView {
    const { id, parent, typingUntil } = channel;
    const offered = parent ? [] : examples.filter(({ needsMainAgent }) => !needsMainAgent || channel !== scene.tasks);
    const messages = [...discord.messages(channel).slice(-SHOWN_MESSAGES), ...ephemerals(scene, me, channel)];
    return {
      id,
      name: channel.guild ? channel.name : discord.bot.name,
      kind: kindOf(channel),
      parentId: parent?.id,
      topic: scene.topics.get(channel) ?? '',
      examples: offered.map(({ text }) => text),
      typingUntil,
      messages: messages.sort((a, b) => Number(BigInt(a.id) - BigInt(b.id))).map((each) => messageView(each, me)),
    };
  }

  return (persona) => {
    const me = scene.people[persona];
    return {
      model,
      me: { id: me.id, name: me.name, role: persona },
      people,
      botName: discord.bot.name,
      channels: [...discord.channels.values()].filter((each) => canView(me, each)).map((each) => channelView(each, me)),
      commands: commandViews(scene),
      messageCommands: discord.commands.filter(({ type }) => type === COMMAND.messageMenu).map(({ name }) => name),
    };
  };
}
