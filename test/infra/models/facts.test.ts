import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { ask, KEY, open, serve } from './support.js';

/** A server that answers these paths, and 404 to the rest. A string is a web page. */
async function behind(answers: Record<string, object | string>, provider = {}) {
  const paths: string[] = [];
  const server = createServer(({ url = '' }, response) => {
    const answer = answers[url.split('?')[0] ?? ''];
    paths.push(url);
    if (typeof answer === 'string') response.writeHead(200, { 'content-type': 'text/html' }).end(answer);
    else response.writeHead(answer ? 200 : 404).end(JSON.stringify(answer));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { paths, models: open({ models: { providers: { lab: { baseUrl, ...provider } } } }) };
}

test("a hosted model's window and price come from the catalogue, unless the config has its own", async () => {
  const server = await serve(() => ({ text: 'ok', usage: { input: 1000, output: 100, cached: 10_000 } }));
  const env = { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: server.url };
  const name = 'anthropic/claude-sonnet-5-5';
  const models = open({}, { env });
  expect(await models.contextWindow('main', name)).toBe(1_000_000);
  expect(models.find(name)?.contextWindow).toBe(1_000_000);
  expect((await ask(models, { models: [name] })).usage.usd).toBeCloseTo(0.004, 6);
  expect(models.usageOf('main', name, 1000, 0).usd).toBeCloseTo(0.002, 6);
  expect((await ask(models, { models: ['anthropic/unheard-of'] })).usage.usd).toBeUndefined();

  const entry = { id: 'claude-sonnet-5-5', contextWindow: 50_000, cost: { input: 1, output: 0 } };
  const configured = open({ models: { providers: { anthropic: { models: [entry] } } } }, { env });
  expect(await configured.contextWindow('main', name)).toBe(50_000);
  expect((await ask(configured, { models: [name] })).usage.usd).toBeCloseTo(0.011, 6);
});

test("the window in a server's list is asked for once, and caps the config's", async () => {
  const list = { '/v1/models': { data: [{ id: 'm', max_model_len: 20_000 }] } };
  const { models, paths } = await behind(list, { models: [{ id: 'm', contextWindow: 64_000 }] });
  const windows = await Promise.all([1, 2, 3].map(() => models.contextWindow('main', 'lab/m')));
  expect(windows).toEqual([20_000, 20_000, 20_000]);
  expect(paths.filter((path) => path === '/v1/models')).toHaveLength(1);
  expect(await models.examine('main', 'lab/m')).toEqual([]);
});

test('a window that is too small is refused with the fix, until that is made', async () => {
  const settings = { n_ctx: 4096 };
  const { models } = await behind({ '/props': { default_generation_settings: settings } });
  await expect(ask(models, { models: ['lab/m'] })).rejects.toThrow(/4096 tokens.*-c 32768/);
  settings.n_ctx = 32_768;
  expect(await models.contextWindow('main', 'lab/m')).toBe(32_768);
});

test('a model that is not there, or an address that answers 404 or with a page, fails its examination', async () => {
  for (const answers of [{}, { '/v1/models': { data: [{ id: 'other' }] } }, { '/v1/chat/completions': '<html>' }]) {
    const { models } = await behind(answers as never);
    await expect(models.examine('main', 'lab/m')).rejects.toMatchObject({
      name: 'Refusal',
      message: expect.stringContaining('baseUrl'),
    });
  }
});

test('a model that is down passes its examination with a warning', async () => {
  const server = await serve(() => ({ status: 503, message: 'Loading model' }));
  const models = open({ models: { providers: { lab: server.provider() } } });
  expect(await models.examine('main', 'lab/m')).toEqual([expect.stringContaining('Loading model')]);
});
