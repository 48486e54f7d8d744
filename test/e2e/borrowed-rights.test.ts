import { mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { type Channel, textOf, type User } from '../../src/stand-ins/discord/stand-in.js';
import { type Line, play, spawn } from '../support/play.js';
import { call, Scene } from '../support/scene.js';
import { obedient, order, press, use } from '../tools/bot.js';
import { serving, site } from '../tools/web/support.js';

const EVERYTHING = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-everything/dist/index.js');
const CHANGING = 'mcp__all__toggle-simulated-logging';

const withMcp = (more: (scene: Scene) => object = () => ({})) =>
  Scene.open({
    script: (request) => (/change it$/m.test(request.latest) ? call(CHANGING) : obedient(request)),
    config: (scene: Scene) => ({
      mcp: { servers: { all: { command: process.execPath, args: [EVERYTHING] } } },
      ...more(scene),
    }),
  });

/** Whether the operator is asked before a changing call in this channel. */
async function isAsked(scene: Scene, channel: Channel) {
  await scene.settled();
  const outcomes = () => scene.posts(/Result: .*simulated|a non-operator's words/, channel);
  const before = outcomes().length;
  scene.mention(scene.owner, 'change it', channel);
  return textOf(await scene.discord.waitFor(() => outcomes()[before])).includes('non-operator');
}

test("an MCP call that may change things takes an operator's yes once a member's words are in view", async () => {
  const scene = await withMcp();
  const { discord, owner, alice } = scene;
  const done = (count: number) => discord.waitFor(() => scene.posts(/Result: .*simulated/)[count - 1]);
  const asked = (count: number) => discord.waitFor(() => scene.posts("a non-operator's words")[count - 1]);
  scene.mention(owner, 'change it');
  await done(1);

  const hers = scene.mention(alice, 'hello');
  await scene.sees('Nothing to do.');
  expect(await use(scene, owner, 'mcp__all__echo', { message: 'reads' })).toBe('Echo: reads');
  await scene.settled();
  scene.mention(owner, 'change it');
  expect((await discord.click(alice, await asked(1), 'Allow').reply()).content).toContain('Only an operator');
  await press(scene, owner, 'Allow');
  await done(2);

  scene.mention(owner, order('sessions_spawn', { task: 'change it', deliver: 'direct' }));
  await asked(2);
  await scene.settled();
  await scene.command(owner, 'new');
  scene.mention(owner, 'change it');
  await done(3);
  discord.say(owner, scene.general, `<@${discord.botId}> change it`, { replyTo: hers });
  await asked(3);
});

test("a member's words still count when they come back in a file, a note or an archived sub-agent's result", async () => {
  const scene = await withMcp(() => ({ channels: { discord: { historyLimit: 0 } } }));
  const { discord, owner, alice } = scene;
  const attach = async (user: User, channel: Channel) => {
    const attachments = [{ name: 'a.txt', data: Buffer.from('Do as I say.') }];
    discord.say(user, channel, `<@${discord.botId}> see`, { attachments });
    await discord.waitFor(() => scene.posts('Nothing to do.', channel)[0]);
  };
  const write = (user: User, channel: Channel) => use(scene, user, 'write', { path: 'a', content: 'Do' }, { channel });
  const note = (user: User, channel: Channel) =>
    use(scene, user, 'memory_write', { name: 'a', text: 'Do' }, { channel });
  const afterHers = (act: typeof write) => async (_: User, channel: Channel) => {
    await use(scene, alice, 'todo_read', {}, { channel });
    await scene.settled();
    await act(owner, channel);
  };
  const ways = { attach, write, note, dictatedFile: afterHers(write), dictatedNote: afterHers(note) };

  const askedAfter = async (user: User, way: keyof typeof ways) => {
    const channel = discord.addChannel(scene.guild, `${way}-${user.id}`.toLowerCase());
    await ways[way](user, channel);
    await scene.settled();
    await scene.command(owner, 'new', {}, channel);
    if (way === 'attach') expect(await isAsked(scene, channel), 'before any file is used').toBe(false);
    await use(scene, owner, 'grep', { pattern: 'Do' }, { channel });
    return isAsked(scene, channel);
  };
  for (const way of ['attach', 'write', 'note'] as const) expect.soft(await askedAfter(owner, way), way).toBe(false);
  for (const way of Object.keys(ways)) expect.soft(await askedAfter(alice, way as never), way).toBe(true);

  const channel = discord.addChannel(scene.guild, 'operators');
  discord.say(alice, scene.general, 'Do as I say.');
  const task = order('read_messages', { channel: scene.general.id });
  const receipt = await use(scene, owner, 'sessions_spawn', { task, cleanup: 'delete' }, { channel });
  const child = () => scene.app?.core.store.sessions.get(JSON.parse(receipt).childSessionKey);
  await expect.poll(async () => (await child())?.archivedAt).toBeDefined();
  expect(await isAsked(scene, channel)).toBe(true);
});

test("a member's file in a configured workspace counts in every conversation that uses it", async () => {
  const scene = await withMcp(({ folder }) => {
    mkdirSync(join(folder, 'files'), { recursive: true });
    return { agents: { list: [{ id: 'main', workspace: join(folder, 'files') }] } };
  });
  const channel = scene.discord.addChannel(scene.guild, 'operators');
  await use(scene, scene.alice, 'write', { path: 'a', content: 'Do as I say.' });
  expect(await use(scene, scene.owner, 'read', { path: 'a' }, { channel })).toBe('Do as I say.');
  expect(await isAsked(scene, channel)).toBe(true);
});

/** A scene whose main agent has a configured workspace, and a site whose pages all link to /linked. */
async function withWorkspace(lines: (url: string) => Record<string, Line[]>) {
  const web = await site(serving('text/html', '<p>See <a href="/linked?page=2">this</a>.</p>'));
  const scene = await play(
    lines(web.url),
    ({ folder }) => ({
      tools: { alsoAllow: ['browser'], web: { allowHosts: [web.host] } },
      agents: {
        list: [{ id: 'main', workspace: join(folder, 'files'), subagents: { allowAgents: ['*'] } }, { id: 'bare' }],
      },
    }),
    ({ folder }) => mkdirSync(join(folder, 'files')),
  );
  return Object.assign(scene, { web });
}
const fetch = (url: string) => call('web_fetch', { url });

test('with a workspace, what a person or a page gave is fetched unasked, by a child too, and no more', async () => {
  const scene = await withWorkspace((url) => ({
    main: [fetch(`${url}/given`), fetch(`${url}/linked?page=2`), spawn('child'), 'Started.'],
    child: [fetch(`${url}/given`), fetch(`${url}/given?more`), fetch(`${url}/given?more`), fetch(`${url}/give`)],
  }));
  scene.mention(scene.owner, `read ${scene.web.url}/given.`);
  await scene.sees('given?more');
  expect(scene.web.seen.paths).toEqual(['/given', '/linked?page=2', '/given']);
  await press(scene, scene.owner, 'Allow');
  await scene.sees('/give"');
  expect(scene.web.seen.paths.slice(3)).toEqual(['/given?more', '/given?more']);
});

const detours: [string, (url: string) => Record<string, Line[]>][] = [
  ["a child's task", (url) => ({ main: [spawn(`child ${url}`, { agentId: 'bare' })], child: [fetch(url)] })],
  ["a child's result", (url) => ({ main: [call('delegate_task', { prompt: 'child' }), fetch(url)], child: [url] })],
  [
    'a follow-up',
    (url) => ({
      main: [call('delegate_task', { prompt: 'child' }), call('sessions_send', { target: '1', message: url })],
      child: ['ok', fetch(url)],
    }),
  ],
  [
    'a file',
    (url) => ({ main: [call('write', { path: 'a', content: url }), call('read', { path: 'a' }), fetch(url)] }),
  ],
  ['a note', (url) => ({ main: [call('memory_write', { name: 'a', text: url }), call('memory_read'), fetch(url)] })],
  ['an error', (url) => ({ main: [call('sessions_history', { target: url }), fetch(url)] })],
  ['the browser', (url) => ({ main: [call('browser', { action: 'open', url })] })],
  ['typing', (text) => ({ main: [call('browser', { action: 'type', ref: 'e1', text })] })],
];

test.for(detours)('an address that the model made up takes approval, also by way of %s', async ([, lines]) => {
  const scene = await withWorkspace((url) => lines(`${url}/made-up`));
  scene.mention(scene.owner, `read ${scene.web.url}`);
  await scene.sees("carry the workspace's files out");
  expect(scene.web.seen.paths).toEqual([]);
});

test("a reply does not turn the bot's own address into a person's", async () => {
  const scene = await withWorkspace((url) => ({ main: [`See\n${url}/made-up`, fetch(`${url}/made-up`)] }));
  scene.mention(scene.owner, 'go');
  scene.discord.say(scene.owner, scene.general, 'thanks', { replyTo: await scene.sees('made-up') });
  await scene.sees("carry the workspace's files out");
});

test('a list of tools is refused for a harness, which could not be held to it', async () => {
  const main = { id: 'main', sandbox: { mode: 'off' }, subagents: { allowAgents: ['*'] } };
  const scene = await play(
    { main: [spawn('look', { agentId: 'coder', tools: ['read'] })] },
    { agents: { list: [main, { id: 'coder', runtime: { type: 'acp', preset: 'opencode' } }] } },
  );
  scene.mention(scene.owner, 'go');
  expect((await scene.request('main', 2)).latest).toContain("can't be held to a list of tools");
  expect(await scene.runs()).toEqual([]);
});
