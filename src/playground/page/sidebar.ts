import { avatar, button, div, h, icon, span } from './dom.js';
import type { Page } from './page.js';
import { keyed, patch } from './patch.js';
import { isUnread } from './unread.js';
import type { ChannelView, View } from './view.js';

function modelNote({ model }: View): HTMLElement {
  if (model) return div('model', span('name', model), 'answers here. Nothing is sent to Discord.');
  return div(
    'model demo',
    span('name', 'Scripted demo model'),
    'The bot is real; its words are canned. Set a model key or HEDDLE_MODEL for real ones.',
  );
}

/** The channels, the model, and the people that you can be. On a phone it slides in over the page. */
export class Sidebar {
  readonly element = h('aside');
  readonly scrim = h('div', 'scrim', { onclick: () => this.slideIn(false) });

  constructor(private readonly page: Page) {}

  slideIn(isShown: boolean): void {
    document.body.classList.toggle('menu-open', isShown);
  }

  update(open: ChannelView[]): void {
    const { channels, people } = this.page.view;
    const inServer = channels
      .filter(({ kind }) => kind === 'text')
      .flatMap((parent) => [parent, ...channels.filter(({ parentId }) => parentId === parent.id)]);
    const link = (channel: ChannelView): HTMLElement => this.channelLink(channel, open.includes(channel));
    patch(
      this.element,
      div('brand', avatar({ name: '', role: 'bot' }), h('h1', '', {}, 'Heddle'), span('muted', 'playground')),
      h(
        'nav',
        '',
        { ariaLabel: 'Channels' },
        h('h3', '', {}, 'Channels'),
        ...inServer.map(link),
        h('h3', '', {}, 'Direct messages'),
        ...channels.filter(({ kind }) => kind === 'dm').map(link),
      ),
      modelNote(this.page.view),
      div('people', h('h3', '', {}, 'You are'), ...people.map((person) => this.personButton(person))),
    );
  }

  private channelLink(channel: ChannelView, isOpen: boolean): HTMLElement {
    const { id, name, kind } = channel;
    const element = button(`channel ${kind}`, () => this.page.open(id), icon(kind), span('', name));
    element.classList.toggle('unread', !isOpen && isUnread(channel));
    element.ariaCurrent = String(isOpen);
    return keyed(id, element);
  }

  private personButton(person: View['me']): HTMLElement {
    const { id, name, role } = person;
    const element = button(
      'person',
      () => this.page.become(role),
      avatar(person),
      span('name', name),
      span('muted', role),
    );
    element.ariaPressed = String(id === this.page.view.me.id);
    return element;
  }
}
