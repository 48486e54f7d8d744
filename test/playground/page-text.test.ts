import fc from 'fast-check';
import { expect, test } from 'vitest';
import { richText } from '../../src/playground/rich-text.js';

const parse = richText((id) => ({ 7: 'Milo' })[id]);

function sketch(nodes) {
  const each = (node) => {
    if (typeof node === 'string') return node.replace(/\n$/, '');
    if (node.kind === 'styled') return `${node.style}(${sketch(node.children)})`;
    if (node.kind === 'code') return `pre${node.language ? `.${node.language}` : ''}(${node.text})`;
    if (node.kind === 'list') return `list${node.start ?? ''}(${node.items.map(sketch).join(',')})`;
    return node.kind === 'link' ? `link(${node.url} ${sketch(node.children)})` : `${Object.values(node).join(':')}`;
  };
  return nodes.map(each).join('');
}

test.each([
  ['**a** __b__ *c* ~~d~~ ||e|| `f<`', 'line(strong(a) u(b) em(c) s(d) spoiler(e) code(f<))'],
  ['# a\n-# b\n> - c\nd', 'h1(a)subtext(b)quote(list(c))line(d)'],
  ['- a\n  - b\n    * c\n  - d\n- e\nf', 'list(alist(blist(c),d),e)line(f)'],
  ['3. a\n   - b\n   more\n4. c\n- d', 'list3(alist(b)line(more),c)list(d)'],
  ['> - a\n>  - b\n> > c', 'quote(list(alist(b))line(> c))'],
  ['a\n>>> b\n\n- c\n```\nd\n```\n>>> e', 'line(a)quote(line(b\n)list(c)pre(d)line(>>> e))'],
  ['```py\n>>> 1\n```\na >>> b', 'pre.py(>>> 1)line(a >>> b)'],
  ['a\n```js\n**b**\n```\nc', 'line(a)pre.js(**b**)line(c)'],
  ['<@7> <@8> <#9> <t:60:R> `<@7>`', 'line(mention(@Milo) mention(@unknown) channel:9 time:60:R code(<@7>))'],
  ['[a](https://a.example) \\*b\\* ~1 to ~2', 'line(link(https://a.example a) *b* ~1 to ~2)'],
  ['<b>a &amp; b</b> [c](javascript:d) ![e](f)', 'line(<b>a &amp; b</b> [c](javascript:d) ![e](f))'],
])('%j', (text, expected) => {
  expect(sketch(parse(text))).toBe(expected);
});

test('no word is lost, and every link is to the web', () => {
  const marks = [
    '*',
    '**',
    '_',
    '`',
    '```',
    '||',
    '~~',
    '\n',
    ' ',
    '> ',
    '- ',
    '-# ',
    '>>> ',
    '\n  - ',
    '1. ',
    '<',
    '>',
    '[',
    '](data:x)',
    '\\',
  ];
  const pieces = fc.array(fc.constantFrom(...marks, 'é'), { maxLength: 30 });
  const property = fc.property(pieces, (parts) => {
    const text = parts.join('');
    const shown = JSON.stringify(parse(text));
    expect(shown.split('é').length).toBe(text.split('é').length);
    expect(shown).not.toContain('"link"');
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
