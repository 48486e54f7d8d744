// HTML as Markdown, for web pages and for Word documents.
import { createRequire } from 'node:module';
import Turndown from 'turndown';
import { fenced } from '../../../base/text/markdown.js';
import { tableRow } from './table-row.js';

/** The part of the DOM that is used here. */
export interface Element {
  textContent: string;
  children: ArrayLike<Element>;
  getAttribute(name: string): string | null;
  querySelectorAll(selector: string): ArrayLike<Element>;
  remove(): void;
}

/** A frameset has no body. */
export type HtmlDocument = Element & { title: string; body?: Element };

/** No table has more columns, whatever a `colspan` claims. */
const MAX_SPAN = 100;

export const all = (parent: Element, selector: string): Element[] => Array.from(parent.querySelectorAll(selector));
export const collapse = (text: string): string => text.replace(/\s+/g, ' ').trim();

export function parseHtml(html: string): HtmlDocument {
  // The types that it ships are declared under another name, so it can't be imported.
  return createRequire(import.meta.url)('@mixmark-io/domino').createDocument(html, true);
}

/** Links are made absolute against `base`. */
export function toMarkdown(body: Element, base?: string): string {
  const converter = new Turndown({ headingStyle: 'atx', bulletListMarker: '-' });
  // A model reads this, and backslashes before every `_` and `*` would corrupt the names that it copies.
  converter.escape = (text) => text;
  const rule = (filter: Turndown.Filter, write: (content: string, element: Element) => string): void => {
    converter.addRule(String(filter), { filter, replacement: (content, node) => write(content, node) });
  };
  rule('a', (content, link) => {
    const href = link.getAttribute('href') ?? '#';
    if (/^(#|data:|javascript:)/i.test(href) || !content.trim() || !URL.canParse(href, base)) return content;
    return `[${collapse(content)}](${new URL(href, base).href})`;
  });
  rule('img', (_, image) => {
    const description = collapse(image.getAttribute('alt') ?? '');
    return description && `(image: ${description})`;
  });
  rule(['s', 'del'], (content) => `~~${content}~~`);
  rule('pre', (_, block) => `\n\n${fenced(block.textContent.trimEnd())}\n\n`);
  const converted = new Map<Element, string>();
  rule(['td', 'th', 'caption'], (content, cell) => {
    converted.set(cell, content);
    return `\n\n${content.trim()}\n\n`;
  });
  rule('table', (content, table) => `\n\n${isLayout(table) ? content : dataTable(table, converted)}\n\n`);
  return converter.turndown(body);
}

/** A table that arranges a page would be unreadable as rows. */
function isLayout(table: Element): boolean {
  return (
    table.getAttribute('role') === 'presentation' ||
    all(table, 'td, th').length < 2 ||
    all(table, 'table').length > 0 ||
    (all(table, 'th').length === 0 && all(table, 'h1, h2, h3, pre').length > 0)
  );
}

/** Keeps each value under its heading: a cell that spans rows is repeated, and one that spans columns is padded. */
function dataTable(table: Element, converted: Map<Element, string>): string {
  const rows = all(table, 'tr');
  const grid = rows.map((): string[] => []);
  const span = (cell: Element, name: string): number => Math.max(1, Math.floor(Number(cell.getAttribute(name)) || 1));
  for (const [y, row] of rows.entries()) {
    let x = 0;
    for (const cell of Array.from(row.children)) {
      while (grid[y]?.[x] !== undefined) x++;
      const width = Math.min(span(cell, 'colspan'), MAX_SPAN);
      for (const cells of grid.slice(y, y + span(cell, 'rowspan'))) {
        for (let i = 0; i < width; i++) cells[x + i] = i === 0 ? (converted.get(cell) ?? '') : '';
      }
    }
  }
  const captions = all(table, 'caption').map((caption) => collapse(converted.get(caption) ?? ''));
  const lines = grid
    .filter((cells) => cells.length > 0)
    .map((cells) => tableRow(Array.from(cells, (cell) => cell ?? '')));
  return [...captions, ...lines].join('\n');
}
