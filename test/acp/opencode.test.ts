import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ModelServer } from '../../src/playground/model-server.js';
import { scratchFolder } from '../workspace/support.js';
import { converseWith } from './support.js';

const command = process.env.HEDDLE_TEST_OPENCODE;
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

test.skipIf(!command)(
  'drives the real opencode (set HEDDLE_TEST_OPENCODE to its path)',
  { timeout: 120_000 },
  async () => {
    const server = await ModelServer.start({
      script: ({ latest, tools, messages }) => {
        if (tools.length === 0) return 'A title';
        if (messages.at(-1)?.role === 'result') return 'Done.';
        if (latest.endsWith('hold')) return new Promise(() => {});
        if (!/touch \w+$/.test(latest)) return { text: 'Hello.', usage: { input: 1000, output: 10, cached: 0 } };
        return {
          calls: [{ name: 'bash', args: { command: latest.match(/touch \w+/g)?.at(-1), description: 'Make a file' } }],
        };
      },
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
