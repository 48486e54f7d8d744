import { Marked, type MarkedToken, type Token, type TokenizerExtension } from 'marked';
import type { Rich, Style } from './page/view.js';

/** The name of a user or role, by id. */
export type Names = (id: string) => string | undefined;

type Own = { type: 'tag' | 'spoiler'; raw: string; parts: string[] };

const FENCE = /```(?:([\w+#.-]*)\n)?([\s\S]+?)\n?```\n?/;
/** Whichever comes first: a code block, or the `>>>` that quotes all that follows it. */
const BLOCK = new RegExp(`${FENCE.source}|^>>>(?: |\\n)`, 'm');
const QUOTE = /^>(?: |$)/;
const ITEM = /^( *)(?:[-*]|(\d{1,9})\.) +/;
const HEADINGS: [RegExp, Style][] = [
  [/^-# +/, 'subtext'],
  [/^### +/, 'h3'],
  [/^## +/, 'h2'],
  [/^# +/, 'h1'],
];

const indentOf = (line: string): number => line.search(/\S/);
const isPlain = (line: string): boolean =>
  !QUOTE.test(line) && !ITEM.test(line) && !HEADINGS.some(([marker]) => marker.test(line));

/** Removes and returns the first lines, for as long as they fit. */
function takeWhile(lines: string[], fits: (line: string) => boolean): string[] {
  const end = lines.findIndex((line) => !fits(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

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

  /** An item holds the lines after it that are indented further. */
  function takeList(lines: string[]): Rich {
    const [, , start] = ITEM.exec(lines[0] ?? '') ?? [];
    const items: Rich[][] = [];
    for (;;) {
      const [marker, indent = '', number] = ITEM.exec(lines[0] ?? '') ?? [];
      if (!marker || Boolean(number) !== Boolean(start)) break;
      const first = (lines.shift() ?? '').slice(marker.length);
      const inner = takeWhile(lines, (line) => indentOf(line) > indent.length);
      items.push([...inline(first), ...blocksOf(inner.map((line) => (ITEM.test(line) ? line : line.trimStart())))]);
    }
    return { kind: 'list', start: start === undefined ? undefined : Number(start), items };
  }

  /** Removes the lines of the first block, and returns it. Quotes do not nest. */
  function takeBlock(lines: string[], isQuoted: boolean): Rich {
    const [first = ''] = lines;
    if (ITEM.test(first)) return takeList(lines);
    if (QUOTE.test(first) && !isQuoted) {
      const quoted = takeWhile(lines, (line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ''));
      return styled('quote', blocksOf(quoted, true));
    }
    lines.shift();
    const heading = HEADINGS.find(([marker]) => marker.test(first));
    if (heading) return styled(heading[1], inline(first.replace(heading[0], '')));
    // Plain lines are parsed together, since emphasis may span them.
    return styled('line', inline(`${[first, ...takeWhile(lines, isPlain)].join('\n')}\n`));
  }

  function blocksOf(lines: string[], isQuoted = false): Rich[] {
    const blocks: Rich[] = [];
    while (lines.length > 0) blocks.push(takeBlock(lines, isQuoted));
    return blocks;
  }

  function parse(text: string, isQuoted: boolean): Rich[] {
    const match = (isQuoted ? FENCE : BLOCK).exec(text);
    const before = text.slice(0, match?.index);
    const blocks = before ? blocksOf(before.replace(/\n$/, '').split('\n'), isQuoted) : [];
    if (!match) return blocks;
    const [whole, language, code] = match;
    const after = text.slice(match.index + whole.length);
    if (code === undefined) return [...blocks, styled('quote', parse(after, true))];
    return [...blocks, { kind: 'code', text: code, language }, ...parse(after, isQuoted)];
  }

  return (text) => parse(text, false);
}
