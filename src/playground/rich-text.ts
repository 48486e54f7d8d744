import { Marked, type MarkedToken, type Token, type TokenizerExtension } from 'marked';
import type { Rich, Style } from './page/view.js';

/** The name of a user or role, by id. */
export type Names = (id: string) => string | undefined;

type Own = { type: 'tag' | 'spoiler'; raw: string; parts: string[] };

const FENCE = /```(?:[\w+#.-]*\n)?([\s\S]+?)\n?```\n?/;
const LINE_STYLES: [RegExp, Style][] = [
  [/^-# +/, 'subtext'],
  [/^### +/, 'h3'],
  [/^## +/, 'h2'],
  [/^# +/, 'h1'],
  [/^>(?: |$)/, 'quote'],
  [/^ *[-*] +/, 'item'],
];

const styled = (style: Style, children: Rich[]): Rich => ({ kind: 'styled', style, children });

function extension(type: Own['type'], opener: string, pattern: RegExp): TokenizerExtension {
  return {
    name: type,
    level: 'inline',
    start: (source) => source.indexOf(opener),
    tokenizer(source) {
      const [raw, ...parts] = pattern.exec(source) ?? [];
      return raw ? { type, raw, parts } : undefined;
    },
  };
}

/** Makes a parser for Markdown as Discord shows it: blocks go by the line, and there are no tables, images or HTML. */
export function richText(nameOf: Names): (text: string) => Rich[] {
  const marked = new Marked({
    extensions: [
      extension('tag', '<', /^<(@[!&]?|#|t:)(-?\d{1,20})(?::([tTdDfFR]))?>/),
      extension('spoiler', '||', /^\|\|([\s\S]+?)\|\|/),
    ],
    tokenizer: { tag: () => undefined },
  });

  function tag([sign, id = '', format = 'f']: string[]): Rich {
    if (sign === 't:') return { kind: 'time', seconds: Number(id), format };
    return sign === '#' ? { kind: 'channel', id } : styled('mention', [`@${nameOf(id) ?? 'unknown'}`]);
  }

  function convert(any: Token): Rich {
    const token = any as MarkedToken | Own;
    switch (token.type) {
      case 'tag':
        return tag(token.parts);
      case 'spoiler':
        return styled('spoiler', inline(token.parts[0] ?? ''));
      case 'strong':
        return styled(token.raw.startsWith('__') ? 'u' : 'strong', token.tokens.map(convert));
      case 'em':
        return styled('em', token.tokens.map(convert));
      case 'del':
        return token.raw.startsWith('~~') ? styled('s', token.tokens.map(convert)) : token.raw;
      case 'codespan':
        return styled('code', [token.text]);
      case 'escape':
        return token.text;
      case 'link':
        return /^https?:\/\//i.test(token.href)
          ? { kind: 'link', url: token.href, children: token.tokens.map(convert) }
          : token.raw;
      default:
        return token.raw;
    }
  }

  const inline = (text: string): Rich[] => marked.Lexer.lexInline(text, marked.defaults).map(convert);

  function lines(text: string): Rich[] {
    const blocks: Rich[] = [];
    let plain: string[] = [];
    // Plain lines are parsed together, since emphasis may span them.
    const flush = (): void => {
      if (plain.length > 0) blocks.push(styled('line', inline(`${plain.join('\n')}\n`)));
      plain = [];
    };
    for (const line of text.replace(/\n$/, '').split('\n')) {
      const [marker, style] = LINE_STYLES.find(([pattern]) => pattern.test(line)) ?? [];
      if (!marker || !style) plain.push(line);
      else {
        flush();
        const rest = line.replace(marker, '');
        blocks.push(styled(style, style === 'quote' ? lines(rest) : inline(rest)));
      }
    }
    flush();
    return blocks;
  }

  return (text) =>
    text.split(FENCE).flatMap((part, index) => (index % 2 ? styled('pre', [part]) : part ? lines(part) : []));
}
