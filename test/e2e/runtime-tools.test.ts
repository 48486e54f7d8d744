import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { findProgram } from '../../src/infra/workspace/processes.js';
import { buttonsOf, textOf } from '../../src/stand-ins/discord/stand-in.js';
import { findChromium } from '../../src/tools/browser/chromium.js';
import { markedSleep, scratchFolder } from '../infra/workspace/support.js';
import { BIN, call, gate, hasResults, isChild, never, Scene } from '../support/scene.js';
import { obedient, order, press, use } from '../tools/bot.js';
import { lacking } from '../tools/files/support.js';
import { noSandbox } from '../tools/shell/support.js';
import { configOf, serving, site } from '../tools/web/support.js';

const EVERYTHING = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-everything/dist/index.js');
const node = (...args: string[]) => ({ command: process.execPath, args });
const FOR_MEMBERS = { tools: { members: { alsoAllow: ['*'] } } };

describe.skipIf(noSandbox)('in the sandbox', () => {
  test('the network takes an operator, who can allow it for one run', async () => {
    const page = await site(serving('text/plain', 'hello'));
    const command = `exec 3<>/dev/tcp/127.0.0.1/${page.port} && echo reached`;
    const scene = await Scene.open({
      config: FOR_MEMBERS,
      script({ messages }) {
        const results = messages.filter(({ role }) => role === 'result');
        if (results.length < 3) return call('exec', { command, network: results.length > 0 });
        return `Reached: ${results.map(({ text }) => text.includes('reached')).join()}`;
      },
    });
    await scene.command(scene.alice, 'subagents spawn', { task: 'first' });
    const ask = await scene.sees('asks for the network');
    for (const label of ['Allow', 'Allow for this run'])
      expect(textOf(await scene.discord.click(scene.alice, ask, label).reply())).toContain('Only an operator');
    await press(scene, scene.owner, 'Allow for this run');
    await scene.sees('Reached: false,true,true');

    await scene.command(scene.alice, 'subagents spawn', { task: 'second' });
    await press(scene, scene.owner, 'Allow');
    await press(scene, scene.alice, 'Deny');
    await scene.sees('Reached: false,true,false');
    expect(page.seen.connections).toBe(3);
  });

  test.each(['kill', 'timeout', 'stop', 'new', 'kill -9'])('no process is left after %s', async (end) => {
    const [own, childs] = [markedSleep(), markedSleep()];
    const detached = ({ command }: { command: string }) => `setsid ${command} & ${command}`;
    const scene = await Scene.open({
      process: end === 'kill -9',
      config: { agents: { defaults: { subagents: { runTimeoutSeconds: 100 } } } },
      script(request) {
        if (!isChild(request)) return obedient(request);
        return hasResults(request)
          ? never()
          : {
              calls: [true, false].map((background) => ({
                name: 'exec',
                args: { command: detached(childs), background },
              })),
            };
      },
    });
    const { owner } = scene;
    await use(scene, owner, 'exec', { command: detached(own), background: true });
    await scene.command(owner, 'subagents spawn', { task: 'sleep' });
    const counts = () => [own.count(), childs.count()];
    await expect.poll(counts, { interval: 50 }).toEqual([2, 4]);

    if (end === 'kill') await scene.command(owner, 'subagents kill', { target: '1' });
    else if (end === 'timeout') scene.clock.advance(100_000);
    else if (end === 'kill -9') await scene.crash();
    else await scene.command(owner, end);

    await expect.poll(counts, { interval: 50 }).toEqual([end === 'kill' || end === 'timeout' ? 2 : 0, 0]);
  });

  test('a child that requires the sandbox runs in it, without the tools that would leave it', async () => {
    const scene = await Scene.open({ script: obedient, config: { tools: { alsoAllow: ['browser'] } } });
    const task = order('exec', { command: 'pwd' });
    await use(scene, scene.owner, 'sessions_spawn', { task, sandbox: 'require', deliver: 'direct' });
    await scene.sees('Result: /workspace');
    expect(scene.model.requests.find(isChild)?.tools).not.toContain('browser');
  });
});

test('without bubblewrap each command takes an operator, and what requires the sandbox is refused', async () => {
  const [bin, workspace] = [scratchFolder(), scratchFolder()];
  for (const name of ['bash', 'grep', 'cut']) symlinkSync(findProgram(name, process.env) ?? '', join(bin, name));
  const list = [
    { id: 'main', workspace },
    { id: 'strict', sandbox: { mode: 'require' } },
  ];
  const scene = await Scene.open({ script: obedient, start: false, config: { ...FOR_MEMBERS, agents: { list } } });
  vi.stubEnv('PATH', bin);
  const starting = scene.start();
  vi.unstubAllEnvs();
  await starting;
  const { owner, alice } = scene;

  scene.mention(alice, order('exec', { command: 'echo made | cut -c1-4 > file' }));
  const ask = await scene.sees('on the host with no sandbox');
  expect(buttonsOf(ask)).toEqual(['Allow', 'Deny']);
  expect(textOf(await scene.discord.click(alice, ask, 'Allow').reply())).toContain('Only an operator');
  expect(existsSync(join(workspace, 'file'))).toBe(false);
  await press(scene, owner, 'Allow');
  await scene.sees('Result:');
  expect(readFileSync(join(workspace, 'file'), 'utf8')).toBe('made\n');

  expect(await use(scene, owner, 'sessions_spawn', { task: 'x', sandbox: 'require' })).toContain(
    'sandbox is "require", but',
  );
  await scene.command(owner, 'subagents spawn', { agent: 'strict', task: order('exec', { command: 'pwd' }) });
  await scene.sees('Commands here need the sandbox');
});

test.skipIf(lacking(!findChromium(configOf({})) && 'Chromium is not installed'))(
  "a sub-agent's browser pages stay open until it is stopped",
  async () => {
    const [done, open] = [gate(), new Set<object>()];
    const pages = await site((request, response) => {
      if (request.url !== '/events')
        return serving('text/html', "<h1>Loom</h1><script>new EventSource('/events')</script>")(request, response);
      open.add(response.on('close', () => open.delete(response)));
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(':\n\n');
    });
    const scene = await Scene.open({
      config: { tools: { alsoAllow: ['browser'], web: { allowHosts: [pages.host] } } },
      script: (request) => (hasResults(request) ? done.opened : call('browser', { action: 'open', url: pages.url })),
    });
    await scene.command(scene.owner, 'subagents spawn', { task: 'look' });
    await expect
      .poll(() => [scene.model.requests[1]?.latest.includes('Loom'), open.size], { timeout: 25_000 })
      .toEqual([true, 1]);
    done.open('Seen.');
    await scene.sees('Seen.');
    expect(open.size).toBe(1);
    await scene.command(scene.owner, 'subagents kill', { target: '1' });
    await expect.poll(() => open.size).toBe(0);
  },
);

test('MCP tools serve operators alone, and a dead server costs only its own', async () => {
  const servers = {
    all: node(EVERYTHING),
    odd: node(join(import.meta.dirname, '../tools/mcp/odd-server.js')),
    dead: node('-e', 'process.exit(1)'),
  };
  const scene = await Scene.open({ script: obedient, config: { mcp: { servers } } });
  const { owner, alice } = scene;
  for (const tool of ['mcp__all__echo', 'exec', 'process', 'git_commit'])
    expect(await use(scene, alice, tool)).toContain('denied by tools.members');
  const person = { id: owner.id, name: '', roles: [], owner: true };
  const names = async () =>
    (await scene.app?.core.toolbox.allowed({ agentId: 'main' }, person, { id: '', kind: 'direct' }))?.map(
      ({ name }) => name,
    );
  await expect.poll(names).toEqual(expect.arrayContaining(['mcp__all__echo', 'mcp__odd__die']));

  expect(await use(scene, owner, 'mcp__odd__die', {}, { button: 'Allow' })).toMatch(/MCP server.*odd/);
  expect(await use(scene, owner, 'mcp__all__echo', { message: 'warp' })).toBe('Echo: warp');
  expect(scene.model.requests.at(-1)?.tools.filter((name) => name.startsWith('mcp__dead'))).toEqual([]);
});

/** At exit, lists the packages in every script that was compiled. A bundle names its sources in comments. */
const LIST_PACKAGES = `
  const session = new (require('node:inspector').Session)();
  const found = new Set();
  process.on('exit', () => {
    const scripts = [];
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => params.url.startsWith('file:') && scripts.push(params.url));
    session.post('Debugger.enable');
    for (const url of scripts) {
      const source = url.includes('/node_modules/') ? '' : require('node:fs').readFileSync(new URL(url), 'utf8');
      for (const [, name] of (url + source).matchAll(/node_modules\\/([^/]+)\\//g)) found.add(name);
    }
    require('node:fs').writeFileSync(__filename + '.json', JSON.stringify([...found]));
  });`;

test('a plain turn loads none of the heavy tools, though all are configured', async () => {
  const scene = await Scene.open({
    start: false,
    config: {
      tools: { alsoAllow: ['browser'], members: { alsoAllow: ['group:runtime', 'cron', 'browser'] } },
      mcp: { servers: { all: node(EVERYTHING) } },
      agents: { list: [{ id: 'main' }, { id: 'coder', runtime: { type: 'acp', preset: 'opencode' } }] },
    },
  });
  const preload = join(scene.folder, 'list.cjs');
  writeFileSync(preload, LIST_PACKAGES);
  const bot = spawn(process.execPath, ['-r', preload, BIN, 'start', '--config', scene.writeConfig()], { env: {} });
  scene.child = bot;
  await scene.discord.waitFor(() => scene.discord.online || undefined);
  scene.mention(scene.alice, 'hello');
  await scene.sees('Hello.');
  bot.kill();
  await once(bot, 'exit');

  const loaded: string[] = JSON.parse(readFileSync(`${preload}.json`, 'utf8'));
  const heavy = /agentclientprotocol|modelcontextprotocol|playwright|croner|turndown|mixmark|ipaddr|picomatch/;
  expect(scene.model.requests[0]?.tools).toEqual(expect.arrayContaining(['browser', 'cron', 'web_fetch', 'exec']));
  expect(loaded).toEqual(expect.arrayContaining(['discord.js', 'kysely']));
  expect(loaded.filter((name) => heavy.test(name))).toEqual([]);
});
