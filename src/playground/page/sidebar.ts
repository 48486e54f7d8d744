import { avatar, button, div, h, icon, type Page, span } from './dom.js';
import type { ChannelView, Persona } from './view.js';

export function channelLinks(page: Page, open: (string | undefined)[], unread: string[]): HTMLElement[] {
  const { channels } = page.view;
  const item = ({ id, name, kind }: ChannelView): HTMLElement => {
    const className = `channel ${kind}${unread.includes(id) ? ' unread' : ''}`;
    const element = button(className, () => page.open(id), icon(kind), span('', name));
    return Object.assign(element, { ariaCurrent: String(open.includes(id)) });
  };
  const withThreads = (parent: ChannelView): ChannelView[] => [
    parent,
    ...channels.filter(({ parentId }) => parentId === parent.id),
  ];
  return [
    h('h3', '', {}, 'Channels'),
    ...channels
      .filter(({ kind }) => kind === 'text')
      .flatMap(withThreads)
      .map(item),
    h('h3', '', {}, 'Direct messages'),
    ...channels.filter(({ kind }) => kind === 'dm').map(item),
  ];
}

export function personSwitch({ view }: Page, become: (persona: Persona) => void): HTMLElement[] {
  return [
    h('h3', '', {}, 'You are'),
    ...view.people.map((person) => {
      const choose = (): void => become(person.role as Persona);
      const element = button('person', choose, avatar(person), span('name', person.name), span('muted', person.role));
      return Object.assign(element, { ariaPressed: String(person.id === view.me.id) });
    }),
  ];
}

export function modelNote({ view: { model } }: Page): HTMLElement {
  if (model) return div('model', span('name', model), 'answers here. Nothing is sent to Discord.');
  return div(
    'model demo',
    span('name', 'Scripted demo model'),
    'The bot is real; its words are canned. Set a model key or HEDDLE_MODEL for real ones.',
  );
}
