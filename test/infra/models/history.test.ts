import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MODEL_APIS } from '../../../src/infra/config/schema.js';
import { type Message, oneCallAtATime } from '../../../src/infra/models/history.js';
import type { ModelMessage } from '../../../src/infra/models/types.js';
import type { ScriptedRequest } from '../../../src/stand-ins/model/server.js';
import { ask, inTurn, open, serve, setUp } from './support.js';

const hi: ModelMessage = { role: 'user', text: 'hi' };
const image = { mediaType: 'image/png', data: new Uint8Array([1]) };
/** What people add before a call, and how the model answers it. */
const step = fc.record({
  heard: fc.array(fc.record({ text: fc.string(), images: fc.constantFrom([], [], [image]) }), { maxLength: 3 }),
  reasoning: fc.constantFrom('Hm.', undefined),
  ids: fc.subarray(['call_0', 'abcdefghi', 'Zx'.repeat(16)]),
});

/** The history on the wire, without the cache marks, which move. */
const historyOf = ({ body }: ScriptedRequest): Message[] =>
  JSON.parse(JSON.stringify(body.messages ?? body.input ?? body.contents), (key, value) =>
    /^(cache_control|prompt_cache_breakpoint)$/.test(key) ? undefined : value,
  );

/** What Mistral Nemo's template demands. */
function expectStrictForm(messages: Message[]) {
  const turns = messages.filter(({ role, tool_calls }) => role === 'user' || (role === 'assistant' && !tool_calls));
  expect(turns.map(({ role }) => role[0]).join('')).toMatch(/^u(au)*$/);
  for (const { id } of messages.flatMap(({ tool_calls = [] }) => tool_calls)) expect(id).toMatch(/^[a-z\d]{9}$/i);
}

test.each(MODEL_APIS)('%s: each request starts with the whole of the last', async (api) => {
  const { server, call } = await setUp(api, () => 'ok');
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 2, maxLength: 5 }), async (steps) => {
      const messages: ModelMessage[] = [];
      let last: Message[] = [];
      for (const { heard, reasoning, ids } of steps) {
        if (messages.at(-1)?.role !== 'result') messages.push(hi);
        messages.push(...heard.map((said) => ({ role: 'user' as const, ...said })));
        server.script = () => ({ reasoning, text: 'ok', calls: ids.map((id) => ({ name: 'read', id })) });
        const { parts, model } = await call({ messages, thinking: 'low' });
        const sent = historyOf(server.requests.at(-1)!);
        // OpenAI's results are a string, or a list when they carry the mark.
        const same = (history: Message[]) =>
          JSON.stringify(history).replaceAll('[{"type":"input_text","text":"got"}]', '"got"');
        expect(same(sent.slice(0, last.length))).toBe(same(last));
        if (api === 'openai-completions') expectStrictForm(sent);
        last = sent;
        messages.push({ role: 'assistant', parts, model });
        for (const part of parts) {
          if (part.type === 'call')
            messages.push({ role: 'result', callId: part.id, name: 'read', text: 'got', isError: false });
        }
      }
    }),
    { seed: 2, numRuns: 15 },
  );
});

test('the scripted Claude refuses thinking whose past has changed, but lets the oldest go', async () => {
  const server = await serve(inTurn({ reasoning: 'Hm.', text: 'ok' }));
  const models = open({ models: { providers: { claude: server.provider('anthropic-messages') } } });
  const call = (messages: ModelMessage[], more = {}) => ask(models, { models: ['claude/m'], messages, ...more });
  const messages = [hi];
  for (const _ of [1, 2, 3]) messages.push({ role: 'assistant', ...(await call(messages)) }, hi);
  const without = (at: number) => messages.with(at, { ...messages[at], model: undefined } as ModelMessage);
  await call(without(1));
  const refused = [
    call(without(3)),
    call(messages.with(0, { role: 'user', text: 'edited' })),
    call(messages, { system: 'Other.' }),
    call(messages, { tools: [] }),
  ];
  for (const fault of await Promise.all(refused.map((calling) => calling.catch((error) => error)))) {
    expect(fault).toMatchObject({ kind: 'reasoning' });
  }
});

test('parallel calls can be told one at a time', () => {
  const callOf = (id: string) => ({ id, function: { name: 'read', arguments: '{}' } });
  const parted = oneCallAtATime([
    { role: 'assistant', content: 'Both.', tool_calls: [callOf('a'), callOf('b')] },
    { role: 'tool', content: 'A', tool_call_id: 'a' },
    { role: 'tool', content: 'B', tool_call_id: 'b' },
  ]);
  expect(parted.map(({ tool_calls, content }) => tool_calls?.map(({ id }) => id).join() ?? content)).toEqual([
    'a',
    'A',
    'b',
    'B',
  ]);
});
