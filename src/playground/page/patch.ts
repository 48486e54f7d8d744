// Changes what is on the page in place, so that focus, selection and a press under way outlast an update.
import { type Child, div } from './dom.js';

/** Names an element among its siblings, so that `patch` never turns it into another: Stop into Log, say. */
export function keyed<Keyed extends HTMLElement>(key: string, element: Keyed): Keyed {
  element.dataset.key = key;
  return element;
}

function identityOf(node: Node): string {
  if (!(node instanceof HTMLElement)) return node.nodeName;
  return `${node.nodeName} ${node.dataset.key ?? node.className}`;
}

/** Makes `children` the children of `parent`. Those that are there already are not moved, which would blur them. */
export function arrange(parent: Node, children: Node[]): void {
  const wanted = new Set(children);
  for (const child of Array.from(parent.childNodes)) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function patchNode(shown: Node, fresh: Node): void {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    // The content security policy allows styles from scripts, but not as attributes.
    if (name !== 'style' && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  if (shown instanceof HTMLElement && fresh instanceof HTMLElement) {
    if (fresh.style.cssText) shown.style.cssText = fresh.style.cssText;
    shown.onclick = fresh.onclick;
  }
  patchChildren(shown, fresh);
}

function patchChildren(shown: Node, fresh: Node): void {
  const unused = Array.from(shown.childNodes);
  const children = Array.from(fresh.childNodes, (child) => {
    const index = unused.findIndex((each) => identityOf(each) === identityOf(child));
    const [kept] = index < 0 ? [] : unused.splice(index, 1);
    if (kept) patchNode(kept, child);
    return kept ?? child;
  });
  arrange(shown, children);
}

/** Gives `element` these children, reusing the nodes that it has. Of their handlers, only `onclick` is carried over. */
export function patch(element: Element, ...children: Child[]): void {
  patchChildren(element, div('', ...children));
}
