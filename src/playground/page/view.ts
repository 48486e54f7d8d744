// What the server and the page say to each other.

export type Persona = 'operator' | 'member' | 'moderator';

export type Style =
  | 'strong'
  | 'em'
  | 'u'
  | 's'
  | 'code'
  | 'pre'
  | 'spoiler'
  | 'line'
  | 'quote'
  | 'item'
  | 'subtext'
  | 'h1'
  | 'h2'
  | 'h3'
  | 'mention';

/** Parsed Markdown. A string is always shown as it is. */
export type Rich =
  | string
  | { kind: 'styled'; style: Style; children: Rich[] }
  | { kind: 'link'; url: string; children: Rich[] }
  | { kind: 'time'; seconds: number; format: string }
  | { kind: 'channel'; id: string };

export interface PersonView {
  id: string;
  name: string;
  role: Persona | 'bot';
}

export interface EmbedView {
  color?: string;
  title: Rich[];
  description: Rich[];
  fields: { name: Rich[]; value: Rich[]; inline: boolean }[];
  footer?: string;
}

export interface ButtonView {
  label: string;
  /** Discord's number: 1 primary, 2 secondary, 3 success, 4 danger, 5 link. */
  style: number;
  disabled: boolean;
  customId?: string;
  url?: string;
}

export interface MessageView {
  id: string;
  author: PersonView;
  time: number;
  content: Rich[];
  embeds: EmbedView[];
  rows: ButtonView[][];
  files: { name: string; bytes: number; url: string; isImage: boolean }[];
  /** The line above: what it replies to, or the command that it answers. */
  context?: { name: string; text: string };
  thread?: { id: string; name: string; count: number };
  ephemeral: boolean;
  loading: boolean;
  pingsMe: boolean;
}

export interface ChannelView {
  id: string;
  name: string;
  kind: 'text' | 'thread' | 'dm';
  parentId?: string;
  topic: string;
  typingUntil: number;
  messages: MessageView[];
}

export interface Suggestion {
  name: string;
  value: string;
}

export interface OptionView {
  name: string;
  description: string;
  required: boolean;
  autocomplete: boolean;
  choices: Suggestion[];
}

export interface CommandView {
  /** Such as `subagents kill`. */
  words: string;
  description: string;
  options: OptionView[];
}

/** All that one person can see. */
export interface View {
  me: PersonView;
  people: PersonView[];
  botName: string;
  /** The model's name, or nothing when the scripted demo answers. */
  model?: string;
  examples: string[];
  channels: ChannelView[];
  commands: CommandView[];
  messageCommands: string[];
}

export interface ModalView {
  id: string;
  title: string;
  inputs: { id: string; label: string; placeholder: string; value: string; long: boolean; required: boolean }[];
}

export type Action =
  | {
      kind: 'say';
      channelId: string;
      text: string;
      replyTo?: string;
      files: { name: string; type: string; base64: string }[];
    }
  | { kind: 'command'; channelId: string; words: string; values: Record<string, string>; focused?: string }
  | { kind: 'click'; channelId: string; messageId: string; customId: string }
  | { kind: 'menu'; channelId: string; messageId: string; name: string }
  | { kind: 'dismiss'; channelId: string; messageId: string }
  | { kind: 'submit'; modalId: string; values: Record<string, string> };

export interface Outcome {
  error?: string;
  modal?: ModalView;
  choices?: Suggestion[];
}
