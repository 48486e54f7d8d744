import { avatar, div, fill, h, iconButton, type Page, redraw, span } from './dom.js';
import { showModal } from './modal.js';
import { Pane } from './pane.js';
import { channelLinks, modelNote, personSwitch } from './sidebar.js';
import { refreshTimes } from './text.js';
import type { Action, ChannelView, Outcome, Persona, View } from './view.js';

const STOPPED = 'The playground has stopped. Start it again, and open the address that it prints.';
const TOAST_MS = 6000;

/** The whole page. It holds no truth of its own but what is open: the server sends each view whole. */
class Playground implements Page {
  view!: View;
  private persona: Persona = 'operator';
  private events?: EventSource;
  private channelId?: string;
  private threadId?: string;
  private readonly panes = new Map<string, Pane>();
  /** The last message seen in each channel. */
  private readonly seen = new Map<string, string | undefined>();
  private readonly links = h('nav', '', { ariaLabel: 'Channels' });
  private readonly people = div('people');
  private readonly model = div('');
  private readonly main = h('main');
  private readonly toast = h('div', 'toast', { role: 'alert' });
  private toastTimer?: number;

  start(): void {
    const brand = div(
      'brand',
      avatar({ name: '', role: 'bot' }),
      h('h1', '', {}, 'Heddle'),
      span('muted', 'playground'),
    );
    const scrim = h('div', 'scrim', { onclick: () => this.showMenu(false) });
    fill(document.body, h('aside', '', {}, brand, this.links, this.model, this.people), scrim, this.main, this.toast);
    this.become(this.persona);
    setInterval(() => {
      refreshTimes();
      if (this.view) this.draw();
    }, 1000);
  }

  async act(action: Action): Promise<Outcome> {
    const outcome: Outcome = await fetch(`/actions?as=${this.persona}`, {
      method: 'POST',
      body: JSON.stringify(action),
    })
      .then((response) => response.json())
      .catch(() => ({ error: STOPPED }));
    const isTyping = action.kind === 'command' && action.focused !== undefined;
    if (outcome.error && !isTyping) this.tell(outcome.error);
    if (outcome.modal) showModal(this, outcome.modal);
    return outcome;
  }

  open(id: string): void {
    const channel = this.find(id);
    if (!channel) return this.tell('That channel is gone, or hidden from you.');
    this.channelId = channel.parentId ?? id;
    this.threadId = channel.parentId && id;
    this.showMenu(false);
    this.draw();
  }

  private become(persona: Persona): void {
    this.persona = persona;
    this.showMenu(false);
    this.events?.close();
    this.events = new EventSource(`/events?as=${persona}`);
    this.events.onerror = () => this.tell(STOPPED);
    this.events.onmessage = ({ data }: MessageEvent<string>) => {
      this.view = JSON.parse(data);
      this.draw();
    };
  }

  private find(id: string | undefined): ChannelView | undefined {
    return this.view.channels.find((channel) => channel.id === id);
  }

  private showMenu(shown: boolean): void {
    document.body.classList.toggle('menu-open', shown);
  }

  private tell(text: string): void {
    this.toast.textContent = text;
    clearTimeout(this.toastTimer);
    this.toastTimer = setTimeout(() => this.toast.replaceChildren(), TOAST_MS);
  }

  private paneOf(channel: ChannelView): HTMLElement {
    const { id, parentId } = channel;
    let pane = this.panes.get(id);
    if (!pane) {
      const control = parentId
        ? iconButton('close', 'Close the thread', () => this.open(parentId))
        : iconButton('menu', 'Channels and people', () => this.showMenu(true));
      pane = new Pane(this, channel, control);
      this.panes.set(id, pane);
    }
    pane.update(channel);
    this.seen.set(id, channel.messages.at(-1)?.id);
    return pane.element;
  }

  private draw(): void {
    const { channels, me, model } = this.view;
    const shown = [this.find(this.channelId) ?? channels[0], this.find(this.threadId)].flatMap((each) => each ?? []);
    const ids = shown.map(({ id }) => id);
    const panes = shown.map((channel) => this.paneOf(channel));
    const unread = channels.filter(({ id, messages }) => messages.at(-1)?.id !== this.seen.get(id)).map(({ id }) => id);
    redraw(this.main, ids, () => panes);
    redraw(this.links, [channels.map(({ id, name }) => id + name), ids, unread], () => channelLinks(this, ids, unread));
    redraw(this.people, me, () => personSwitch(this, (persona) => this.become(persona)));
    redraw(this.model, [model], () => [modelNote(this)]);
  }
}

new Playground().start();
