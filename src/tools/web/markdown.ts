import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type Turndown from 'turndown';
import { messageOf, Refusal } from '../../base/errors.js';

const WORKER_HEAP_MB = 384;

export interface Converted {
  text: string;
  cut?: string;
}

/** Converts on a thread of its own, since a large page takes seconds and a hostile one never finishes. */
export async function toMarkdown(html: string, url: string, signal: AbortSignal): Promise<Converted> {
  signal.throwIfAborted();
  const source = `
    const { parentPort, workerData: { html, url, from } } = require('node:worker_threads');
    parentPort.postMessage((${convert.toString()})(html, url, require('node:module').createRequire(from)));`;
  const worker = new Worker(source, {
    eval: true,
    execArgv: [],
    workerData: { html, url, from: import.meta.url },
    resourceLimits: { maxOldGenerationSizeMb: WORKER_HEAP_MB },
  });
  try {
    const [converted] = await once(worker, 'message', { signal });
    return converted;
  } catch (error) {
    throw new Refusal(`The page's HTML is too complex to read (${messageOf(error)}). Try another source.`);
  } finally {
    await worker.terminate();
  }
}

/** The part of the DOM that is used here. */
interface Element {
  textContent: string;
  getAttribute(name: string): string | null;
  querySelectorAll(selector: string): ArrayLike<Element>;
  remove(): void;
}

/** Is sent to the worker as source text, so it can use nothing else from this file. */
function convert(html: string, url: string, load: NodeJS.Require): Converted {
  const maxElements = 30_000;
  const all = (parent: Element, selector: string): Element[] => Array.from(parent.querySelectorAll(selector));
  const oneLine = (text: string): string => text.replace(/\s+/g, ' ').trim();

  const document: Element & { title: string; body?: Element } = load('@mixmark-io/domino').createDocument(html, true);
  // A frameset has no body.
  const { body } = document;
  if (!body) return { text: '' };
  const title = oneLine(document.title);
  const absolute = (link: string, base: string): string => (URL.canParse(link, base) ? new URL(link, base).href : url);
  const base = absolute(all(document, 'base[href]')[0]?.getAttribute('href') ?? '', url);
  const unread = 'script, style, noscript, template, svg, iframe, nav, body > footer';
  for (const element of all(body, unread)) element.remove();
  const excess = all(body, '*').slice(maxElements).reverse();
  for (const element of excess) element.remove();

  const Converter: typeof Turndown = load('turndown');
  const converter = new Converter({ headingStyle: 'atx', bulletListMarker: '-' });
  // A model reads this, and backslashes before every `_` and `*` would corrupt the names that it copies.
  converter.escape = (text) => text;
  const rule = (filter: Turndown.Filter, write: (content: string, element: Element) => string): void => {
    converter.addRule(String(filter), { filter, replacement: (content, node) => write(content, node) });
  };
  rule('a', (content, link) => {
    const href = link.getAttribute('href') ?? '#';
    if (/^(#|data:|javascript:)/i.test(href) || !content.trim()) return content;
    return `[${oneLine(content)}](${absolute(href, base)})`;
  });
  rule('img', (_, image) => (image.getAttribute('alt') ? `(image: ${oneLine(image.getAttribute('alt') ?? '')})` : ''));
  rule('pre', (_, block) => {
    const fence = '`'.repeat(Math.max(2, ...(block.textContent.match(/`{3,}/g) ?? []).map((run) => run.length)) + 1);
    return `\n\n${fence}\n${block.textContent.trimEnd()}\n${fence}\n\n`;
  });
  rule(['td', 'th'], (content) =>
    // A cell with several blocks is there for layout, and would be unreadable on one line.
    content.trim().includes('\n\n') ? `\n\n${content.trim()}\n\n` : ` ${oneLine(content).replaceAll('|', '\\|')} |`,
  );
  rule('tr', (content) => `\n|${content}\n`);

  const text = converter.turndown(body);
  return {
    text: title ? `# ${title}\n\n${text}` : text,
    cut: excess.length > 0 ? `It has more than ${maxElements} elements.` : undefined,
  };
}
