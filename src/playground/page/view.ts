// What the server and the page say to each other.

export type Persona = 'operator' | 'member' | 'moderator';

export type Style =
  'strong' | 'em' | 'u' | 's' | 'code' | 'spoiler' | 'line' | 'quote' | 'subtext' | 'h1' | 'h2' | 'h3' | 'mention';

/** Parsed Markdown. A string is always shown as it is. */
export type Rich =
  | string
  | { kind: 'styled'; style: Style; children: Rich[] }
  | { kind: 'code'; text: string; language?: string }
  /** A numbered list has a `start`. */
  | { kind: 'list'; start?: number; items: Rich[][] }
  | { kind: 'link'; url: string; children: Rich[] }
  | { kind: 'time'; seconds: number; format: string }
  | { kind: 'channel'; id: string };

export interface PersonView<Role = Persona | 'bot'> {
  id: string;
  name: string;
  role: Role;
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

export interface FileView {
  name: string;
  bytes: number;
  url: string;
  kind: 'image' | 'text' | 'binary';
}

/** What somebody has typed. */
export interface Draft {
  text: string;
  /** The fields of a command that were filled in by hand, by option. */
  edits: Record<string, Suggestion>;
}

export interface MessageView {
  id: string;
  author: PersonView;
  time: number;
  content: Rich[];
  embeds: EmbedView[];
  rows: ButtonView[][];
  files: FileView[];
  /** The line above: what it replies to, or the command that it answers. */
  context?: { name: string; text: string };
  thread?: { id: string; name: string; count: number };
  ephemeral: boolean;
  /** What was typed to get this private answer. */
  draft?: Draft;
  loading: boolean;
  pingsMe: boolean;
}

export interface ChannelView {
  id: string;
  name: string;
  kind: 'text' | 'thread' | 'dm';
  parentId?: string;
  topic: string;
  examples: string[];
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
  me: PersonView<Persona>;
  people: PersonView<Persona>[];
  botName: string;
  /** The model's name, or nothing when the scripted demo answers. */
  model?: string;
  channels: ChannelView[];
  commands: CommandView[];
  messageCommands: string[];
}

export interface ModalView {
  id: string;
  /** The same each time that one button opens it. */
  customId: string;
  title: string;
  inputs: { id: string; label: string; placeholder: string; value: string; long: boolean; required: boolean }[];
}

/** A file that waits on the server for its message. The page chooses the id. */
export interface Upload {
  id: string;
  name: string;
}

export type Action =
  | { kind: 'say'; channelId: string; text: string; replyTo?: string; files: Upload[] }
  /** Asks which options a typed command gives. */
  | { kind: 'parse'; line: string }
  /** Asks for suggestions for an option. */
  | { kind: 'complete'; channelId: string; words: string; option: string; typed: string }
  | { kind: 'command'; channelId: string; words: string; values: Record<string, string>; draft: Draft }
  | { kind: 'click'; channelId: string; messageId: string; customId: string }
  | { kind: 'menu'; channelId: string; messageId: string; name: string }
  | { kind: 'dismiss'; channelId: string; messageId: string }
  | { kind: 'submit'; modalId: string; values: Record<string, string> };

export interface Outcome {
  error?: string;
  /** The option that the error is about. */
  field?: string;
  /** Whether it put a new message at the foot of the channel. */
  posted?: boolean;
  /** The options of a typed command, by name. */
  values?: Record<string, string>;
  modal?: ModalView;
  choices?: Suggestion[];
}
