import { Composer } from './composer.js';
import { button, div, h, icon, type Page, redraw, span } from './dom.js';
import { messageParts } from './message.js';
import type { ChannelView, MessageView } from './view.js';

const GROUP_MS = 5 * 60_000;

function continues(message: MessageView, before: MessageView | undefined): boolean {
  if (before?.author.id !== message.author.id || message.context || message.ephemeral || before.ephemeral) return false;
  return message.time - before.time < GROUP_MS;
}

/** One channel or thread: its heading, messages and composer. */
export class Pane {
  readonly element: HTMLElement;
  private readonly list = h('div', 'messages', { role: 'log' });
  private readonly typing = div('typing');
  private readonly articles = new Map<string, HTMLElement>();
  private readonly composer: Composer;

  /** `control` is the button in the heading: the one that closes a thread, or opens the channel list on a phone. */
  constructor(
    private readonly page: Page,
    channel: ChannelView,
    control: HTMLElement,
  ) {
    const { name, kind, topic } = channel;
    this.composer = new Composer(page, channel);
    const heading = h('header', '', {}, control, icon(kind), h('h2', '', {}, name), span('muted', topic));
    const scroller = div('scroller', div('', this.intro(channel), this.list));
    const label = { ariaLabel: kind === 'thread' ? 'Thread' : 'Channel' };
    this.element = h('section', `pane ${kind}`, label, heading, scroller, this.typing, this.composer.element);
  }

  update({ id, messages, typingUntil }: ChannelView): void {
    for (const [messageId, article] of this.articles) {
      if (messages.some((message) => message.id === messageId)) continue;
      article.remove();
      this.articles.delete(messageId);
    }
    messages.forEach((message, index) => {
      const article = this.articles.get(message.id) ?? h('article', '', { tabIndex: -1 });
      const continued = continues(message, messages[index - 1]);
      this.articles.set(message.id, article);
      article.classList.toggle('continued', continued);
      article.classList.toggle('ephemeral', message.ephemeral);
      article.classList.toggle('pings', message.pingsMe);
      const reply = (): void => this.composer.reply(message);
      redraw(article, [message, continued], () => messageParts(this.page, id, message, continued, reply));
      if (this.list.children[index] !== article) this.list.insertBefore(article, this.list.children[index] ?? null);
    });
    this.typing.textContent = typingUntil > Date.now() ? `${this.page.view.botName} is typing…` : '';
  }

  private intro({ name, kind, parentId }: ChannelView): HTMLElement {
    const parent = this.page.view.channels.find(({ id }) => id === parentId);
    if (parent) return div('intro muted', `The start of this thread in #${parent.name}`);
    const examples = this.page.view.examples.map((text) => button('example', () => this.composer.say(text), text));
    const title = h('h3', '', {}, kind === 'dm' ? `You and ${name}` : `Welcome to #${name}`);
    const hint = this.page.view.model ? 'Try one of these:' : 'A scripted demo model answers here. Try one of these:';
    return div('intro', title, div('muted', hint), div('examples', ...examples));
  }
}
