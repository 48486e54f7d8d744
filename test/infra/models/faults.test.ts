import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MODEL_APIS } from '../../../src/infra/config/schema.js';
import { FakeClock } from '../../support/fake-clock.js';
import { ask, heldAfter, inTurn, KEY, open, serve, setUp } from './support.js';

const MINUTE_MS = 60_000;

describe.each(MODEL_APIS)('%s', (api) => {
  test('waits for a short Retry-After, and leaves a long one to its caller', async () => {
    const script = inTurn({ status: 429, retryAfter: 1 }, { status: 529, retryAfter: 70 });
    const { call, clock } = await setUp(api, script);
    const { kind, retryAt } = await call().catch((fault) => fault);
    expect([kind, Math.ceil((retryAt - clock.now()) / 10_000)]).toEqual(['outage', 7]);
    expect(clock.waits).toEqual([1000]);
  });

  describe.each(['drop', 'end', 'error'] as const)('a stream broken by %s', (cutBy) => {
    test.each(['text', 'arguments'] as const)('in its %s is tried again from the start', async (cut) => {
      const broken = { text: 'Half', calls: [{ name: 'read', args: { path: 'a' } }], cut, cutBy };
      const { server, call } = await setUp(api, inTurn(broken, 'Whole'));
      const seen: string[] = [];
      const reply = await call({}, { onText: (text) => seen.push(text) });
      expect(reply.parts).toMatchObject([{ type: 'text', text: 'Whole' }]);
      expect(seen.at(-1)).toBe('Whole');
      expect(server.requests).toHaveLength(2);
    });
  });

  test('an overflow is neither retried nor passed to a fallback', async () => {
    const { server, name, call } = await setUp(api, () => ({ overflow: true }));
    await expect(call({ models: [name, `${api}/spare`] })).rejects.toMatchObject({ kind: 'overflow' });
    expect(server.requests).toHaveLength(1);
  });

  test.each(['before', 'during'])('an abort %s the answer hangs up, with no retry and no fallback', async (when) => {
    const { server, name, call } = await setUp(api, () =>
      when === 'before' ? new Promise(() => {}) : { chunks: heldAfter('Half') },
    );
    const stop = new AbortController();
    const reason = new Error('stopped');
    const calling = call({ models: [name, `${api}/spare`] }, { signal: stop.signal, onText: () => stop.abort(reason) });
    const outcome = calling.catch((error) => error);
    const request = await server.waitFor();
    if (when === 'before') stop.abort(reason);
    expect(await outcome).toBe(reason);
    await expect.poll(() => request.aborted).toBe(true);
    expect(server.requests).toHaveLength(1);
  });

  test('an endless answer is cut at the limit, and not asked for again', async () => {
    function* endless() {
      for (;;) yield 'x'.repeat(1000);
    }
    const { server, call } = await setUp(api, () => ({ chunks: endless() }), { limits: { modelStreamBytes: 50_000 } });
    await expect(call()).rejects.toThrow('limits.modelStreamBytes');
    await expect.poll(() => server.requests.map(({ aborted }) => aborted)).toEqual([true]);
  });

  test('a rejected key is named by its place, never by its value', async () => {
    const server = await serve(() => 'ok', 'another-key');
    const models = open({ models: { providers: { mine: { ...server.provider(api), apiKey: KEY } } } });
    const message = 'The provider "mine" rejected the key in models.providers.mine.apiKey. Put a valid one there.';
    await expect(ask(models, { models: ['mine/m'] })).rejects.toMatchObject({ kind: 'auth', message });
    await expect(models.verify('main', 'mine/m')).rejects.toMatchObject({ name: 'Refusal', message });
  });
});

test('the limit on an answer does not count the events that carry it', async () => {
  const chunks = Array.from({ length: 1000 }, () => 'word ');
  const { call } = await setUp('openai-responses', () => ({ chunks }), { limits: { modelStreamBytes: 50_000 } });
  expect((await call()).parts).toMatchObject([{ text: chunks.join('') }]);
});

test('backs off further each time, then gives the reason', async () => {
  const { server, call, clock } = await setUp('openai-completions', () => ({
    status: 500,
    message: `Bad day, ${KEY}`,
  }));
  await expect(call()).rejects.toMatchObject({
    kind: 'outage',
    message: 'openai-completions/qwen3 failed: HTTP 500, Bad day, [redacted].',
  });
  expect(server.requests).toHaveLength(3);
  expect(clock.waits).toEqual(clock.waits.toSorted((a, b) => a - b));
});

test.each([
  { status: 400 },
  { status: 404 },
  { status: 429, retryAfter: 3600 },
  { status: 429, retryAfter: 'Fri, 01 Jan 2100 00:00:00 GMT' },
  { status: 429, message: 'insufficient_quota' },
])('goes straight to the fallback on %o', async (fault) => {
  const { server, name, call } = await setUp('openai-completions', inTurn(fault, 'ok'));
  const reply = await call({ models: ['nowhere/m', name, 'anthropic-messages/spare'] });
  expect(reply.model).toBe('anthropic-messages/spare');
  expect(reply.usage.usd).toBeUndefined();
  expect(server.requests).toHaveLength(2);
});

test('reasoning that the provider no longer accepts is for the caller to leave out', async () => {
  const stale = { status: 400, message: 'The block is bound to a different conversation' };
  const { server, name, call } = await setUp('anthropic-messages', inTurn({ reasoning: 'Hm.', text: 'a' }, stale));
  const hi = { role: 'user', text: 'hi' } as const;
  const messages = [hi, { role: 'assistant', ...(await call()) } as const, hi];
  const models = [name, 'anthropic-messages/spare'];
  await expect(call({ models, messages, thinking: 'high' })).rejects.toMatchObject({ kind: 'reasoning' });
  expect(server.requests).toHaveLength(2);
});

test('a server that takes no reasoning back is sent none again, and keeps its level', async () => {
  const { server, call } = await setUp('openai-completions', ({ messages }) =>
    messages[1]?.reasoning
      ? { status: 400, message: "property 'reasoning_content' is unsupported" }
      : { reasoning: 'Hm.', text: 'a' },
  );
  const hi = { role: 'user', text: 'hi' } as const;
  const messages = [hi, { role: 'assistant', ...(await call({ thinking: 'low' })) } as const, hi];
  for (const _ of [1, 2]) await call({ messages, thinking: 'low' });
  expect(server.requests.map(({ thinking }) => thinking)).toEqual(['low', 'low', 'low', 'low']);
});

test('a thinking level that the model refuses is left out from then on', async () => {
  const refusal = { status: 400, message: '"llama3" does not support thinking' };
  const { server, call } = await setUp('openai-completions', inTurn(refusal, 'ok'));
  for (const thinking of ['high', 'high', 'low'] as const) await call({ thinking });
  expect(server.requests.map(({ thinking }) => thinking)).toEqual(['high', undefined, undefined, 'low']);
});

test('a stream is cut after five minutes of silence, counted from its last sign of life', async () => {
  const clock = new FakeClock();
  const pause = async (minutes: number, seenFirst: string) => {
    await expect.poll(() => seen).toBe(seenFirst);
    clock.advance(minutes * MINUTE_MS);
  };
  async function* slow() {
    yield 'a';
    await pause(4, 'a');
    yield 'b';
    await pause(4, 'ab');
    yield 'c';
    await pause(5, 'abc');
    await new Promise(() => {});
  }
  let seen = '';
  const { server, call } = await setUp('openai-completions', inTurn({ chunks: slow() }, 'ok'), { clock });
  const texts: string[] = [];
  await call({}, { onText: (text) => texts.push((seen = text)) });
  expect(texts).toEqual(['a', 'ab', 'abc', 'ok']);
  expect(server.requests[0]?.aborted).toBe(true);
});

test.each(['abort', 'close'])('%s ends the wait for a retry', async (how) => {
  const clock = new FakeClock();
  const { server, models, call } = await setUp('openai-completions', () => ({ status: 429, retryAfter: 2 }), {
    clock,
  });
  const stop = new AbortController();
  const after = clock.after.bind(clock);
  clock.after = (delayMs, callback) => {
    if (delayMs === 2000) setImmediate(() => (how === 'abort' ? stop.abort(new Error('stopped')) : models.close()));
    return after(delayMs, callback);
  };
  await expect(call({}, { signal: stop.signal })).rejects.toThrow(how === 'abort' ? 'stopped' : 'shutting down');
  expect(server.requests).toHaveLength(1);
});

describe('servers that are less well made', () => {
  async function behind(
    listener: (...args: Parameters<RequestListener>) => unknown,
    { modelStreamBytes = 50_000, answersGet = false } = {},
  ) {
    const server = createServer((request, response) => {
      if (/^\/(props|api)/.test(request.url ?? '') || (request.method === 'GET' && !answersGet)) {
        response.writeHead(404).end();
      } else listener(request, response);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const models = open({ models: { providers: { odd: { baseUrl } } }, limits: { modelStreamBytes } });
    return { server, models, call: () => ask(models, { models: ['odd/m'] }) };
  }

  test('usage that is not reported is estimated, and the socket is used again', async () => {
    const ports = new Set();
    const { call, models } = await behind((request, response) => {
      ports.add(request.socket.remotePort);
      response.end(`data: ${JSON.stringify({ choices: [{ delta: { content: 'ok' }, finish_reason: 'stop' }] })}\n\n`);
    });
    await call();
    const images = [{ mediaType: 'image/png', data: new Uint8Array(1_000_000) }];
    const { usage } = await ask(models, { models: ['odd/m'], messages: [{ role: 'user', text: 'hi', images }] });
    expect(usage.input).toBeLessThan(2000);
    expect(Math.min(usage.input, usage.output)).toBeGreaterThan(0);
    // The survey before the first call opened three.
    for (const _ of [1, 2, 3]) await call();
    expect(ports.size).toBeLessThanOrEqual(3);
  });

  test("OpenRouter's reasoning details go back in whole blocks, to the same model only", async () => {
    const sealed = { type: 'reasoning.encrypted', data: 'abc', index: 0 };
    const pieces = [{ text: 'Two ' }, { text: 'files.' }, { signature: 's1' }, { text: 'Next' }, sealed];
    const sent: unknown[] = [];
    const { call, models } = await behind(async (request, response) => {
      sent.push(((await json(request)) as any).messages[2]?.reasoning_details);
      const deltas = pieces.map((piece) => ({ reasoning_details: [{ type: 'reasoning.text', ...piece }] }));
      const choices = [...deltas.map((delta) => ({ delta })), { delta: { content: 'ok' }, finish_reason: 'stop' }];
      response.end(choices.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`).join(''));
    });
    const hi = { role: 'user', text: 'hi' } as const;
    const messages = [hi, { role: 'assistant', ...(await call()) } as const, hi];
    for (const name of ['odd/m', 'odd/other']) await ask(models, { models: [name], messages });
    const blocks = [{ text: 'Two files.', signature: 's1' }, { text: 'Next' }, sealed];
    expect(sent).toMatchObject([undefined, blocks, undefined]);
  });

  test('a stream that never says anything is cut at a multiple of the limit', async () => {
    const { call } = await behind((_, response) => response.write(`: ${'x'.repeat(20_000)}\n\n`), {
      modelStreamBytes: 1000,
    });
    await expect(call()).rejects.toThrow('limits.modelStreamBytes');
  });

  test('half an answer that ends for the reason "error" is asked for again', async () => {
    const choices = [
      { delta: { content: 'Half' }, finish_reason: 'error' },
      { delta: { content: 'Whole' }, finish_reason: 'eos' },
    ];
    const { call } = await behind((_, response) =>
      response.end(`data: ${JSON.stringify({ choices: [choices.shift()] })}\n\n`),
    );
    expect((await call()).parts).toMatchObject([{ text: 'Whole' }]);
  });

  test('a redirect is not followed, and passes the key check', async () => {
    const paths: unknown[] = [];
    const { call, models } = await behind(
      (request, response) => {
        paths.push(request.url);
        response.writeHead(307, { location: '/elsewhere' }).end();
      },
      { answersGet: true },
    );
    await expect(call()).rejects.toThrow('baseUrl');
    await models.verify('main', 'odd/m');
    expect(paths).toEqual(['/models', '/chat/completions', '/models']);
  });

  test('one that hangs up at once passes the key check, and fails a call in plain words', async () => {
    const { call, models } = await behind((request) => request.socket.destroy(), { answersGet: true });
    await models.verify('main', 'odd/m');
    await expect(call()).rejects.toThrow('odd/m failed: the connection failed (ECONNRESET).');
  });
});
