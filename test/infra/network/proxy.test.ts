import dns from 'node:dns/promises';
import { syncBuiltinESMExports } from 'node:module';
import { beforeAll, expect, test, vi } from 'vitest';
import { systemClock } from '../../../src/base/clock.js';
import { Transport } from '../../../src/infra/models/transport.js';
import { openGuarded } from '../../../src/infra/network/guard.js';
import { proxyFor } from '../../../src/infra/network/proxy.js';
import { webTools } from '../../../src/tools/web/toolset.js';
import { FakeClock } from '../../support/fake-clock.js';
import { startProxy } from '../../support/proxy.js';
import { call, configOf, serving, site } from '../../tools/web/support.js';

// Counts as public. It is only ever a word in a request to the test's own proxy, which lets nothing out.
const PUBLIC = '1.2.3.4';

// Test files share their modules, so the lookup is replaced in Node's own, and put back afterwards.
beforeAll(() => {
  const lookup = vi.spyOn(dns, 'lookup').mockImplementation(async (host: string): Promise<any> => {
    const known = { 'inner.test': ['127.0.0.1'], 'outer.test': [PUBLIC], 'both.test': ['127.0.0.1', PUBLIC] }[host];
    if (!known) throw new Error('ENOTFOUND');
    return known.map((address) => ({ address, family: 4 }));
  });
  syncBuiltinESMExports();
  return () => {
    lookup.mockRestore();
    syncBuiltinESMExports();
  };
});

test.each([
  ['https://a.test', '', true],
  ['http://a.test', '', false],
  ['https://localhost:8080', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]', '', false],
  ['https://a.test', '*', false],
  ['https://x.a.test', 'b.test, A.test', false],
  ['https://a.test', '.a.test', false],
  ['https://x.a.test', '*.a.test', false],
  ['https://xa.test', 'a.test', true],
  ['https://a.test', 'a.test:443', false],
  ['https://a.test', 'a.test:80', true],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '192.0.2.8,2.7.test,192.0.2.0/99', true],
  ['https://[2001:db8::7]:8', '[2001:db8::7]:8', false],
  ['https://[2001:db8::7]', '2001:db8::/32', false],
])('%s with NO_PROXY=%s goes through HTTPS_PROXY: %s', (url, except, proxied) => {
  const upper = { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY: except };
  const lower = { https_proxy: 'http://proxy.test:3128', no_proxy: except };
  for (const env of [upper, lower])
    expect(proxyFor(env, new URL(url))?.host).toBe(proxied ? 'proxy.test:3128' : undefined);
});

test('a proxy of another kind is refused by name, without its password', () => {
  expect(() => proxyFor({ HTTPS_PROXY: 'socks5://a:secret@proxy.test' }, new URL('https://a.test'))).toThrow(
    /^HTTPS_PROXY is not the address of an HTTP proxy(?!.*secret)/,
  );
});

test('model calls share one tunnel, and a refusal names the proxy', async () => {
  const model = await site(serving('text/plain', 'hi'));
  const proxy = await startProxy({ 'model.test:80': model.port });
  const transport = new Transport(systemClock, configOf({}, { http_proxy: proxy.url }));
  for (let i = 0; i < 2; i++) expect(await (await transport.fetch('http://model.test/')).text()).toBe('hi');
  expect(proxy.asked).toEqual(['model.test:80']);
  await expect(transport.fetch('http://other.test/')).rejects.toThrow(/proxy at 127[\d.:]+ answered 403.*NO_PROXY/);
  transport.close();
});

test('models.silenceSeconds is how long a model may say nothing', async () => {
  const clock = new FakeClock();
  const model = await site(() => clock.advance(40_000));
  const transport = new Transport(clock, configOf({ models: { silenceSeconds: 40 } }));
  await expect(transport.fetch(model.url)).rejects.toThrow('silent for 40s (models.silenceSeconds)');
});

test('web_fetch and web_search use the proxy, and it is never asked for what the guard refuses', async () => {
  const pages = await site((request, response) => {
    if (request.url === '/away') return response.writeHead(302, { location: 'http://inner.test/' }).end();
    const body = request.url?.startsWith('/search') ? '{"results":[{"title":"Looms"}]}' : 'A page';
    return serving('text/plain', body)(request, response);
  });
  const proxy = await startProxy({ 'listed.test:80': pages.port, 'inner.test:80': pages.port });
  const web = { allowHosts: ['listed.test'], search: { provider: 'searxng', baseUrl: 'http://listed.test' } };
  const tools = webTools(configOf({ tools: { web } }, { HTTP_PROXY: proxy.url }));

  expect((await call(tools, 'web_fetch', { url: 'http://listed.test/' })).text).toContain('A page');
  expect((await call(tools, 'web_search', { query: 'loom' })).text).toContain('Looms');
  for (const url of ['http://inner.test/', 'http://listed.test/away'])
    await expect(call(tools, 'web_fetch', { url })).rejects.toThrow('not a public address');
  await expect(call(tools, 'web_fetch', { url: 'http://unknown.test/' })).rejects.toThrow('not known to be public');
  expect(new Set(proxy.asked)).toEqual(new Set(['listed.test:80']));
});

test.each([
  ['http:', 'outer.test', PUBLIC],
  ['https:', 'outer.test', 'outer.test'],
  ['https:', 'both.test', PUBLIC],
])('for %s//%s the proxy is asked for %s', async (protocol, host, asked) => {
  const proxy = await startProxy({});
  const rules = { allowHosts: [], env: { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url } };
  const opening = openGuarded({ protocol, host, port: 8 }, rules, new AbortController().signal);
  await expect(opening).rejects.toThrow('answered 403');
  expect(proxy.asked).toEqual([`${asked}:8`]);
});
