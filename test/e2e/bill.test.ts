import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, onTestFinished, test } from 'vitest';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { allText, play, spawn, together } from '../support/play.js';
import { call, type Scene } from '../support/scene.js';
import { lastWords, MINUTE } from '../support/talk.js';

const answer = (request: ScriptedRequest) => `re ${lastWords(request)}. ${'word '.repeat(300)}`;
const answers = (count: number) => Array(count).fill(answer);
const carrying = (carriedChars: number) => ({ limits: { carriedChars } });
const windowOf = (contextWindow: number) => (scene: Scene) => ({
  models: { providers: { mock: { ...scene.model.provider(), models: [{ id: 'a', contextWindow }] } } },
});

async function chat(scene: Scene, from: number, to: number, channel = scene.general) {
  for (let n = from; n <= to; n++) {
    scene.mention(scene.alice, `q${n}`, channel);
    await scene.sees(`re q${n}.`, channel);
  }
}

test('a channel rolls over seldom and with no model call, and what drops out can be searched', async () => {
  const search = call('sessions_history', { query: 'Q1', limit: 50 });
  const scene = await play({ main: [...answers(14), search, 'Found.'] }, carrying(8000));
  await chat(scene, 1, 14);
  scene.mention(scene.bob, 'what was first?');
  await scene.sees('Found.');

  const texts = scene.model.requests.map(allText).slice(0, 15);
  expect(scene.model.requests).toHaveLength(16);
  expect(Math.max(...texts.map(({ length }) => length))).toBeLessThan(11_000);
  expect(texts.filter((text, i) => !text.startsWith(texts[i - 1] ?? '')).length).toBeLessThanOrEqual(3);
  expect(texts[14]).toMatch(/sessions_history[^]*re q14\./);
  expect(texts[14]).not.toContain('re q1.');
  expect((await scene.request('main', 16)).latest).toContain('re q1.');
});

test('a channel rolls over sooner once the cache is cold, and a DM never does', async () => {
  const scene = await play({ main: answers(20) }, carrying(8000));
  const dm = scene.discord.dm(scene.alice);
  await chat(scene, 1, 4);
  await chat(scene, 1, 8, dm);
  expect(scene.model.requests.map(allText).join()).not.toContain('left your view');
  scene.clock.advance(40 * MINUTE);
  await chat(scene, 5, 5);
  await chat(scene, 9, 9, dm);

  expect(allText(await scene.request('main', 13))).toContain('left your view');
  expect(allText(await scene.request('main', 14))).toContain('re q1.');
});

test("a large document fits its turn and its sender's follow-up, and the next person does not pay for it", async () => {
  const scene = await play({ main: ['Read.', 'Answered.', 'Hello.'] }, carrying(8000));
  const data = `${'filler '.repeat(1200)}NEEDLE ${'filler '.repeat(1200)}`;
  scene.discord.say(scene.alice, scene.general, `<@${scene.discord.botId}> look`, {
    attachments: [{ name: 'a.txt', data }],
  });
  await scene.sees('Read.');
  scene.ask('and then?');
  await scene.sees('Answered.');
  scene.mention(scene.bob, 'hi');
  await scene.sees('Hello.');

  expect(scene.model.requests.map((request) => allText(request).includes('NEEDLE'))).toEqual([true, true, false]);
  expect(allText(await scene.request('main', 3))).toMatch(/a\.txt[^]*Answered/);
});

test('a summary is asked for at the end of the last request, and a digest serves if the model works on', async () => {
  const scene = await play(
    { main: answers(40), summariser: ['FIRST', call('glob', { pattern: '*' }), 'SECOND'] },
    windowOf(8192),
  );
  const dm = scene.discord.dm(scene.alice);
  for (let n = 1; scene.requestsOf('summariser').length < 3; n++) await chat(scene, n, n, dm);

  const { requests } = scene.model;
  const [real, , digest] = scene.requestsOf('summariser') as [ScriptedRequest, ScriptedRequest, ScriptedRequest];
  const [before, after] = [-1, 1].map((by) => requests[requests.indexOf(real) + by] as ScriptedRequest);
  expect([real.system, real.body.tools]).toEqual([before.system, before.body.tools]);
  expect(allText(real).startsWith(allText(before))).toBe(true);
  expect(allText(after)).toContain('FIRST');
  expect(digest.tools).toEqual([]);
  expect(allText(requests.at(-1) as ScriptedRequest)).toContain('SECOND');
  // At four bytes a token, a quarter of the window is left for the answer.
  expect(Math.max(...requests.map(({ bytes }) => bytes))).toBeLessThan(8192 * 3.2);
  expect(scene.posts(/FIRST|SECOND/, dm)).toEqual([]);
});

test('on Anthropic, forks mark the tools that they share with their parent and the background that they share', async () => {
  const forks = together(spawn('a', { context: 'fork' }), spawn('b', { context: 'fork' }));
  const scene = await play(
    { main: [forks, spawn('c', { context: 'fork' })], a: [call('glob', { pattern: '*' })] },
    ({ model }) => ({
      models: { providers: { mock: model.provider('anthropic-messages') } },
    }),
  );
  scene.ask();
  const requests = [scene.request('main'), scene.request('a', 2), scene.request('b'), scene.request('c')];
  const [parent, a, b, later] = (await Promise.all(requests)).map(({ body }) => body as any);

  const marked = ({ tools }: any) => tools.slice(0, tools.findIndex((tool: any) => tool.cache_control) + 1);
  expect(marked(a).length).toBeGreaterThan(5);
  expect(marked(a)).toEqual(marked(parent));
  const shared = ({ system, messages: [{ content }] }: any) =>
    [...system, ...content.slice(0, content.findIndex((block: any) => block.cache_control) + 1)].map(
      ({ text }) => text,
    );
  expect(shared(a).at(-1)).toMatch(/^user: .*go$/s);
  expect(shared(b)).toEqual(shared(a));
  expect(shared(later).slice(0, shared(a).length)).toEqual(shared(a));
  expect(JSON.stringify(a).match(/cache_control/g)).toHaveLength(4);
});

test('of 200 MCP tools, a request has those that the model has found', async () => {
  const server = new URL('../bench/many-tools.js', import.meta.url).pathname;
  const scene = await play(
    {
      main: [call('tool_search', { query: 'close an invoice' }), call('mcp__crm__close_invoice', { id: '7' }), 'Done.'],
    },
    { mcp: { servers: { crm: { command: process.execPath, args: [server] } } } },
  );

  scene.mention(scene.owner, 'hi');
  await scene.sees('Done.');

  const offered = scene.model.requests.map(({ tools }) => tools.filter((name) => name.startsWith('mcp__')));
  expect(offered[0]).toEqual([]);
  expect(offered[1]).toContain('mcp__crm__close_invoice');
  expect(offered[1]).toHaveLength(5);
  expect(offered[2]).toEqual(offered[1]);
  const upToSearch = scene.model.requests.map(({ tools }) => tools.slice(0, tools.indexOf('tool_search') + 1));
  expect(upToSearch[1]).toEqual(upToSearch[0]);
  expect((await scene.request('main', 3)).latest).toBe('close_invoice {"id":"7"}');
});

test("a tool's image that has left the request can be read again by the path in its note, in any workspace", async () => {
  const workspace = mkdtempSync(join(tmpdir(), 'heddle-'));
  onTestFinished(() => rmSync(workspace, { recursive: true }));
  const names = Array.from({ length: 11 }, (_, i) => `${i}.png`);
  for (const [i, name] of names.entries()) {
    await sharp({ create: { width: 8 + i, height: 8, channels: 3, background: 'red' } }).toFile(join(workspace, name));
  }
  const again = (request: ScriptedRequest) =>
    call('read', { path: /To see it, read (\S+)]/.exec(allText(request))?.[1] });
  const scene = await play(
    { main: [...names.map((path) => call('read', { path })), again, 'Seen.'] },
    { agents: { defaults: { workspace } } },
  );
  scene.ask();
  await scene.sees('Seen.');
  expect((await scene.request('main', 13)).latest).toMatch(/^\.heddle\/images\/\w+\.png \(image\/png/);
});

test("/usage shows how much of today's input was cached", async () => {
  const costing = (text: string, input: number, cached: number) => ({ text, usage: { input, cached, output: 50 } });
  const scene = await play({ main: [costing('One.', 1000, 0), costing('Two.', 200, 2800)] });
  expect(await scene.slash(scene.alice, 'usage')).not.toContain('cache');
  for (const answer of ['One.', 'Two.']) {
    scene.ask();
    await scene.sees(answer);
  }
  expect(await scene.slash(scene.alice, 'usage')).toContain("70% of your input came from the provider's cache");
});
