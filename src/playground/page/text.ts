import { button, h, icon, span } from './dom.js';
import type { Page } from './page.js';
import type { Rich } from './view.js';

const UNITS = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
] as const;

const TIME_FORMATS: Record<string, Intl.DateTimeFormatOptions> = {
  t: { timeStyle: 'short' },
  T: { timeStyle: 'medium' },
  d: { dateStyle: 'short' },
  D: { dateStyle: 'long' },
  f: { dateStyle: 'long', timeStyle: 'short' },
  F: { dateStyle: 'full', timeStyle: 'short' },
};

export function timeText(ms: number, format: string): string {
  if (format !== 'R') return new Date(ms).toLocaleString(undefined, TIME_FORMATS[format]);
  const seconds = (ms - Date.now()) / 1000;
  const [unit, size] = UNITS.find((each) => Math.abs(seconds) >= each[1]) ?? ['second', 1];
  return new Intl.RelativeTimeFormat().format(Math.round(seconds / size), unit);
}

export function refreshTimes(): void {
  for (const time of document.querySelectorAll<HTMLElement>('[data-relative]')) {
    const text = timeText(Number(time.dataset.relative), 'R');
    if (time.textContent !== text) time.textContent = text;
  }
}

/** A link to a Discord channel opens that channel here. */
export function link(page: Page, className: string, url: string, ...children: (Node | string)[]): HTMLElement {
  const channelId = /^https:\/\/discord\.com\/channels\/[^/]+\/(\d+)/.exec(url)?.[1];
  if (channelId) return button(className, () => page.open(channelId), ...children);
  return h('a', className, { href: url, title: url, target: '_blank', rel: 'noreferrer' }, ...children);
}

const DIFF_LINES: [RegExp, string][] = [
  [/^(diff |index |--- |\+\+\+ |@@)/, 'diff-heading'],
  [/^\+/, 'diff-added'],
  [/^-/, 'diff-removed'],
];

/** Text in a fixed width, with colours if it is a diff. `language` may also be a file's extension. */
export function codeBlock(text: string, language = ''): HTMLElement {
  if (!/^(diff|patch)$/i.test(language)) return span('md-pre', text);
  const block = span('md-pre diff');
  for (const line of text.split(/(?<=\n)/)) {
    block.append(span(DIFF_LINES.find(([pattern]) => pattern.test(line))?.[1] ?? '', line));
  }
  return block;
}

export function rich(page: Page, nodes: Rich[]): (Node | string)[] {
  return nodes.map((node) => {
    if (typeof node === 'string') return node;
    switch (node.kind) {
      case 'styled':
        return span(`md-${node.style}`, ...rich(page, node.children));
      case 'code':
        return codeBlock(node.text, node.language);
      case 'list': {
        const items = node.items.map((item) => h('li', '', {}, ...rich(page, item)));
        return node.start === undefined ? h('ul', '', {}, ...items) : h('ol', '', { start: node.start }, ...items);
      }
      case 'link':
        return link(page, 'link', node.url, ...rich(page, node.children));
      case 'channel': {
        const { kind = 'text', name = 'unknown' } = page.view.channels.find(({ id }) => id === node.id) ?? {};
        return button('md-mention', () => page.open(node.id), icon(kind), name);
      }
      case 'time': {
        const ms = node.seconds * 1000;
        const time = h('time', 'md-time', { title: timeText(ms, 'F') }, timeText(ms, node.format));
        if (node.format === 'R') time.dataset.relative = String(ms);
        return time;
      }
    }
  });
}
