import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MODEL_APIS } from '../../../src/infra/config/schema.js';
import type { ModelMessage, ModelReply } from '../../../src/infra/models/types.js';
import type { ScriptedReply, ScriptedRequest } from '../../../src/stand-ins/model/server.js';
import { FakeClock } from '../../support/fake-clock.js';
import { gate } from '../../support/scene.js';
import { ask, heldAfter, inTurn, KEY, MODEL_IDS, open, serve, setUp } from './support.js';

const hi: ModelMessage = { role: 'user', text: 'hi' };
const twoCalls = {
  reasoning: 'Two files.',
  text: 'Reading.',
  calls: [
    { name: 'read', args: { path: 'a' } },
    { name: 'read', args: { path: 'b' } },
  ],
};

function answered({ parts, model }: Pick<ModelReply, 'parts' | 'model'>): ModelMessage[] {
  const results = parts.flatMap((part, at): ModelMessage[] =>
    part.type === 'call'
      ? [{ role: 'result', callId: part.id, name: part.name, text: `got ${part.input}`, isError: at % 2 > 0 }]
      : [],
  );
  // As the store would give it back.
  return JSON.parse(JSON.stringify([{ role: 'assistant', parts, model }, ...results]));
}

describe.each(MODEL_APIS)('%s', (api) => {
  test('streams text, and counts and prices cached input apart', async () => {
    const usage = { input: 1000, output: 100, cached: 4000 };
    const { server, name, call } = await setUp(api, () => ({ chunks: ['Xin ', 'chào ', '🧵'], usage }));
    const seen: string[] = [];
    const reply = await call({}, { onText: (text) => seen.push(text) });
    expect(seen).toEqual(['Xin ', 'Xin chào ', 'Xin chào 🧵']);
    expect(reply).toMatchObject({ model: name, parts: [{ type: 'text', text: 'Xin chào 🧵' }] });
    expect(reply.usage).toEqual({ ...usage, usd: 0.005 });
    expect(server.requests).toMatchObject([
      { api, model: MODEL_IDS[api], apiKey: KEY, system: 'Be brief.', tools: ['read'], latest: 'hi' },
    ]);
  });

  test('sends back reasoning, signatures and parallel calls', async () => {
    const { server, call } = await setUp(api, inTurn(twoCalls, 'Done.'));
    const reply = await call({ thinking: 'high' });
    expect(reply.parts.map(({ type }) => type)).toEqual(['reasoning', 'text', 'call', 'call']);
    await call({ messages: [hi, ...answered(reply), { role: 'user', text: 'No children.' }] });
    expect(server.requests[0]?.thinking).toBe('high');
    expect(server.requests[1]?.messages).toMatchObject([
      { role: 'user' },
      { role: 'assistant', ...twoCalls },
      { role: 'result', name: 'read', text: 'got {"path":"a"}' },
      { role: 'result', name: 'read', text: 'got {"path":"b"}' },
      { role: 'user', text: 'No children.' },
    ]);
    expect(JSON.stringify(server.requests[1]?.body).includes('signed-by')).toBe(api !== 'openai-completions');
  });

  test('its history is accepted by every other model, without the reasoning', async () => {
    const calls = [{ name: 'read', id: `functions.read:${'0'.repeat(60)}` }];
    const { server, call } = await setUp(api, inTurn({ ...twoCalls, calls }, 'Done.'));
    const messages = [hi, ...answered(await call())];
    for (const other of MODEL_APIS) await call({ models: [`${other}/spare`], messages });
    expect(server.requests.slice(1).map((request) => request.messages.length)).toEqual([3, 3, 3, 3]);
    expect(JSON.stringify(server.requests.map(({ body }) => body))).not.toMatch(/signed-by|Two files/);
  });

  test('any history makes a valid request', async () => {
    const { server, call } = await setUp(api, () => 'ok');
    const text = fc.oneof(fc.constantFrom('', ' \n', 'half \ud83e'), fc.string());
    const input = fc.oneof(fc.json({ maxDepth: 1 }), fc.constantFrom('{"a":', '{"a":1}', ''));
    const part = fc.oneof(
      fc.record({ type: fc.constantFrom('text' as const, 'reasoning' as const), text }),
      fc.record({
        type: fc.constant('call' as const),
        id: fc.constantFrom('a', 'b', 'h00000001', 'h00000002'),
        name: text,
        input,
      }),
    );
    const model = fc.constantFrom(`${api}/${MODEL_IDS[api]}`, 'other/model');
    const turn = fc.record({ parts: fc.array(part, { maxLength: 4 }), model }).map(answered);
    await fc.assert(
      fc.asyncProperty(fc.array(turn, { maxLength: 4 }), text, async (turns, last) => {
        await call({ messages: [hi, ...turns.flat(), { role: 'user', text: last }] });
      }),
      { seed: 1, numRuns: 40 },
    );
    expect(server.requests).toHaveLength(40);
  });

  test('sends images, and no tools when there are none', async () => {
    const { server, call } = await setUp(api, () => 'A dot.');
    const images = [{ mediaType: 'image/png', data: new Uint8Array([0, 1, 2, 3]).subarray(1) }];
    await call({ tools: [], messages: [{ role: 'user', text: 'What is it?', images }] });
    expect(server.requests[0]?.messages).toMatchObject([
      { text: 'What is it?', images: ['data:image/png;base64,AQID'] },
    ]);
  });

  test('tells an answer that was cut short from one that is empty', async () => {
    const { call } = await setUp(api, inTurn({ text: 'a', finish: 'length' }, { finish: 'filter' }, ''));
    expect((await call()).cutShort).toBe('length');
    expect((await call()).cutShort).toBe('filter');
    expect(await call()).toMatchObject({ parts: [], cutShort: undefined });
  });

  test('gives a call a new id if the history has its own already', async () => {
    const { call } = await setUp(api, () => ({ calls: [{ name: 'read', id: 'call_0' }] }));
    const first = await call();
    const second = await call({ messages: [hi, ...answered(first)] });
    expect(first.parts).toMatchObject([{ id: 'call_0', input: '{}' }]);
    expect(second.parts).toMatchObject([{ id: expect.stringMatching(/^call_\w{32}$/) }]);
  });
});

describe('cache hints', () => {
  const history = [hi, ...answered({ model: 'x/y', parts: [{ type: 'call', id: 'a', name: 'read', input: '{}' }] })];

  test.each([
    ['anthropic-messages', 'cache_control'],
    ['openai-responses', 'prompt_cache_breakpoint'],
  ] as const)('%s: the marks are on the instructions and on the end of the history', async (api, mark) => {
    const { server, call } = await setUp(api, () => 'ok');
    await call({ messages: [...history, { role: 'user', text: 'LAST' }] });
    const pieces = JSON.stringify(server.requests[0]?.body).split(`"${mark}"`);
    expect(pieces.map((piece) => /(Be brief\.|LAST)",$/.exec(piece)?.[1])).toEqual(['Be brief.', 'LAST', undefined]);
  });

  test("an OpenAI model that is not known to take breakpoints gets the session's key in their place", async () => {
    const { server, call } = await setUp('openai-responses', () => 'ok');
    await call({ models: ['openai-responses/spare'] });
    await call();
    expect(JSON.stringify(server.requests[0]?.body)).not.toContain('prompt_cache_breakpoint');
    expect(server.requests.map(({ body }) => typeof body.prompt_cache_key)).toEqual(['string', 'undefined']);
  });

  test.each(['begins', 'fails', 'is slow'])('forks wait for the first until its answer %s', async (ending) => {
    const [first, clock] = [gate<ScriptedReply>(), new FakeClock()];
    const script = ({ latest }: ScriptedRequest) => (latest.endsWith('first') ? first.opened : 'ok');
    const { server, call } = await setUp('anthropic-messages', script, { clock });
    const fork = (shared: string, text: string) =>
      call({
        messages: [
          { role: 'user', text: shared, endsSharedPrefix: true },
          { role: 'user', text },
        ],
      });
    fork('same', 'first').catch(() => {});
    await server.waitFor();
    const second = fork('same', 'second');
    await fork('other', 'third');
    expect(server.requests.map(({ messages }) => messages[1]?.text)).toEqual(['first', 'third']);

    if (ending === 'is slow') clock.advance(10_000);
    else first.open(ending === 'begins' ? { chunks: heldAfter('So') } : { status: 400 });
    expect((await second).parts).toMatchObject([{ text: 'ok' }]);
  });

  test('Claude through OpenRouter is marked, and other models there are not', async () => {
    const server = await serve(() => 'ok');
    const models = open({ models: { providers: { openrouter: server.provider() } } });
    await ask(models, { models: ['openrouter/anthropic/claude'], messages: history });
    await ask(models, { models: ['openrouter/qwen/qwen3'], messages: history });
    expect(server.requests.map(({ body }) => JSON.stringify(body).split('cache_control').length - 1)).toEqual([2, 0]);
    const marked = { content: [{ type: 'text', cache_control: { type: 'ephemeral' } }] };
    expect(server.requests[0]?.body.messages).toMatchObject([marked, {}, {}, marked]);
  });
});

test('Ollama gets a level that it has, and its reasoning back under its own name', async () => {
  const server = await serve(inTurn(twoCalls, 'ok'));
  const models = open({ models: { providers: { ollama: server.provider() } } });
  const first = await ask(models, { models: ['ollama/qwen3'], thinking: 'minimal' });
  await ask(models, { models: ['ollama/qwen3'], thinking: 'xhigh', messages: [hi, ...answered(first)] });
  expect(server.requests.map(({ thinking }) => thinking)).toEqual(['low', 'high']);
  expect(JSON.stringify(server.requests[1]?.body)).toContain('"reasoning":"Two files."');
});

test('prices tokens that no provider counted', async () => {
  const { models, name } = await setUp('openai-completions', () => 'ok');
  expect(models.usageOf('main', name, 1000, 100)).toEqual({ input: 1000, output: 100, cached: 0, usd: 0.003 });
  expect(models.usageOf('main', 'nowhere/m', 1000, 100).usd).toBeUndefined();
});

test('passes on arguments that are not JSON, for the caller to refuse', async () => {
  const { call } = await setUp('openai-completions', () => ({ calls: [{ name: 'read', args: '{"path":' }] }));
  expect((await call()).parts).toMatchObject([{ type: 'call', input: '{"path":' }]);
});

test('the scripted server refuses what real providers refuse', async () => {
  const server = await serve(() => 'ok');
  const user = { role: 'user', content: 'hi' };
  const asks = { role: 'assistant', tool_calls: [{ id: 'a', function: { name: 'read', arguments: '{}' } }] };
  const result = { role: 'tool', tool_call_id: 'a', content: 'x' };
  const histories = [
    [user, asks, user],
    [user, result],
    [user, asks, result, result],
    [user, asks, result, asks, result],
    [{ ...user, content: '' }],
  ];
  for (const messages of histories) {
    const response = await fetch(`${server.url}/v1/chat/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer ${KEY}` },
      body: JSON.stringify({ model: 'm', stream: true, messages }),
    });
    expect(response.status).toBe(400);
  }
  expect(server.violations).toEqual([
    'no result for a',
    'the result a answers no open call',
    'the result a answers no open call',
    'the call id a is used twice',
    'message 0 is empty',
  ]);
});
