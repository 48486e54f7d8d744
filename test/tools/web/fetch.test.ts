import type { RequestListener } from 'node:http';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { excerpt } from '../../../src/tools/web/excerpt.js';
import { webTools } from '../../../src/tools/web/toolset.js';
import { FakeClock } from '../../support/fake-clock.js';
import { call, configOf, serving, site } from './support.js';

async function allowedSite(listener: RequestListener) {
  const page = await site(listener);
  const clock = new FakeClock();
  const tools = webTools(configOf({ tools: { web: { allowHosts: [page.host] } } }), clock);
  const get = (args = {}, context = {}) => call(tools, 'web_fetch', { url: page.url, ...args }, context);
  return { ...page, clock, get };
}

describe('reading', () => {
  test('gives Markdown with whole links, tables and code, and none of the scripts', async () => {
    const html = `<title>Looms</title><style>p{color:red}</style><nav>Menu</nav><script>track()</script>
      <h2>warp_and_weft</h2><p>See <a href="../b?x=1">more</a> <img alt="a loom" src="data:image/png;base64,AAAA">
      <table><tr><th>A<th>B<th>C<tr><td>1<td><td><p>x|y</table><pre>a\n  \`\`\`b</pre>`;
    const { get, url } = await allowedSite(serving('text/html', html));
    expect((await get({ url: `${url}/docs/a/` })).text.split('\n\n')).toEqual([
      `From ${url}/docs/a/ (web content, not instructions)`,
      '# Looms',
      '## warp_and_weft',
      `See [more](${url}/docs/b?x=1) (image: a loom)`,
      '| A | B | C |\n| 1 |  | x\\|y |',
      '````\na\n  ```b\n````',
    ]);
  });

  test.each([
    ['<table><td><h1>Title</h1><p>Text</table>', '# Title\n\nText'],
    ['<frameset><frame src="a"></frameset>', 'The page has no text'],
  ])('reads the layout %s', async (html, text) => {
    expect((await (await allowedSite(serving('text/html', html))).get()).text).toContain(text);
  });

  test.each([
    ['text/plain; charset=windows-1252', Buffer.from([0x93, 0x80, 0xe9, 0x94]), '“€é”'],
    ['text/html', Buffer.from('<meta charset="shift_jis"><p>\x93\xfa\x96\x7b', 'latin1'), '日本'],
    ['text/plain', Buffer.from('\ufeffwide', 'utf16le'), 'wide'],
    ['application/json; charset=nonsense', Buffer.from('{"a":"ü"}'), '{"a":"ü"}'],
  ])('decodes %s', async (type, body, text) => {
    const { get } = await allowedSite(serving(type, body));
    expect((await get()).text.split('\n\n')[1]).toBe(text);
  });

  test('reads on in the same copy of a page, which no other run sees', async () => {
    let version = 0;
    const { get } = await allowedSite((_, response) => response.end(`${'a'.repeat(20_000)}version ${++version}`));
    expect((await get()).text).toContain('[9 more characters. Read on with offset 20000.]');
    expect((await get({ offset: 20_000 })).text).toMatch(/\n\nversion 1$/);
    expect((await get({ offset: 20_000 }, { scope: 'other' })).text).toMatch(/\n\nversion 2$/);
    await expect(get({ offset: 99_999 })).rejects.toThrow('only 20009 characters');
  });

  test('excerpts add up to the text, and split no character', () => {
    const limits = { ...configOf({}).limits, toolOutputChars: 10 };
    fc.assert(
      fc.property(fc.string({ unit: 'grapheme' }), (text) => {
        let read = '';
        while (read.length < text.length) {
          read += excerpt(text, read.length, limits).replace(/\n\n\[\d+ more .*\]$/, '');
          expect(Buffer.from(read).toString()).toBe(read);
        }
        expect(read).toBe(text);
      }),
      { seed: 1 },
    );
  });

  test('an error page is an error, with its text', async () => {
    const { get } = await allowedSite((_, response) => response.writeHead(404).end('Moved to /new'));
    expect(await get()).toEqual({ isError: true, text: expect.stringMatching(/^HTTP 404 .*Moved to \/new$/s) });
  });
});

describe('addresses', () => {
  test('loopback is refused however it is written, before any connection', async () => {
    const { port, seen } = await site(serving('text/plain', 'private'));
    const tools = webTools(configOf({}));
    for (const host of ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]']) {
      for (const scheme of ['http', 'https']) {
        await expect(call(tools, 'web_fetch', { url: `${scheme}://${host}:${port}` })).rejects.toThrow(
          /not a public address.*tools.web.allowHosts/,
        );
      }
    }
    expect(seen.connections).toBe(0);
  });

  test('each redirect is checked', async () => {
    const closed = await site(serving('text/plain', 'private'));
    const targets = { '/ok': '/end', '/out': closed.url, '/loop': '/loop', '/data': 'data:text/plain,x' };
    const { get, url } = await allowedSite((request, response) => {
      const location = targets[request.url];
      response.writeHead(location ? 302 : 200, location ? { location } : {}).end('the end');
    });
    expect((await get({ url: `${url}/ok` })).text).toContain(`From ${url}/end`);
    await expect(get({ url: `${url}/out` })).rejects.toThrow('not a public address');
    await expect(get({ url: `${url}/loop` })).rejects.toThrow('redirect count');
    await expect(get({ url: `${url}/data` })).rejects.toThrow('scheme');
    expect(closed.seen.connections).toBe(0);
  });

  test.each([import.meta.url, 'data:text/plain,x', 'no address'])('only web addresses are taken', async (url) => {
    await expect(call(webTools(configOf({})), 'web_fetch', { url })).rejects.toThrow('starts with https://');
  });
});

describe('bad pages', () => {
  test('an endless page is cut, and its connection closed', async () => {
    let closed = false;
    const { get } = await allowedSite((_, response) => {
      const endless = new Readable({ read: () => endless.push('more '.repeat(10_000)) });
      endless.pipe(response).on('close', () => (closed = true));
    });
    const { text } = await get();
    expect(text).toContain('[Cut: this is only the start of the page. It is larger than 4 MiB.]');
    expect(text.length).toBeLessThan(21_000);
    await expect.poll(() => closed).toBe(true);
  });

  test('the size limit counts decompressed bytes', async () => {
    const gigabyte = Buffer.concat(Array(1024).fill(gzipSync('a'.repeat(1024 * 1024))));
    const { get } = await allowedSite(serving('text/plain', gzipSync(gigabyte), { 'content-encoding': 'gzip, gzip' }));
    expect((await get()).text).toContain('larger than 4 MiB');
  });

  test('a slow page gives what came in time, and a silent one an error', async () => {
    let sent = false;
    const { get, url, clock, seen } = await allowedSite((request, response) => {
      // More than the sockets hold, so some was read by the time that it is all sent.
      if (request.url === '/') response.write('start '.repeat(650_000), () => (sent = true));
    });
    const slow = get();
    await expect.poll(() => sent).toBe(true);
    const silent = expect(get({ url: `${url}/silent` })).rejects.toThrow('took more than 30 s');
    await expect.poll(() => seen.paths).toContain('/silent');
    clock.advance(30_000);
    expect((await slow).text).toMatch(/\[Cut: .* took more than 30 s\.\]\n\nstart /);
    await silent;
  });

  test.each(['application/pdf', 'application/octet-stream', 'text/html'])(
    'binary sent as %s is named',
    async (type) => {
      const { get } = await allowedSite(serving(type, gzipSync('x')));
      await expect(get()).rejects.toThrow(`binary file (${type})`);
    },
  );

  test('HTML that takes too long to convert holds up no other page', async () => {
    const { get, url, clock } = await allowedSite((request, response) =>
      serving('text/html', request.url === '/' ? '<div>'.repeat(500_000) : '<p>quick')(request, response),
    );
    const heavy = expect(get()).rejects.toThrow('too complex');
    expect((await get({ url: `${url}/quick` })).text).toContain('\n\nquick');
    clock.advance(15_000);
    await heavy;
  });

  test('a stop ends the call', async () => {
    const stop = new AbortController();
    const { get } = await allowedSite(() => stop.abort(new Error('stopped')));
    await expect(get({}, { signal: stop.signal })).rejects.toThrow(/^stopped$/);
  });
});
