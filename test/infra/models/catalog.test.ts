import { expect, test } from 'vitest';
import { defaultModel } from '../../../src/infra/config/providers.js';
import { ModelServer } from '../../../src/stand-ins/model/server.js';
import { ask, KEY, open, serve } from './support.js';

const profile = (key: string) =>
  JSON.stringify({ profiles: { a: { type: 'api_key', provider: 'Mock', key } } }, null, 2);

test('the default model is HEDDLE_MODEL, else that of the key that is set', () => {
  expect(defaultModel({ HEDDLE_MODEL: 'ollama/qwen3', OPENAI_API_KEY: KEY })).toBe('ollama/qwen3');
  expect(defaultModel({ ANTHROPIC_API_KEY: ' ', GEMINI_API_KEY: KEY })).toMatch(/^google\//);
  expect(defaultModel({ OLLAMA_API_KEY: KEY })).toBeUndefined();
});

test('finds a model in any letter case, if it can be called', () => {
  const local = { baseUrl: 'http://127.0.0.1:1/v1', models: [{ id: 'Org/Big', contextWindow: 9000 }] };
  const models = open(
    { models: { providers: { Local: local } }, agents: { defaults: { model: 'openai/gpt-5' } } },
    { env: { OPENAI_API_KEY: KEY } },
  );
  expect(models.names()).toEqual(['openai/gpt-5', 'Local/Org/Big']);
  expect(models.find('LOCAL/org/big')).toEqual({ name: 'Local/Org/Big', contextWindow: 9000, listed: true });
  expect(models.find('OpenAI/o3')).toMatchObject({ name: 'openai/o3', listed: false });
  for (const name of ['local/small', 'anthropic/claude', 'nowhere/m', 'openai', 'openai/', 'constructor/x', '']) {
    expect(models.find(name)).toBeUndefined();
  }
});

test('says what is missing, and where to get it', async () => {
  const models = open({});
  await expect(models.verify('main', 'anthropic/claude')).rejects.toThrow(/https:\S+ and set ANTHROPIC_API_KEY/);
  await expect(models.verify('main', 'antropic/claude')).rejects.toThrow('one of anthropic, openai');
  await expect(ask(models, { models: [] })).rejects.toThrow('HEDDLE_MODEL');
  expect(() => open({ models: { providers: { mine: {} } } })).toThrow('models.providers.mine needs a baseUrl');
});

test('built-in providers need only their usual environment variables', async () => {
  const server = await serve(() => 'ok');
  const env = {
    ANTHROPIC_API_KEY: KEY,
    ANTHROPIC_BASE_URL: server.url,
    OPENAI_API_KEY: KEY,
    OPENAI_BASE_URL: `${server.url}/v1/`,
    OLLAMA_API_KEY: KEY,
    OLLAMA_HOST: new URL(server.url).host,
  };
  const models = open({}, { env });
  for (const name of ['anthropic/a', 'openai/b', 'ollama/c']) {
    await models.warm(name);
    await models.verify('main', name);
    await ask(models, { models: [name] });
  }
  expect(server.requests.map(({ api }) => api)).toEqual([
    'anthropic-messages',
    'openai-responses',
    'openai-completions',
  ]);
});

test("keys come from the agent's profiles, then the main agent's, then the config", async () => {
  const server = await ModelServer.start({ script: () => 'ok' });
  const list = [{ id: 'own' }, { id: 'heir' }, { id: 'apart', inheritAuth: false }];
  const models = open(
    { models: { providers: { mock: { ...server.provider(), apiKey: KEY } } }, agents: { list } },
    { profiles: { main: profile('key-of-main'), own: `\ufeff${profile('key-of-own').replaceAll('\n', '\r\n')}` } },
  );
  for (const { id } of list) await ask(models, { agentId: id, models: ['mock/m'] });
  await server.close();
  expect(server.requests.map(({ apiKey }) => apiKey)).toEqual(['key-of-own', 'key-of-main', KEY]);
  expect(models.secrets().toSorted()).toEqual(['key-of-main', 'key-of-own', KEY]);
});

test.each([`{ "profiles": { "a": ${KEY}`, `{ "openai": "${KEY}" }`, profile('')])('refuses the profiles %s', (main) => {
  const opening = () => open({}, { profiles: { main } });
  expect(opening).toThrow(/auth-profiles\.json: .* Write it like/);
  expect(opening).not.toThrow(KEY);
});
