import { avatar, button, div, h, icon, type Page, span } from './dom.js';
import { link, rich, timeText } from './text.js';
import type { ButtonView, EmbedView, MessageView } from './view.js';

const BUTTON_STYLES = ['', 'primary', '', 'success', 'danger', ''];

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
  element.style.borderLeftColor = color ?? '';
  return element;
}

function file({ name, bytes, url, isImage }: MessageView['files'][number]): HTMLElement {
  const target = { href: url, download: name };
  if (isImage) return h('a', 'image', target, h('img', '', { src: url, alt: name }));
  const size = bytes < 1024 ? `${bytes} B` : `${Math.round(bytes / 1024)} KB`;
  return h('a', 'file', target, icon('file'), span('link', name), span('muted', size));
}

/** The parts of one message. One that continues its author's last has no heading. */
export function messageParts(
  page: Page,
  channelId: string,
  message: MessageView,
  continues: boolean,
  reply: () => void,
): (HTMLElement | undefined | false)[] {
  const { author, context, thread, ephemeral } = message;
  const on = { channelId, messageId: message.id };
  const isBot = author.role === 'bot';

  function control({ label, style, disabled, customId = '', url }: ButtonView): HTMLElement {
    const className = `button ${BUTTON_STYLES[style]}`;
    if (url && !disabled) return link(page, className, url, label);
    return Object.assign(
      button(className, () => page.act({ kind: 'click', ...on, customId }), label),
      { disabled },
    );
  }

  return [
    context && div('context', span('name', context.name), ` ${context.text}`),
    !continues && avatar(author),
    div(
      'body',
      !continues &&
        div(
          'heading',
          span(`name ${author.role}`, author.name),
          isBot && span('badge', 'APP'),
          span('muted', timeText(message.time, 't')),
        ),
      message.loading && div('muted', `${author.name} is thinking…`),
      message.content.length > 0 && div('content', ...rich(page, message.content)),
      ...message.embeds.map((each) => embed(page, each)),
      ...message.files.map(file),
      ...message.rows.map((row) => div('row', ...row.map(control))),
      thread &&
        button(
          'thread-link',
          () => page.open(thread.id),
          icon('thread'),
          span('name', thread.name),
          span('link', `${thread.count} message${thread.count === 1 ? '' : 's'} ›`),
        ),
      ephemeral &&
        div(
          'md-subtext',
          'Only you can see this · ',
          button('link', () => page.act({ kind: 'dismiss', ...on }), 'Dismiss'),
        ),
    ),
    !ephemeral &&
      div(
        'tools',
        button('', reply, 'Reply'),
        ...(isBot ? page.view.messageCommands : []).map((name) =>
          button('', () => page.act({ kind: 'menu', ...on, name }), name),
        ),
      ),
  ];
}
