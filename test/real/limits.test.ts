// What real servers do when a model, a window or a request is not as it should be.

import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import type { ModelMessage } from '../../src/infra/models/types.js';
import { toParameters } from '../../src/tools/mcp/parameters.js';
import { ask, open } from '../infra/models/support.js';
import { FakeClock } from '../support/fake-clock.js';
import { Scene } from '../support/scene.js';
import { FAMILIES, QWEN_2_5 } from './families.js';
import { prompter } from './prompter.js';
import { llamaServer, MODEL, ollama, post, type RealServer } from './servers.js';

const HELLO = 'Hello from the tiny model.';
const NAME = `lab/${MODEL}`;
const hi: ModelMessage = { role: 'user', text: 'hi' };
const words = (count: number): ModelMessage[] => [{ role: 'user', text: 'word '.repeat(count) }];

function modelsAt({ url }: Pick<RealServer, 'url'>, provider = {}) {
  const models = open(
    { models: { providers: { lab: { baseUrl: `${url}/v1`, ...provider } } } },
    { clock: new FakeClock() },
  );
  return { models, call: (request = {}) => ask(models, { models: [NAME], ...request }) };
}

describe('Ollama', () => {
  test('gives a larger window than its default, and reads all of a long request', async () => {
    const { models, call } = modelsAt(await ollama(QWEN_2_5, [HELLO]));
    expect(await models.contextWindow('main', NAME)).toBe(32_768);
    expect((await call({ messages: words(6000) })).usage.input).toBeGreaterThan(6000);
    expect(await models.examine('main', NAME)).toEqual([]);
    await expect(models.examine('main', 'lab/absent')).rejects.toThrow(/not found.*model's name/);
  });

  test('keeps a window that its operator chose, and drops nothing that is beyond it', async () => {
    const { models, call } = modelsAt(await ollama(QWEN_2_5, [HELLO], { window: 20_000 }));
    expect(await models.contextWindow('main', NAME)).toBe(20_000);
    await expect(
      call({ messages: [...words(21_000), { role: 'assistant', parts: [{ type: 'text', text: 'ok' }] }, hi] }),
    ).rejects.toMatchObject({ kind: 'overflow' });
  });

  test('a model made for too small a window is refused', async () => {
    const { models, call } = modelsAt(await ollama(QWEN_2_5, [HELLO], { trainedWindow: 2048 }));
    await expect(call()).rejects.toThrow(/2048 tokens.*another model/);
    await expect(models.examine('main', NAME)).rejects.toThrow('2048 tokens');
  });

  test('a thinking level that the model lacks is left out', async () => {
    const { call } = modelsAt(await ollama(QWEN_2_5, [HELLO]));
    expect((await call({ thinking: 'high' })).parts).toMatchObject([{ text: HELLO }]);
  });

  test('a model without tools answers once the fix that the bot names is made', async () => {
    const { url } = await ollama({ ollama: {} }, [HELLO]);
    const config = {
      models: { providers: { ollama: { baseUrl: `${url}/v1` } } },
      agents: { defaults: { model: `ollama/${MODEL}` } },
    };
    const scene = await Scene.open({ config });
    scene.mention(scene.alice, 'hi');
    await expect.poll(() => scene.posts('does not support tools')).toHaveLength(1);
    const [, fix = ''] = /tools\.byProvider: (\{.*\})/.exec(scene.posts('does not support tools')[0]!.content) ?? [];
    scene.options.config = { ...config, tools: { byProvider: JSON.parse(fix.replace('deny', '"deny"')) } };
    await scene.restart();
    scene.mention(scene.alice, 'hi again');
    await expect.poll(() => scene.posts(HELLO)).toHaveLength(1);
  });
});

describe('llama-server', () => {
  test('tells its window, and one that is too small is refused', async () => {
    const small = modelsAt(await llamaServer(QWEN_2_5, [HELLO], { window: 4096 }));
    await expect(small.call()).rejects.toThrow(/4096 tokens.*-c 32768/);
    const { models, call } = modelsAt(await llamaServer(QWEN_2_5, [HELLO], { window: 8192 }));
    expect(await models.contextWindow('main', NAME)).toBe(8192);
    await expect(call({ messages: words(9000) })).rejects.toMatchObject({ kind: 'overflow' });
  });

  test('an image that the model cannot see, and an API that the server only half speaks, are named', async () => {
    const server = await llamaServer(QWEN_2_5, [HELLO]);
    const images = [{ mediaType: 'image/png', data: new Uint8Array(8) }];
    await expect(modelsAt(server).call({ messages: [{ ...hi, images }] })).rejects.toMatchObject({ kind: 'images' });
    const { models } = modelsAt(server, { api: 'openai-responses' });
    await expect(models.examine('main', NAME)).rejects.toThrow(/not in the format.*api: "openai-completions"/);
  });

  test('a conversation goes on without an image that the model cannot see', async () => {
    const { url } = await llamaServer(QWEN_2_5, [HELLO]);
    const config = { models: { providers: { lab: { baseUrl: `${url}/v1` } } }, agents: { defaults: { model: NAME } } };
    const scene = await Scene.open({ config });
    const data = await sharp({ create: { width: 8, height: 8, channels: 3, background: 'red' } })
      .png()
      .toBuffer();
    const attachments = [{ name: 'a.png', data }];
    scene.discord.say(scene.alice, scene.general, `<@${scene.discord.botId}> look`, { attachments });
    await expect.poll(() => scene.posts(HELLO)).toHaveLength(1);
    scene.mention(scene.bob, 'and now?');
    await expect.poll(() => scene.posts(HELLO)).toHaveLength(2);
    expect(scene.posts('images')).toHaveLength(1);
  });

  test.each([
    ['Qwen-Qwen3-0.6B', 'off', '</think>'],
    ['openai-gpt-oss-120b', 'xhigh', 'Reasoning: high'],
  ])('%s is told that thinking is %s', async (jinja, thinking, sign) => {
    const server = await llamaServer({ jinja }, [HELLO]);
    const prompts: string[] = [];
    const { baseUrl } = await prompter(server, async (chat) => {
      prompts.push((await post(`${server.url}/apply-template`, chat)).prompt);
      return 0;
    });
    const { call } = modelsAt(server, { baseUrl });
    for (const level of [undefined, thinking]) await call({ thinking: level });
    expect(prompts.map((prompt) => prompt.includes(sign))).toEqual([false, true]);
  });

  test("a tool call in another family's syntax is noticed", async () => {
    const answer = `I will save that now.\n${QWEN_2_5.call('read', { path: 'a' })}`;
    const { call } = modelsAt(await llamaServer({ jinja: 'unsloth-mistral-Devstral-Small-2507' }, [answer]));
    expect(await call()).toMatchObject({ parts: [{ text: 'I will save that now.' }], garbledCall: true });
  });
});

describe("another model's history and an odd tool", () => {
  const calls = ['toolu_01', 'call_0'].map((id) => ({ type: 'call' as const, id, name: 'odd', input: '{}' }));
  const messages: ModelMessage[] = [
    hi,
    hi,
    { role: 'assistant', parts: [{ type: 'text', text: 'Both.' }, ...calls], model: 'other/model' },
    ...calls.map(({ id, name }) => ({ role: 'result' as const, callId: id, name, text: 'got', isError: false })),
    hi,
    hi,
  ];
  const properties = {
    'StartTime<': { type: 'string', pattern: '(?=\\d)\\w+', format: 'odd', maxLength: 100_000 },
    anything: true,
    self: { $ref: '#' },
    pair: { type: ['array', 'null'], items: [{ type: 'integer' }, { oneOf: [{ const: 1 }, { type: 'object' }] }] },
    vague: { description: 'No type' },
  };
  const tools = [{ name: 'odd', description: 'Odd', parameters: toParameters({ properties }) }];

  test.each([...FAMILIES, { name: 'Gemma 2', jinja: 'google-gemma-2-2b-it', say: (text: string) => text }])(
    'are taken by llama-server under $name',
    async (family) => {
      const { call } = modelsAt(await llamaServer(family, [family.say(HELLO)]));
      expect((await call({ messages, tools })).parts.at(-1)).toMatchObject({ type: 'text', text: HELLO });
    },
  );

  test('are taken by Ollama', async () => {
    const { call } = modelsAt(await ollama(QWEN_2_5, [HELLO]));
    expect((await call({ messages, tools })).parts).toMatchObject([{ text: HELLO }]);
  });
});
