// Makes elements. A string always becomes a text node: nothing on this page is ever parsed as HTML.
import type { PersonView } from './view.js';

export type Child = Node | string | false | undefined;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = '',
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export const div = (className: string, ...children: Child[]): HTMLElement => h('div', className, {}, ...children);
export const span = (className: string, ...children: Child[]): HTMLElement => h('span', className, {}, ...children);

export function button(className: string, onClick: () => unknown, ...children: Child[]): HTMLButtonElement {
  return h('button', className, { type: 'button', onclick: () => void onClick() }, ...children);
}

const ICONS = {
  text: 'M5 9h15M4 15h15M10 4 8 20M16 4l-2 16',
  thread: 'M20 12a8 8 0 0 1-11.6 7.1L4 20l1-4.2A8 8 0 1 1 20 12Z',
  dm: 'M16 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0v1.5a2.5 2.5 0 0 0 5 0V12a9 9 0 1 0-3.5 7.1',
  menu: 'M4 7h16M4 12h16M4 17h16',
  close: 'm6 6 12 12M18 6 6 18',
  plus: 'M12 5v14M5 12h14',
  send: 'M12 19V5m-6 6 6-6 6 6',
  down: 'M12 5v14m-6-6 6 6 6-6',
  file: 'M14 3H6v18h12V7l-4-4v4h4M9 13h6M9 17h4',
};

export function icon(name: keyof typeof ICONS): SVGElement {
  const svg = document.createElementNS('http://www.w3.org/2000/svg', 'svg');
  svg.setAttribute('viewBox', '0 0 24 24');
  svg.ariaHidden = 'true';
  svg.appendChild(document.createElementNS('http://www.w3.org/2000/svg', 'path')).setAttribute('d', ICONS[name]);
  return svg;
}

export function iconButton(name: keyof typeof ICONS, label: string, onClick: () => unknown): HTMLButtonElement {
  const element = button(`icon ${name}`, onClick, icon(name));
  element.ariaLabel = label;
  element.title = label;
  return element;
}

export function avatar({ name, role }: Pick<PersonView, 'name' | 'role'>): HTMLElement {
  return role === 'bot' ? h('img', 'avatar', { src: '/logo.svg', alt: '' }) : span(`avatar ${role}`, name.slice(0, 1));
}

/** Opens a dialog over the page. It is removed once it closes. */
export function showDialog(className: string, label: string, ...children: Child[]): HTMLDialogElement {
  const dialog = h('dialog', className, { ariaLabel: label, onclose: () => dialog.remove() }, ...children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
