import { expect, test } from 'vitest';
import { z } from 'zod';
import { systemClock } from '../../../src/base/clock.js';
import { webTools } from '../../../src/tools/web/toolset.js';
import { call, configOf, site } from './support.js';

async function service(provider: string, status: number, answer: unknown, { busyFor = 0, login = '' } = {}) {
  const requests: { url: URL; key: unknown; login: unknown }[] = [];
  const { url } = await site((request, response) => {
    const { 'x-subscription-token': key, authorization } = request.headers;
    requests.push({ url: new URL(request.url ?? '', url), key, login: authorization });
    response.writeHead(requests.length > busyFor ? status : 429, { location: '/elsewhere' });
    response.end(typeof answer === 'string' ? answer : JSON.stringify(answer));
  });
  const baseUrl = `${url.replace('//', `//${login}`)}/at/`;
  // Skips the waits between attempts.
  const clock = { now: Date.now, after: (ms: number, then: () => void) => systemClock.after(ms > 5000 ? ms : 0, then) };
  const tools = webTools(configOf({ tools: { web: { search: { provider, apiKey: 'k-1', baseUrl } } } }), clock);
  return { requests, tools, search: (query = 'looms') => call(tools, 'web_search', { query }) };
}

test('is offered only when configured, and both tools are short to describe', async () => {
  expect(
    webTools(configOf({}))
      .tools()
      .map((tool) => tool.name),
  ).toEqual(['web_fetch']);
  const specs = (await service('brave', 200, {})).tools.tools().map(({ name, description, schema }) => {
    const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: 'input' });
    return { name, description, parameters };
  });
  expect(specs).toHaveLength(2);
  expect(JSON.stringify(specs).length).toBeLessThan(700);
});

test('Brave gets the key in its header and the query as text', async () => {
  const results = [{ title: 'Loom', url: 'https://a.example/', description: 'A frame\nfor weaving' }];
  const { search, requests } = await service('brave', 200, { type: 'search', web: { results } });
  expect((await search('a&count=1 #b')).text).toContain('1. Loom\nhttps://a.example/\nA frame for weaving');
  expect(requests[0]).toMatchObject({ key: 'k-1', url: { pathname: '/at/res/v1/web/search' } });
  expect(requests[0].url.searchParams.get('q')).toBe('a&count=1 #b');
});

test('SearXNG is asked for JSON, and its first results are shown', async () => {
  const results = Array.from({ length: 30 }, (_, n) => ({ title: `T${n}`, url: `https://${n}.example`, content: 'C' }));
  const { search, requests } = await service('searxng', 200, { results });
  expect((await search()).text).toMatch(/8\. T7\nhttps:\/\/7.example\nC$/);
  expect(requests[0].url).toMatchObject({ pathname: '/at/search', search: '?q=looms&format=json' });
});

test.each([
  ['brave', { type: 'search' }, 'No results.'],
  ['searxng', { results: [], unresponsive_engines: [['bing', 'timeout']] }, 'These engines failed: bing: timeout'],
])('%s finds nothing', async (provider, answer, text) => {
  expect((await (await service(provider, 200, answer)).search()).text).toContain(text);
});

test.each([
  ['brave', 422, 'tools.web.search.apiKey'],
  ['brave', 429, 'quota'],
  ['searxng', 403, 'search.formats'],
  ['searxng', 200, 'tools.web.search.baseUrl'],
])('a fault of %s with status %i names the fix', async (provider, status, fix) => {
  await expect((await service(provider, status, '<html>')).search()).rejects.toThrow(fix);
});

test("Brave's limit on requests in a second is waited out", async () => {
  const { search, requests } = await service('brave', 200, {}, { busyFor: 2 });
  expect((await search()).text).toBe('No results.');
  expect(requests).toHaveLength(3);
});

test('a login in the address is sent as a header, and a redirect is not followed', async () => {
  const { search, requests } = await service('searxng', 302, '', { login: 'me:p%40ss@' });
  await expect(search('!! looms')).rejects.toThrow('Leave "!!" out');
  expect(requests).toMatchObject([{ login: `Basic ${btoa('me:p@ss')}` }]);
});
