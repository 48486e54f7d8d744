import type { Composer } from './composer.js';
import { avatar, button, type Child, div, icon, span } from './dom.js';
import { attachment } from './files.js';
import type { Page } from './page.js';
import { keyed } from './patch.js';
import { link, rich, timeText } from './text.js';
import type { Action, ButtonView, EmbedView, MessageView } from './view.js';

/** The pane that a message is in. */
export interface MessageContext {
  page: Page;
  channelId: string;
  composer: Composer;
  press: (action: Action) => Promise<void>;
}

const BUTTON_STYLES: Record<number, string> = { 1: 'primary', 3: 'success', 4: 'danger' };

function heading({ author, time }: MessageView): HTMLElement {
  return div(
    'heading',
    span(`name ${author.role}`, author.name),
    author.role === 'bot' && span('badge', 'APP'),
    span('muted', timeText(time, 't')),
  );
}

function embed(page: Page, { color, title, description, fields, footer }: EmbedView): HTMLElement {
  const element = div(
    'embed',
    title.length > 0 && div('title', ...rich(page, title)),
    description.length > 0 && div('', ...rich(page, description)),
    ...fields.map(({ name, value, inline }) =>
      div(inline ? 'field inline' : 'field', div('title', ...rich(page, name)), ...rich(page, value)),
    ),
    footer && div('md-subtext', footer),
  );
  if (color) element.style.borderLeftColor = color;
  return element;
}

function control({ page, channelId, press }: MessageContext, messageId: string, view: ButtonView): HTMLElement {
  const { label, style, disabled, customId = '', url } = view;
  const className = `button ${BUTTON_STYLES[style] ?? 'secondary'}`;
  if (url && !disabled) return keyed(label, link(page, className, url, label));
  const element = button(className, () => press({ kind: 'click', channelId, messageId, customId }), label);
  element.disabled = disabled;
  return keyed(label, element);
}

function threadLink(page: Page, { id, name, count }: NonNullable<MessageView['thread']>): HTMLElement {
  const size = span('link', `${count} message${count === 1 ? '' : 's'} ›`);
  return button('thread-link', () => page.open(id), icon('thread'), span('name', name), size);
}

/** A refusal is a private answer, so each of those can give back what was typed to get it. */
function privateFooter({ channelId, composer, press }: MessageContext, { id, draft }: MessageView): HTMLElement {
  return div(
    'private',
    span('muted', 'Only you can see this'),
    div(
      'links',
      draft && button('link', () => composer.restore(draft), 'Edit what I typed'),
      button('link', () => press({ kind: 'dismiss', channelId, messageId: id }), 'Dismiss'),
    ),
  );
}

function menu({ page, channelId, composer, press }: MessageContext, message: MessageView): HTMLElement {
  const commands = message.author.role === 'bot' ? page.view.messageCommands : [];
  return div(
    'tools',
    button('', () => composer.reply(message), 'Reply'),
    ...commands.map((name) => button('', () => press({ kind: 'menu', channelId, messageId: message.id, name }), name)),
  );
}

/** The parts of one message. One that continues its author's last has no heading. */
export function messageParts(context: MessageContext, message: MessageView, isContinued: boolean): Child[] {
  const { page } = context;
  const { id, author, thread, ephemeral } = message;
  return [
    message.context && div('context', span('name', message.context.name), ` ${message.context.text}`),
    !isContinued && avatar(author),
    div(
      'body',
      !isContinued && heading(message),
      message.loading && div('muted', `${author.name} is thinking…`),
      message.content.length > 0 && div('content', ...rich(page, message.content)),
      ...message.embeds.map((each) => embed(page, each)),
      ...message.files.map((file) => attachment(page, file)),
      ...message.rows.map((row) => div('row', ...row.map((each) => control(context, id, each)))),
      thread && threadLink(page, thread),
      ephemeral && privateFooter(context, message),
    ),
    !ephemeral && menu(context, message),
  ];
}
