import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ModelServer, type Script } from '../../../src/stand-ins/model/server.js';
import { scratchFolder } from '../../infra/workspace/support.js';
import { Scene } from '../../support/scene.js';
import { press } from '../bot.js';
import { converseWith } from './support.js';

const command = process.env.HEDDLE_TEST_OPENCODE;
if (!command) process.stderr.write('Skipping the real opencode: set HEDDLE_TEST_OPENCODE to its path\n');
const SWITCHED_OFF = 'AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE EXTERNAL_SKILLS PROJECT_CONFIG';

function offline(server: ModelServer) {
  const { baseUrl: baseURL, apiKey } = server.provider();
  const models = { m: { name: 'm', limit: { context: 128_000, output: 4096 }, cost: { input: 1000, output: 0 } } };
  return {
    ...Object.fromEntries(SWITCHED_OFF.split(' ').map((name) => [`OPENCODE_DISABLE_${name}`, '1'])),
    HOME: scratchFolder(),
    npm_config_offline: 'true',
    OPENCODE_PURE: '1',
    OPENCODE_CONFIG_CONTENT: JSON.stringify({
      enabled_providers: ['scripted'],
      provider: { scripted: { npm: '@ai-sdk/openai-compatible', options: { baseURL, apiKey }, models } },
      model: 'scripted/m',
      small_model: 'scripted/m',
      permission: { bash: 'ask', edit: 'ask', webfetch: 'deny' },
      share: 'disabled',
      ...Object.fromEntries(['autoupdate', 'lsp', 'formatter', 'snapshot'].map((feature) => [feature, false])),
    }),
  };
}

const script: Script = ({ latest, tools, messages }) => {
  if (tools.length === 0) return 'A title';
  if (messages.at(-1)?.role === 'result') return 'Done.';
  if (/hold$/m.test(latest) && !/greet|go on/.test(latest)) return new Promise(() => {});
  if (!/touch \w+$/m.test(latest)) return { text: 'Hello.', usage: { input: 1000, output: 10, cached: 0 } };
  return {
    calls: [{ name: 'bash', args: { command: latest.match(/touch \w+/g)?.at(-1), description: 'Make a file' } }],
  };
};

test.skipIf(!command)(
  'drives the real opencode (set HEDDLE_TEST_OPENCODE to its path)',
  { timeout: 120_000 },
  async () => {
    const server = await ModelServer.start({
      script,
    });
    onTestFinished(() => server.close());
    const { say, seen, cwd, release } = converseWith({ preset: 'opencode', command, env: offline(server) });

    const hello = { text: 'Hello.', contextLost: false, usage: { input: 1000, output: 10, usd: 1 } };
    expect(await say('my first words')).toMatchObject(hello);
    await release();
    expect(await say('again', { spentUsd: 1 })).toMatchObject(hello);
    expect(JSON.stringify(server.requests.at(-1)?.messages)).toContain('my first words');
    expect(seen.ids).toHaveLength(1);

    const asked: string[] = [];
    await say('touch allowed', { approve: async ({ detail }) => asked.push(detail) > 0 });
    await say('touch refused');
    expect(asked).toEqual([expect.stringContaining('touch allowed')]);
    expect(['allowed', 'refused'].filter((name) => existsSync(join(cwd, name)))).toEqual(['allowed']);

    const stop = new AbortController();
    const held = say('hold', { signal: stop.signal });
    const request = await server.waitFor(({ latest }) => latest.endsWith('hold'));
    stop.abort(new Error('steered'));
    await expect(held).rejects.toThrow('steered');
    await expect.poll(() => request.aborted).toBe(true);
    expect((await say('go on')).text).toBe('Hello.');

    await release();
    expect(await say('anew', { resumeId: 'ses_stale' })).toMatchObject({ text: 'Hello.', contextLost: true });
    expect(server.violations).toEqual([]);
  },
);

test.skipIf(!command)('the real opencode works in a thread of the bot', { timeout: 180_000 }, async () => {
  const cwd = scratchFolder();
  const scene = await Scene.open({ script, start: false });
  const env = offline(scene.model);
  scene.options.config = {
    agents: { list: [{ id: 'coder', runtime: { type: 'acp', preset: 'opencode', command, cwd, env } }] },
  };
  await scene.start();
  const { owner, discord, model } = scene;
  const soon = <T>(find: () => T) => expect.poll(find, { timeout: 60_000 });

  await scene.command(owner, 'subagents spawn', { agent: 'coder', task: 'touch allowed', thread: true });
  const thread = await scene.thread();
  await soon(() => scene.posts('needs approval', thread)).toHaveLength(1);
  expect(await press(scene, owner, 'Allow', thread)).toContain('touch allowed');
  await soon(() => scene.posts('Done.', thread)).toHaveLength(1);
  expect(existsSync(join(cwd, 'allowed'))).toBe(true);

  await scene.restart();
  discord.say(owner, thread, 'hold');
  await soon(() => model.requests.at(-1)?.latest).toContain('hold');
  expect(JSON.stringify(model.requests.at(-1)?.messages)).toContain('touch allowed');
  await scene.command(owner, 'subagents steer', { target: '1', message: 'greet me' });
  await soon(() => scene.posts('Hello.', thread)).toHaveLength(1);

  discord.say(owner, thread, 'now hold');
  await soon(() => model.requests.at(-1)?.latest).toContain('now hold');
  await scene.command(owner, 'subagents kill', { target: '1' });
  await soon(() => model.requests.at(-1)?.aborted).toBe(true);
});
