import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ConfigDraft } from '../../src/infra/config/draft.js';
import { loadConfig } from '../../src/infra/config/load.js';
import { ModelServer } from '../../src/stand-ins/model/server.js';
import { makeCheckout } from '../infra/git/support.js';
import { Scene } from '../support/scene.js';
import { heddle } from './support.js';

const DOWN = '\u001b[B';

test('init checks each answer, and writes a config that works and a private .env', async () => {
  const scene = await Scene.open({ start: false });
  const { discord, folder, guild } = scene;
  const model = await ModelServer.start({ script: () => 'Hello.', apiKey: 'the-right-key' });
  onTestFinished(() => model.close());
  const before = `// Mine.\n{ channels: { discord: { apiUrl: "${discord.apiUrl}" } } }`;
  writeFileSync(join(folder, 'config.json5'), before);
  writeFileSync(join(folder, '.env'), `ANTHROPIC_BASE_URL=${model.url}\nDISCORD_TOKEN=\n`, { mode: 0o644 });
  mkdirSync(join(folder, 'checkout'));
  discord.messageContent = false;

  const { answer, shows, ended } = heddle(scene, ['init'], { tty: true });
  await answer('Bot token', 'a-wrong-token\r');
  await shows('Discord rejected the bot token');
  await answer('Check again', '\r');
  await answer('Bot token', `${discord.token}\r`);
  await shows(`/applications/${discord.botId}/bot`);
  discord.messageContent = true;
  await answer('Check again', `${DOWN}\r`);
  for (const key of ['a-wrong-key', 'the-right-key']) {
    await answer('Model provider', '\r');
    await answer('Anthropic key', `${key}\r`);
    await answer('claude', '\r');
    await shows(key === 'a-wrong-key' ? 'console.anthropic.com' : 'accepts its key');
  }
  await shows(`client_id=${discord.botId}`);
  await answer('Let everybody', 'y');
  await answer('Which?', ' \r');
  await answer('Web search', `${DOWN}\r`);
  await answer('Brave key', 'brave#key-1\r');
  await answer('"coder"', 'y');
  await answer('Its folder', '.\r');
  await shows('would give the model');
  await answer('Its folder', '~/checkout\r');
  await answer('Give a channel a repository?', 'y');
  await answer('Which channel?', '\r');
  await answer("The checkout's folder", '~/checkout\r');
  await shows('is no git checkout');
  const { root } = makeCheckout();
  await answer("The checkout's folder", `${root}\r`);
  await answer('a new copy ready', 'npm ci\r');
  await answer('The hosts', 'registry.npmjs.org, *.github.com\r');
  await answer('must pass', 'npm test\r');
  await answer('another channel', 'n');
  await answer('Rewrite', 'y');
  const { code, stdout } = await ended;

  expect(code).toBe(0);
  for (const secret of [discord.token, 'the-right-key', 'brave#key-1']) {
    expect(stdout).not.toContain(secret);
    expect(readFileSync(join(folder, 'config.json5'), 'utf8')).not.toContain(secret);
  }
  expect(statSync(join(folder, '.env')).mode & 0o777).toBe(0o600);
  const copy = readdirSync(folder).find((name) => name.endsWith('.bak')) ?? '';
  expect(readFileSync(join(folder, copy), 'utf8')).toBe(before);
  const config = loadConfig({ env: {}, cwd: folder });
  expect(config.env).toMatchObject({ ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: 'the-right-key' });
  expect(config.channels.discord).toMatchObject({ token: discord.token, guilds: { [guild.id]: {} } });
  expect(config.tools.web.search).toEqual({ provider: 'brave', apiKey: 'brave#key-1' });
  expect(config.agentsById.get('coder')).toMatchObject({ workspace: join(folder, 'checkout'), allowFrom: [] });
  expect(config.agentsById.get('main')?.subagents.allowAgents).toEqual(['main', 'coder']);
  expect(config.bindings).toEqual([{ agentId: 'repo', match: { channelId: scene.general.id }, autoThread: true }]);
  expect(config.agentsById.get('repo')).toMatchObject({
    workspace: root,
    allowFrom: [],
    repo: { isolate: true, setup: 'npm ci', check: 'npm test' },
    sandbox: { network: ['registry.npmjs.org', '*.github.com'] },
  });
});

test('init keeps what works, and rewrites no config unless told to', async () => {
  const scene = await Scene.open({ start: false });
  const before = readFileSync(scene.writeConfig(), 'utf8');
  const { answer, ended } = heddle(scene, ['init'], { tty: true });
  await answer('Let everybody', 'n');
  await answer('Web search', `${DOWN}${DOWN}\r`);
  await answer('Its address', 'https://search.example.com\r');
  await answer('"coder"', 'n');
  await answer('Give a channel a repository?', 'n');
  await answer('Rewrite', '\r');
  expect((await ended).code).toBe(0);
  expect(readFileSync(join(scene.folder, 'config.json5'), 'utf8')).toBe(before);
  expect(existsSync(join(scene.folder, '.env'))).toBe(false);
});

test('init writes nothing when it is stopped, and makes a config where there is none', async () => {
  const scene = await Scene.open({ start: false });
  const { answer, ended } = heddle(scene, ['init', '--config', 'new/heddle.json5'], { tty: true });
  await answer('Bot token', '\u0003');
  expect(await ended).toMatchObject({ code: 1, stdout: expect.stringContaining('Nothing was written') });
  expect(readdirSync(scene.folder)).toEqual([]);

  // Without a config, init itself would ask the real Discord.
  const draft = new ConfigDraft(join(scene.folder, 'new/heddle.json5'), {});
  draft.variables.DISCORD_TOKEN = 'some.token';
  draft.writeVariables();
  expect(draft.writeConfig()).toBeUndefined();
  expect(loadConfig({ file: draft.file, env: {}, cwd: '/' }).channels.discord.token).toBe('some.token');
  expect(statSync(draft.envFile).mode & 0o777).toBe(0o600);
});

test('init says what to do without a terminal', async () => {
  const { code, stderr } = await heddle(await Scene.open({ start: false }), ['init']).ended;
  expect(stderr).toMatch(/needs a terminal.*DISCORD_TOKEN/);
  expect(code).toBe(1);
});
