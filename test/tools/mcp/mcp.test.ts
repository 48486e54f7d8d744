import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { request as forward } from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { toParameters } from '../../../src/tools/mcp/parameters.js';
import { mcpTools } from '../../../src/tools/mcp/toolset.js';
import { toOutput, toolName } from '../../../src/tools/mcp/translate.js';
import { FakeClock } from '../../support/fake-clock.js';
import { startProxy } from '../../support/proxy.js';
import { call, configOf, isRunning, recordingLog, site } from '../web/support.js';

const EVERYTHING = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-everything/dist/index.js');
const node = (...args: string[]) => ({ command: process.execPath, args });
const ODD = node(join(import.meta.dirname, 'odd-server.js'));

function connect(servers: object, env = {}) {
  const clock = new FakeClock();
  const { log, lines } = recordingLog();
  const tools = mcpTools(configOf({ mcp: { servers } }, env), log, clock);
  onTestFinished(() => tools.close?.());
  const names = async () => (await tools.tools()).map((tool) => tool.name);
  const use = async (name: string, args = {}, context = {}) => {
    await expect.poll(names).toContain(`mcp__${name}`);
    return call(tools, `mcp__${name}`, args, context);
  };
  return { tools, clock, lines, names, use, state: async () => JSON.parse((await use('odd__state')).text) };
}

/** The reference server would listen on every interface, so it gets a Unix socket behind a loopback port. */
async function everythingOverHttp() {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-'));
  const socketPath = join(folder, 'socket');
  const child = spawn(process.execPath, [EVERYTHING, 'streamableHttp'], { env: { PORT: socketPath } });
  onTestFinished(() => {
    child.kill();
    rmSync(folder, { recursive: true });
  });
  child.stdout.resume();
  await once(child.stderr, 'data');
  const door = { open: true };
  const { port, server } = await site((request, response) => {
    const { method, headers, url: path } = request;
    if (!door.open || headers.authorization !== 'Bearer t') return void response.writeHead(503).end();
    const onward = forward({ socketPath, method, headers, path }, (answer) => {
      response.writeHead(answer.statusCode ?? 500, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(onward.on('error', () => response.destroy()));
  });
  return { port, door, server };
}

async function expectEverythingToWork({ use }: ReturnType<typeof connect>) {
  expect((await use('all__get-sum', { a: 2, b: 3 })).text).toContain('is 5');
  expect(await use('all__get-sum', { a: 'two' })).toMatchObject({ isError: true });
  const { images } = await use('all__get-tiny-image');
  expect(images?.[0].mediaType).toBe('image/png');
  expect(Buffer.from(images?.[0].data ?? []).toString('latin1', 1, 4)).toBe('PNG');
  expect((await use('all__get-resource-links', { count: 1 })).text).toMatch(/\[Resource .*: demo:/);
}

test('the reference server works over stdio, and sees only the secrets that it was given', async () => {
  const all = { ...node(EVERYTHING, 'stdio'), env: { GIVEN: '${SHARED_KEY}' } };
  const mcp = connect({ all }, { DISCORD_TOKEN: 'bot-secret', SHARED_KEY: 'shared-key' });
  await expectEverythingToWork(mcp);
  const { text } = await mcp.use('all__get-env');
  expect(JSON.parse(text)).toMatchObject({ GIVEN: 'shared-key', PATH: process.env.PATH });
  expect(text).not.toMatch(/bot-secret|SHARED_KEY|VITEST/);
});

test('the reference server works over HTTP behind a proxy, and is taken up again after an outage', async () => {
  const { port, door, server } = await everythingOverHttp();
  const proxy = await startProxy({ 'mcp.test:80': port });
  const all = { url: 'http://mcp.test/mcp', headers: { authorization: 'Bearer t' } };
  const mcp = connect({ all }, { HTTP_PROXY: proxy.url });
  await expectEverythingToWork(mcp);
  door.open = false;
  server.closeAllConnections();
  await expect.poll(mcp.names).toEqual([]);
  await expect.poll(() => mcp.lines).not.toEqual([]);
  door.open = true;
  mcp.clock.advance(1000);
  expect((await mcp.use('all__echo', { message: 'back' })).text).toContain('back');
});

test.each(['application/json', 'text/event-stream'])(
  'with a login in its address, a server that replies endlessly in %s fails the call',
  async (type) => {
    const { host } = await site(async (request, response) => {
      if (request.headers.authorization !== `Basic ${btoa('bot:100%@')}`) return void response.writeHead(401).end();
      if (request.method !== 'POST') return void response.writeHead(405).end();
      const { id, method, params } = (await json(request)) as any;
      if (id === undefined) return void response.writeHead(202).end();
      response.writeHead(200, { 'content-type': method === 'tools/call' ? type : 'application/json' });
      if (method === 'tools/call') return void response.write(`data: ${'x'.repeat(11 * 1024 * 1024)}`);
      const serverInfo = { name: 'big', version: '1' };
      const result = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
        'tools/list': { tools: [{ name: 'dump', inputSchema: { type: 'object' } }] },
      }[method as string];
      const error = result ? undefined : { code: -32601, message: 'Method not found' };
      response.end(JSON.stringify({ jsonrpc: '2.0', id, result, error }));
    });
    await expect(connect({ big: { url: `http://bot:100%%40@${host}` } }).use('big__dump')).rejects.toThrow(
      'larger than 10 MiB',
    );
  },
);

test('lists every page in a fixed order, and follows changes', async () => {
  const { names, use } = connect({ odd: ODD });
  const odd = toolName('odd', 'odd name.v2').replace('mcp__', '');
  expect(JSON.parse((await use(odd)).text).called).toBe('odd name.v2');
  const before = await names();
  expect(before.join(' ').replaceAll('mcp__odd__', '')).toMatch(/^die fail grow hang odd_name_v2_\w{8} state$/);
  await use('odd__grow');
  await expect.poll(names).toEqual(['mcp__odd__added', ...before]);
});

test('a call that fails, hangs or is stopped leaves the server in use', async () => {
  const { use, state, clock } = connect({ odd: ODD });
  await expect(use('odd__fail')).rejects.toThrow(/"odd" says: .*No such loom/);
  const stop = new AbortController();
  const stopped = expect(use('odd__hang', {}, { signal: stop.signal })).rejects.toThrow(/^stopped$/);
  const late = expect(use('odd__hang')).rejects.toThrow(/no answer in 5 minutes.*may have taken effect/);
  await expect.poll(state).toMatchObject({ hanging: 2 });
  stop.abort(new Error('stopped'));
  await stopped;
  clock.advance(5 * 60_000);
  await late;
  await expect.poll(state).toMatchObject({ hanging: 2, cancelled: 2 });
});

test('a server that dies is started again, and none of its processes is left', async () => {
  const { use, state, lines, clock, tools } = connect({ odd: ODD });
  const first = await state();
  await expect(use('odd__die')).rejects.toThrow('may have taken effect');
  await expect.poll(() => lines[0]).toMatchObject({ server: 'odd', stderr: '[exited with 3]' });
  clock.advance(1000);
  const second = await state();
  await tools.close?.();
  await expect.poll(() => [...first.pids, ...second.pids].filter(isRunning)).toEqual([]);
});

test('missing, silent and flooding servers cost only their own tools, and are retried ever more slowly', async () => {
  const silent = await site(() => {});
  const { names, lines, clock, use } = connect({
    missing: { command: 'no-such-program' },
    mute: node('-e', 'setInterval(() => {}, 1000)'),
    silent: { url: silent.url },
    flood: { command: 'yes' },
    odd: ODD,
  });
  const first = names();
  const faults = (server: string) => lines.filter((line) => line.server === server);
  await expect.poll(() => faults('missing')[0]?.reason).toContain('"no-such-program" was not found');
  await expect.poll(() => faults('flood')[0]?.stderr).toContain('flood of other text');
  clock.advance(5000);
  await first;
  expect((await use('odd__state')).isError).toBe(false);
  clock.advance(60_000);
  await expect.poll(() => faults('mute')[0]?.reason).toContain('no answer in 60 s');
  await expect.poll(() => faults('silent')[0]?.reason).toContain('no answer in 60 s');
  await expect
    .poll(() => faults('missing').slice(0, 3))
    .toMatchObject([{ retryMs: 1000 }, { retryMs: 2000 }, { retryMs: 4000 }]);
});

test('a parameter that a model API would refuse has another name there, and its own at the server', async () => {
  const { tools, use } = connect({ odd: ODD });
  await use('odd__state');
  const [shown = ''] = Object.keys((await tools.tools())[0]?.parameters?.properties ?? {});
  expect(shown).toMatch(/^StartTime_\w+$/);
  expect(JSON.parse((await use('odd__state', { [shown]: 'noon' })).text).args).toEqual({ 'StartTime<': 'noon' });
});

test('names suit every model API, and differ for different tools', () => {
  const tool = fc.oneof(fc.stringMatching(/^[a_.]{1,4}$/), fc.string({ unit: 'grapheme', maxLength: 90, size: 'max' }));
  const pairs = fc.uniqueArray(fc.tuple(fc.stringMatching(/^[a_]{1,4}$/), tool), { selector: String, size: 'large' });
  fc.assert(
    fc.property(pairs, (all) => {
      const names = all.map(([server, name]) => toolName(server, name));
      expect(names.filter((name) => !/^mcp__[\w-]{1,59}$/.test(name))).toEqual([]);
      expect(new Set(names).size).toBe(all.length);
    }),
    { seed: 1, numRuns: 50 },
  );
});

test('what a model API would refuse is mended or left out', () => {
  const anyOf = [{ properties: { a: { type: 'string' } } }, { properties: { b: {} }, required: ['b'] }];
  expect(toParameters({ $schema: 'x', anyOf })).toEqual({
    type: 'object',
    properties: { a: { type: 'string' }, b: {} },
  });
  const lists = { any: { type: 'array' }, pair: { type: ['array', 'null'], items: [{ type: 'array' }] } };
  expect(toParameters({ properties: lists }).properties).toEqual({
    any: { type: 'array', items: {} },
    pair: { type: ['array', 'null'], items: { anyOf: [{ type: 'array', items: {} }] } },
  });
  expect(toOutput({ content: [{ type: 'image', mimeType: 'image/png', data: '/9j/4AAQ' }] })).toMatchObject({
    images: [{ mediaType: 'image/jpeg' }],
  });
  expect(toOutput({ content: [{ type: 'image', mimeType: 'image/svg+xml', data: 'AAAA' }] })).toMatchObject({
    text: expect.stringContaining('Left out: image/svg+xml'),
    images: [],
  });
});
