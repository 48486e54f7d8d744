import { button, div, h } from './dom.js';
import type { ChannelView, View } from './view.js';

const ABOUT =
  'Heddle is a Discord bot that hands work to background sub-agents, each with a card and a thread of its own. ' +
  'This page stands in for Discord, with the real bot behind it.';

/** What stands above the first message of a channel or thread. */
export function intro(view: View, channel: ChannelView, tryExample: (text: string) => unknown): HTMLElement {
  const { name, kind, topic, parentId, examples } = channel;
  const parent = view.channels.find(({ id }) => id === parentId);
  if (parent) return div('intro muted', `The start of this thread in #${parent.name}`);
  return div(
    'intro',
    h('h3', '', {}, kind === 'dm' ? `You and ${name}` : `Welcome to #${name}`),
    h('p', '', {}, ABOUT),
    h('p', 'topic', {}, topic),
    h('p', 'muted', {}, view.model ? 'Try one of these:' : 'A scripted demo model answers here. Try one of these:'),
    div('examples', ...examples.map((text) => button('example', () => tryExample(text), text))),
  );
}
