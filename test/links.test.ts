import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { marked } from 'marked';
import { expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '..');
const pagesIn = (folder: string) =>
  readdirSync(folder).flatMap((name) => (name.endsWith('.md') ? join(folder, name) : []));

function tokensOf(page: string) {
  const tokens: any[] = [];
  void marked.walkTokens(marked.lexer(readFileSync(page, 'utf8')), (token) => void tokens.push(token));
  return tokens;
}

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  tokensOf(page)
    .filter(({ type }) => type === 'heading')
    .map(({ text }) =>
      text
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );

test("the manual's links, anchors and paths of source files all lead somewhere", () => {
  const broken: string[] = [];
  for (const page of [...pagesIn(ROOT), ...pagesIn(join(ROOT, 'docs'))]) {
    for (const { type, href, text } of tokensOf(page)) {
      const isSource = type === 'codespan' && /^(src|test|scripts)\/[\w./-]+$/.test(text) && !/word-count/.test(text);
      if (isSource && !existsSync(join(ROOT, text))) broken.push(`${page}: ${text}`);
      if (!href || URL.canParse(href)) continue;
      const [path, anchor] = href.split('#');
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(target) || (anchor && !anchorsOf(target).includes(anchor))) broken.push(`${page}: ${href}`);
    }
  }
  expect(broken).toEqual([]);
});
