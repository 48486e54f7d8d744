import { Composer } from './composer.js';
import { div, h, icon, span } from './dom.js';
import { intro } from './intro.js';
import { type MessageContext, messageParts } from './message.js';
import { showModal } from './modal.js';
import type { Page } from './page.js';
import { arrange, patch } from './patch.js';
import { Scroller } from './scroller.js';
import { isUnread, markRead } from './unread.js';
import type { Action, ChannelView, MessageView, Outcome } from './view.js';

const GROUP_MS = 5 * 60_000;

interface Article {
  element: HTMLElement;
  /** What it shows, as JSON. */
  drawnFrom: string;
}

function continues(message: MessageView, before: MessageView | undefined): boolean {
  if (before?.author.id !== message.author.id || message.context || message.ephemeral || before.ephemeral) return false;
  return message.time - before.time < GROUP_MS;
}

/** One channel or thread: its heading, messages and composer. */
export class Pane {
  readonly element: HTMLElement;
  readonly scroller: Scroller;
  private readonly list = h('div', 'messages', { role: 'log' });
  private readonly typing = div('typing');
  private readonly composer: Composer;
  private readonly context: MessageContext;
  private articles = new Map<string, Article>();

  /** `controls` are the buttons in the heading. */
  constructor(
    private readonly page: Page,
    private channel: ChannelView,
    controls: HTMLElement[],
  ) {
    const { id, name, kind, topic } = channel;
    this.composer = new Composer(page, channel, (action) => this.perform(action));
    this.context = { page, channelId: id, composer: this.composer, press: (action) => this.press(action) };
    const top = intro(page.view, channel, (text) => this.composer.sayToBot(text));
    this.scroller = new Scroller(id, div('', top, this.list), () => this.updateUnread());
    this.element = h(
      'section',
      `pane ${kind}`,
      { ariaLabel: kind === 'thread' ? 'Thread' : 'Channel' },
      h('header', '', {}, ...controls, icon(kind), h('h2', '', {}, name), span('muted', topic)),
      this.scroller.element,
      this.typing,
      this.composer.element,
    );
    this.element.ondragover = (event) => {
      if (event.dataTransfer?.types.includes('Files')) event.preventDefault();
    };
    this.element.ondrop = (event) => {
      if (this.composer.attach(event.dataTransfer?.files)) event.preventDefault();
    };
  }

  update(channel: ChannelView): void {
    const { messages, typingUntil } = channel;
    this.channel = channel;
    this.articles = new Map(messages.map((message, i) => [message.id, this.drawMessage(message, messages[i - 1])]));
    const elements = Array.from(this.articles.values(), ({ element }) => element);
    arrange(this.list, elements);
    this.typing.textContent = typingUntil > Date.now() ? `${this.page.view.botName} is typing…` : '';
    this.scroller.restorePlace();
    this.updateUnread();
  }

  private drawMessage(message: MessageView, before: MessageView | undefined): Article {
    const isContinued = continues(message, before);
    const drawnFrom = JSON.stringify([message, isContinued]);
    const known = this.articles.get(message.id);
    if (known?.drawnFrom === drawnFrom) return known;
    const element = known?.element ?? h('article', '', { tabIndex: -1 });
    element.dataset.id = message.id;
    element.classList.toggle('continued', isContinued);
    element.classList.toggle('ephemeral', message.ephemeral);
    element.classList.toggle('pings', message.pingsMe);
    patch(element, ...messageParts(this.context, message, isContinued));
    return { element, drawnFrom };
  }

  private updateUnread(): void {
    if (this.scroller.showsNewest) markRead(this.channel);
    this.scroller.showHint(isUnread(this.channel));
  }

  /** Does something here, and brings what comes of it into view. The caller shows any error. */
  private async perform(action: Action): Promise<Outcome> {
    const outcome = await this.page.request(action);
    if (outcome.posted) this.scroller.follow();
    if (outcome.modal) showModal(outcome.modal, (submit) => this.perform(submit));
    return outcome;
  }

  private async press(action: Action): Promise<void> {
    const { error } = await this.perform(action);
    if (error) this.page.showError(error);
  }
}
