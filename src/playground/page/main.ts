import { type Address, currentAddress, placeOf, pushAddress } from './address.js';
import { fill, h, iconButton } from './dom.js';
import type { Page } from './page.js';
import { Pane } from './pane.js';
import { arrange } from './patch.js';
import { betweenPresses } from './presses.js';
import { Sidebar } from './sidebar.js';
import { refreshTimes } from './text.js';
import type { Action, ChannelView, Outcome, Persona, View } from './view.js';

const STOPPED = 'The playground has stopped. Start it again, and open the address that it prints.';
const TOAST_MS = 6000;

async function post(path: string, body: BodyInit): Promise<Outcome> {
  try {
    return await (await fetch(path, { method: 'POST', body })).json();
  } catch {
    return { error: STOPPED };
  }
}

/** The whole page. The server sends each view whole, and the address says which part of it is open. */
class Playground implements Page {
  view!: View;
  private address = currentAddress();
  private events?: EventSource;
  /** Every pane that has been open, by channel. */
  private readonly panes = new Map<string, Pane>();
  private readonly sidebar = new Sidebar(this);
  private readonly main = h('main');
  private readonly toast = h('div', 'toast', { role: 'alert' });
  private toastTimer?: number;
  private readonly refresh = betweenPresses(() => this.draw());

  start(): void {
    fill(document.body, this.sidebar.element, this.sidebar.scrim, this.main, this.toast);
    addEventListener('popstate', () => {
      for (const dialog of document.querySelectorAll('dialog')) dialog.close();
      this.show(currentAddress());
    });
    this.listen();
    // Times such as "5 seconds ago" and the typing notice change with no word from the server.
    setInterval(this.refresh, 1000);
  }

  request(action: Action): Promise<Outcome> {
    return post(`/actions?as=${this.address.persona}`, JSON.stringify(action));
  }

  upload(id: string, file: File): Promise<Outcome> {
    return post(`/uploads?id=${id}`, file);
  }

  showError(text: string): void {
    this.toast.textContent = text;
    clearTimeout(this.toastTimer);
    this.toastTimer = setTimeout(() => this.toast.replaceChildren(), TOAST_MS);
  }

  open(channelId: string): void {
    const channel = this.view.channels.find(({ id }) => id === channelId);
    if (channel) this.go({ ...this.address, place: placeOf(channel) });
    else this.showError('That channel is gone, or hidden from you.');
  }

  become(persona: Persona): void {
    this.go({ ...this.address, persona });
  }

  private go(address: Address): void {
    pushAddress(address);
    this.show(address);
  }

  private show(address: Address): void {
    const isSamePerson = address.persona === this.address.persona;
    this.address = address;
    this.sidebar.slideIn(false);
    if (isSamePerson) this.draw();
    else this.listen();
  }

  private listen(): void {
    this.events?.close();
    this.events = new EventSource(`/events?as=${this.address.persona}`);
    this.events.onerror = () => this.showError(STOPPED);
    this.events.onmessage = ({ data }: MessageEvent<string>) => {
      this.view = JSON.parse(data);
      this.refresh();
    };
  }

  /** The channel that the address names, or a thread and its channel. */
  private openChannels(): ChannelView[] {
    const { channels } = this.view;
    const named = channels.find((each) => placeOf(each) === this.address.place) ?? channels[0];
    const parent = channels.find(({ id }) => id === named?.parentId);
    return [parent, named].filter((each) => each !== undefined);
  }

  private paneOf(channel: ChannelView): Pane {
    const { id, parentId } = channel;
    const known = this.panes.get(id);
    if (known) return known;
    const controls = [iconButton('menu', 'Channels and people', () => this.sidebar.slideIn(true))];
    if (parentId) controls.push(iconButton('close', 'Close the thread', () => this.open(parentId)));
    const pane = new Pane(this, channel, controls);
    this.panes.set(id, pane);
    return pane;
  }

  private draw(): void {
    if (this.view?.me.role !== this.address.persona) return;
    const channels = this.openChannels();
    const elements = channels.map((channel) => this.paneOf(channel).element);
    for (const pane of this.panes.values()) pane.scroller.notePlace();
    arrange(this.main, elements);
    refreshTimes();
    for (const channel of channels) this.paneOf(channel).update(channel);
    this.sidebar.update(channels);
  }
}

new Playground().start();
