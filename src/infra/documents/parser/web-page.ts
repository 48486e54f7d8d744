import { oneLine } from '../../../base/text/shorten.js';
import type { Document } from '../types.js';
import { all, collapse, type Element, parseHtml, toMarkdown } from './html.js';

const MAX_ELEMENTS = 30_000;
const UNREAD = 'script, style, noscript, template, svg, iframe, nav';

/** Where pages say who wrote them and when: in `<meta>` tags, or in JSON-LD under the first name. */
const CREDITS = {
  Author: ['author', 'article:author', 'citation_author', 'dc.creator'],
  Published: ['datePublished', 'article:published_time', 'citation_publication_date', 'dc.date', 'date'],
  Updated: ['dateModified', 'article:modified_time'],
} as const;

export function parseWebPage(html: string, url: string): Document {
  const page = parseHtml(html);
  const { body } = page;
  if (!body) return { text: '' };
  const title = collapse(page.title);
  const credits = creditsOf(page);
  const base = all(page, 'base[href]')[0]?.getAttribute('href') ?? '';
  for (const element of all(body, UNREAD)) element.remove();
  for (const footer of all(body, 'body > footer')) {
    if (all(footer, 'time, address, [rel=author]').length === 0) footer.remove();
  }
  const excess = all(body, '*').slice(MAX_ELEMENTS).reverse();
  for (const element of excess) element.remove();
  for (const time of all(body, 'time[datetime]')) addDate(time);
  const text = toMarkdown(body, URL.canParse(base, url) ? new URL(base, url).href : url);
  return {
    text: [title && `# ${title}`, credits, text].filter(Boolean).join('\n\n'),
    cut: excess.length > 0 ? `It has more than ${MAX_ELEMENTS} elements.` : undefined,
  };
}

/** "Yesterday" means nothing without the date behind it. */
function addDate(time: Element): void {
  if (!/\d{4}/.test(time.textContent)) time.textContent += ` (${time.getAttribute('datetime')})`;
}

function creditsOf(page: Element): string {
  const tags = all(page, 'meta[content]');
  const linked = all(page, 'script[type="application/ld+json"]').flatMap(({ textContent }) => itemsOf(textContent));
  const tagged = (name: string): unknown[] =>
    tags
      .filter((tag) =>
        ['name', 'property', 'itemprop'].some((key) => tag.getAttribute(key)?.toLowerCase() === name.toLowerCase()),
      )
      .map((tag) => tag.getAttribute('content'));
  const lines = Object.entries(CREDITS).flatMap(([label, names]) => {
    const sources = [...linked.map((item) => item?.[names[0]]), ...names.map(tagged)];
    const value = sources.map(wordsOf).find(Boolean);
    return value ? `${label}: ${oneLine(value, 300)}` : [];
  });
  return lines.join('\n');
}

function itemsOf(json: string): (Record<string, unknown> | null)[] {
  try {
    return [JSON.parse(json)].flat().flatMap((item) => item['@graph'] ?? item);
  } catch {
    return [];
  }
}

/** A value is a text, something with a name, or a list of those. */
function wordsOf(value: unknown): string {
  if (Array.isArray(value)) return [...new Set(value.map(wordsOf).filter(Boolean))].join(', ');
  if (typeof value === 'object' && value && 'name' in value) return wordsOf(value.name);
  return typeof value === 'string' ? value.trim() : '';
}
