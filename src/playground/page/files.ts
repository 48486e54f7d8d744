import { button, div, h, icon, iconButton, showDialog, span } from './dom.js';
import type { Page } from './page.js';
import { codeBlock } from './text.js';
import type { FileView } from './view.js';

/** Laying out more than this would freeze the page. */
const SHOWN_CHARS = 200_000;

async function showText(page: Page, { name, url }: FileView): Promise<void> {
  const response = await fetch(url).catch(() => undefined);
  if (!response?.ok) return page.showError(`${name} can't be loaded. Is the playground still running?`);
  const text = await response.text();
  const dialog = showDialog(
    'viewer',
    name,
    h(
      'header',
      '',
      {},
      h('h2', '', {}, name),
      h('a', 'button', { href: url, download: name }, 'Download'),
      iconButton('close', 'Close', () => dialog.close()),
    ),
    codeBlock(text.slice(0, SHOWN_CHARS), name.split('.').at(-1)),
    text.length > SHOWN_CHARS && div('muted', 'This is the start of the file. Download it for the rest.'),
  );
}

/** An image is shown, a text file opens in the page, and anything else is a download. */
export function attachment(page: Page, file: FileView): HTMLElement {
  const { name, bytes, url, kind } = file;
  const download = { href: url, download: name };
  const size = bytes < 1024 ? `${bytes} B` : `${Math.round(bytes / 1024)} KB`;
  const label = [icon('file'), span('link', name), span('muted', size)];
  switch (kind) {
    case 'image':
      return h('a', 'image', download, h('img', '', { src: url, alt: name }));
    case 'text':
      return button('file', () => showText(page, file), ...label);
    case 'binary':
      return h('a', 'file', download, ...label);
  }
}
