// Turns every form of Discord's messages into text for a model. Touches no state.
import {
  type APIAttachment,
  type APIEmbed,
  type APIMessage,
  type APIMessageComponent,
  type APIPoll,
  type APIUser,
  ComponentType,
  MessageFlags,
  MessageType,
} from 'discord.js';

/** The names that may be shown for ids. */
export interface Names {
  role(id: string): string | undefined;
  channel(id: string): string | undefined;
}

/** A message, or the part of one that a forward carries. */
export type Body = Pick<APIMessage, 'content'> & Partial<APIMessage>;

const EVENTS: Partial<Record<MessageType, string>> = {
  [MessageType.RecipientAdd]: 'added somebody to the thread',
  [MessageType.RecipientRemove]: 'removed somebody from the thread',
  [MessageType.ChannelNameChange]: 'renamed this place',
  [MessageType.ChannelPinnedMessage]: 'pinned a message',
  [MessageType.UserJoin]: 'joined the server',
  [MessageType.GuildBoost]: 'boosted the server',
  [MessageType.ThreadCreated]: 'started a thread',
  [MessageType.AutoModerationAction]: 'was caught by AutoMod',
  [MessageType.PollResult]: 'their poll has closed',
};
const MARKUP = /<(@!?|@&|#|t:|a?:\w+:|\/[^:<>\n]{1,100}:)(-?\d{1,20})(?::[a-zA-Z])?>/g;

/** Anybody can take another's display name, so the username, which is unique, follows one that differs from it. */
export function nameOf({ username, global_name }: APIUser, member?: { nick?: string | null }): string {
  const shown = member?.nick ?? global_name ?? username;
  return shown.toLowerCase() === username.toLowerCase() ? shown : `${shown} (@${username})`;
}

const joined = (parts: (string | false | null | undefined)[], separator = '\n'): string =>
  parts.filter(Boolean).join(separator);

/** Spells out mentions, times, emoji and commands. What has no known name keeps its id. */
export function withNames(text: string, users: APIUser[], names: Names): string {
  const spelt = (kind: string, id: string): string | undefined => {
    if (kind === '@&') return names.role(id)?.replace(/^@?/, '@');
    if (kind === '#') return names.channel(id)?.replace(/^/, '#');
    if (kind === 't:') return new Date(Number(id) * 1000).toJSON()?.replace(/T(\d\d:\d\d).*/, ' $1 UTC');
    if (kind.startsWith('/')) return kind.slice(0, -1);
    if (kind.endsWith(':')) return kind.replace(/^a/, '');
    const user = users.find((one) => one.id === id);
    return user && `@${nameOf(user)}`;
  };
  return text.replace(MARKUP, (whole, kind: string, id: string) => spelt(kind, id) ?? whole);
}

function embedText({
  author,
  provider,
  title,
  url,
  description,
  fields = [],
  image,
  footer,
  timestamp,
}: APIEmbed): string {
  return joined([
    joined(['(embed)', provider?.name, author?.name, title, url], ' '),
    description,
    ...fields.map(({ name, value }) => `${name}: ${value}`),
    image && `(image ${image.url})`,
    joined([footer?.text, timestamp], ' '),
  ]);
}

function componentText(component: APIMessageComponent): string {
  switch (component.type) {
    case ComponentType.TextDisplay:
      return component.content;
    case ComponentType.ActionRow:
    case ComponentType.Container:
      return joined(component.components.map(componentText));
    case ComponentType.Section:
      return joined([...component.components, component.accessory].map(componentText));
    case ComponentType.Button:
      if ('sku_id' in component) return '';
      return `(button ${joined([component.label ?? component.emoji?.name, 'url' in component && component.url], ' ')})`;
    case ComponentType.StringSelect:
      return `(menu ${joined([component.placeholder, ...component.options.map(({ label }) => label)], ' | ')})`;
    case ComponentType.Thumbnail:
      return `(image ${joined([component.description, component.media.url], ' ')})`;
    case ComponentType.MediaGallery:
      return joined(
        component.items.map(({ description, media }) => `(image ${joined([description, media.url], ' ')})`),
      );
    case ComponentType.File:
      return `(file ${joined([component.name, component.file.url], ' ')})`;
    default:
      return '';
  }
}

function pollText({ question, answers, results }: APIPoll): string {
  const lines = answers.map(({ answer_id, poll_media }) => {
    // Discord leaves out an answer with no votes, and all results when it does not know them.
    const votes = results && (results.answer_counts.find(({ id }) => id === answer_id)?.count ?? 0);
    return `- ${joined([poll_media.emoji?.name, poll_media.text, votes !== undefined && `(votes: ${votes})`], ' ')}`;
  });
  return joined([`(${results?.is_finalized ? 'closed poll' : 'poll'}) ${question.text}`, ...lines]);
}

/** What a message shows beside its content and its files. */
export function extrasOf({ embeds = [], components = [], poll, sticker_items = [] }: Body): string {
  return joined([
    ...embeds.map(embedText),
    ...components.map(componentText),
    poll && pollText(poll),
    ...sticker_items.map(({ name }) => `(sticker ${name})`),
  ]);
}

/** The bot's own buttons are for people. A model that reads of them takes them for part of what it said. */
export const withoutOwnButtons = (message: APIMessage, botId: string): APIMessage =>
  message.author.id === botId ? { ...message, components: [] } : message;

export const forwardedIn = ({ message_snapshots }: Body): Body | undefined => message_snapshots?.[0]?.message;

/** With `withAddresses`, a file has the address at which it can be fetched. */
export function textOf(message: Body, names: Names, { withAddresses = false } = {}): string {
  const { type = MessageType.Default, flags = 0, attachments = [], reactions = [], mentions = [] } = message;
  const { referenced_message: repliedTo, interaction_metadata: command, thread } = message;
  const forwarded = forwardedIn(message);
  const kind = flags & MessageFlags.IsVoiceMessage ? 'voice note' : 'file';
  const fileText = ({ filename, description, url }: APIAttachment): string =>
    `(${joined([kind, filename, description, withAddresses && url], ' ')})`;
  const lead = joined(
    [
      EVENTS[type] && `(${EVENTS[type]})`,
      type === MessageType.Reply && repliedTo && `(in reply to id ${repliedTo.id})`,
      command && '(in answer to a command)',
      message.content,
    ],
    ' ',
  );
  return joined([
    withNames(joined([lead, extrasOf(message)]), mentions, names),
    forwarded && `(forwarded) ${textOf(forwarded, names, { withAddresses })}`,
    ...attachments.map(fileText),
    reactions.length > 0 && `(reactions ${reactions.map(({ emoji, count }) => `${emoji.name} ${count}`).join(', ')})`,
    thread && `(it has a thread, id ${thread.id})`,
  ]);
}
