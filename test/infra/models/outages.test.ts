import { describe, expect, test } from 'vitest';
import { readFailure } from '../../../src/infra/models/failure.js';
import type { ModelFault } from '../../../src/infra/models/types.js';
import { gate } from '../../support/scene.js';
import { ask, heldAfter, inTurn, open, serve, setUp } from './support.js';

const faultOf = (calling: Promise<unknown>) =>
  calling.then(
    () => expect.unreachable(),
    (fault: ModelFault) => fault,
  );

describe('a model that is down', () => {
  test('is probed by one call at a time, never more than 15 s apart', async () => {
    const { server, call, clock } = await setUp('anthropic-messages', () => ({ status: 529 }));
    let { retryAt = 0 } = await faultOf(call());
    for (let round = 0; round < 6; round++) {
      const before = server.requests.length;
      expect((await faultOf(call({ cacheKey: 'early' }))).retryAt).toBe(retryAt);
      expect(retryAt - clock.now()).toBeLessThanOrEqual(15_000);
      clock.advance(retryAt - clock.now());
      const faults = await Promise.all(['a', 'b', 'c'].map((cacheKey) => faultOf(call({ cacheKey }))));
      expect(faults.map(({ kind }) => kind)).toEqual(['outage', 'outage', 'outage']);
      expect(server.requests).toHaveLength(before + 1);
      retryAt = faults[0]?.retryAt ?? 0;
    }
  });

  test("is back for everybody at the probe's first word", async () => {
    const { server, call, clock } = await setUp('openai-completions', () => ({ status: 503 }));
    await faultOf(call());
    server.script = inTurn({ chunks: heldAfter('Half') }, 'ok');
    clock.advance(15_000);
    const firstWord = gate();
    void call({}, { onText: firstWord.open }).catch(() => {});
    await firstWord.opened;
    expect((await call({ cacheKey: 'other' })).parts).toMatchObject([{ text: 'ok' }]);
  });

  test('gets another probe when one hangs', async () => {
    const { server, call, clock } = await setUp('openai-completions', () => ({ status: 503 }));
    await faultOf(call());
    server.script = ({ system }) => (system === 'hang' ? new Promise(() => {}) : 'ok');
    clock.advance(15_000);
    void call({ system: 'hang' }).catch(() => {});
    await server.waitFor(({ system }) => system === 'hang');
    clock.advance(15_000);
    expect((await call()).parts).toMatchObject([{ text: 'ok' }]);
  });

  test('is passed over for its fallback with no request', async () => {
    const { server, name, call } = await setUp('openai-completions', ({ model }) =>
      model === 'spare' ? 'ok' : { status: 503 },
    );
    for (const _ of [1, 2]) await call({ models: [name, 'openai-completions/spare'] });
    expect(server.requests.map(({ model }) => model).join()).toBe('qwen3,qwen3,qwen3,spare,spare');
  });

  test('is waited for even if the other models can never answer', async () => {
    const { name, call } = await setUp('openai-completions', () => ({ status: 503 }));
    const fault = await faultOf(call({ models: ['nowhere/m', name] }));
    expect(fault).toMatchObject({ kind: 'outage', retryAt: expect.any(Number) });
  });
});

test('a 500 holds up other sessions only once a second one has had it', async () => {
  const { server, call } = await setUp('openai-completions', ({ system }) =>
    system === 'bad' ? { status: 500 } : 'ok',
  );
  await faultOf(call({ system: 'bad', cacheKey: 'a' }));
  await call({ cacheKey: 'b' });
  for (const cacheKey of ['a', 'b']) await faultOf(call({ system: 'bad', cacheKey }));
  const before = server.requests.length;
  expect((await faultOf(call({ cacheKey: 'c' }))).kind).toBe('outage');
  expect(server.requests).toHaveLength(before);
});

test.each([
  [{ message: 'Rate limit reached. Please try again in 12.4s. Visit' }, 12_400],
  [{ message: 'Please try again in 1m2.5s.' }, 62_500],
  [{ message: 'Please try again in 820ms.' }, 820],
  [{ message: 'Please retry after 20 seconds.' }, 20_000],
  [{ responseBody: '{"details":[{"retryDelay": "7s"}]}' }, 7000],
  [{ responseHeaders: { 'retry-after-ms': '2500', 'retry-after': '3' } }, 2500],
  [{ responseHeaders: { 'retry-after': 'Thu, 01 Jan 1970 00:01:00 GMT' } }, 60_000],
  [{ message: 'Try again in 3 steps', responseHeaders: { 'retry-after': 'soon' } }, undefined],
])('reads the time in %j', (thrown, delayMs) => {
  expect(readFailure(thrown, 0).retryAfterMs).toBe(delayMs);
});

test.each([
  [503, 'Loading model', 'outage', 'Loading model'],
  [500, 'Error: Jinja Exception: Unexpected role', 'other', 'another chat template'],
  [500, 'image input is not supported - hint: you may need to provide the mmproj', 'images', 'image input'],
  [400, 'invalid image input', 'images', 'invalid image'],
  [404, 'No endpoints found that support image input', 'images', 'image input'],
  [400, "The prompt triggered Azure OpenAI's content management policy", 'filter', 'policy'],
  [403, 'This model requires moderation. Your input was flagged', 'filter', 'flagged'],
  [422, 'messages.3: odd', 'rejected', 'odd'],
  [400, 'The prompt (length 9000) is longer than the maximum model length of 8192', 'overflow', 'too long'],
  [429, 'Request too large for m on tokens per min (TPM): Limit 30000, Requested 41000', 'overflow', 'too long'],
  [400, 'library/qwen3:latest does not support tools', 'other', 'deny: ["*"]'],
  [400, 'Model Not Exist', 'other', "model's name"],
  [400, 'This API key is not scoped to a workspace', 'auth', 'anthropic-workspace-id'],
  [500, 'model requires more system memory (9 GiB) than is available', 'other', 'smaller contextWindow'],
])('HTTP %i, "%s", is of the kind %s', async (status, message, kind, words) => {
  const { server, call } = await setUp('openai-completions', () => ({ status, message }));
  const images = [{ mediaType: 'image/png', data: new Uint8Array(1) }];
  const fault = await faultOf(call({ messages: [{ role: 'user', text: 'hi', images }] }));
  expect(fault).toMatchObject({ kind, message: expect.stringContaining(words) });
  expect(server.requests).toHaveLength(kind === 'outage' ? 3 : 1);
});

test('a tool call that the server could not read is a garbled reply, not an outage', async () => {
  const { call } = await setUp('openai-completions', () => ({
    status: 500,
    message: "error parsing tool call: raw='{'",
  }));
  expect(await call()).toMatchObject({ parts: [], garbledCall: true });
});

test("a provider's headers are sent, can replace the key's, and are secret if their name says so", async () => {
  const server = await serve(() => 'ok', 'from-the-headers');
  const headers = { 'X-Api-Key': 'from-the-headers', 'anthropic-workspace-id': 'wrkspc_0123456789' };
  const mine = { ...server.provider('anthropic-messages'), apiKey: 'none', headers };
  const models = open({ models: { providers: { mine } } });
  await models.verify('main', 'mine/m');
  await ask(models, { models: ['mine/m'] });
  expect(models.secrets()).toEqual(['from-the-headers']);
});
