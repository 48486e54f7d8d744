import { describe, expect, test } from 'vitest';
import { cleanPreview } from '../../../src/base/text/clean.js';
import { inTurn, setUp } from './support.js';

/** Streams a text a character at a time, and gives the reply with every preview of it. */
async function hear(text: string, request = {}) {
  const { call } = await setUp('openai-completions', () => ({ chunks: Array.from(text) }));
  const previews: string[] = [];
  const reply = await call(request, { onText: (sofar) => previews.push(cleanPreview(sofar, [])) });
  return { ...reply, previews, text: reply.parts.map((part) => (part.type === 'text' ? part.text : '')).join('') };
}

describe('a tool call that is written as text', () => {
  test.each([
    '<tool_call>\n{"name": "read", "arguments": {"path": "§"}}\n</tool_call>',
    '<tool_call>\n{"name": "read", "argum§',
    '<function=read>\n<parameter=path>§</parameter>\n</function>\n</tool_call>',
    '<function_calls><invoke name="read">§</invoke></function_calls>',
    '[TOOL_CALLS]read[ARGS]{"path":"§"}',
    '[TOOL_CALLS][{"name":"read","arguments":{"path":"§"}}]',
    '<|python_tag|>{"name":"read","parameters":{"path":"§"}}',
    '<|tool_call>call:read{path:<|"|>§<|"|>}<tool_call|>',
    '<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path":"§"}<|call|>',
    '<|start|>assistant to=functions.read<|channel|>commentary json<|message|>{"path":"§"}',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path":"§"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    '<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>§<|tool_call_end|>',
    '<TOOLCALL>[{"name":"read","arguments":"§"}]</TOOLCALL>',
    '[Tool Call: read (ID: 1)]\nArguments: {"path":"§"}',
    '{"name": "read", "parameters": {"path": "a"}}',
    '[read(path="a")]',
    'read{"path":"a"}',
    '```tool_code\nprint(read(path="a"))\n```',
  ])('is noticed and dropped: %j', async (markup) => {
    const { text, garbledCall, previews } = await hear(`I will read it.\n${markup}`);
    expect({ text, garbledCall }).toEqual({ text: 'I will read it.', garbledCall: true });
    expect(previews.join()).not.toContain('§');
  });

  test('is noticed in a fence that is the whole answer', async () => {
    const reply = await hear('```json\n{\n  "name": "read",\n  "arguments": {}\n}\n```');
    expect(reply).toMatchObject({ parts: [], garbledCall: true });
  });

  test.each([
    'Qwen writes it so:\n```\n<tool_call>{"name": "read", "arguments": {}}</tool_call>\n```',
    'A call looks like this:\n```json\n{"name": "read", "arguments": {}}\n```',
    'Use `[TOOL_CALLS]` or the <tool_call> tag, and end with a </think> tag.',
    '{"name": "Alice", "parameters": {}}',
    'Look at message[tool_calls]\nand [think] again. [read](https://example.com)',
    'analysis of the logs shows nothing.',
  ])('is not seen in %j', async (words) => {
    const { text, garbledCall } = await hear(words);
    expect({ text, garbledCall }).toEqual({ text: words, garbledCall: undefined });
  });

  test('does not count inside reasoning', async () => {
    for (const opening of ['<think>', '']) {
      expect((await hear(`${opening}Try <tool_call>x</tool_call>?</think>No need.`)).garbledCall).toBeUndefined();
    }
  });
});

describe('reasoning in the text', () => {
  test.each([
    '<think>§</think>',
    '[THINK]§[/THINK]',
    '<|channel>thought\n§<channel|>',
    '◁think▷§◁/think▷',
    '<seed:think>§</seed:think>',
    '<reasoning>§</reasoning>',
    '<|channel|>analysis<|message|>§<|end|><|start|>assistant<|channel|>final<|message|>',
    '<|channel|>analysis<|message|>§<|start|>assistant<|channel|>final<|message|>',
    'analysisThe §.assistantfinal',
  ])('is in no preview and no reply: %j', async (reasoning) => {
    const { text, previews } = await hear(`${reasoning}Yes.`);
    expect(text).toBe('Yes.');
    expect(previews.filter((preview) => !'Yes.'.startsWith(preview))).toEqual([]);
  });

  test.each(['§\n</think>\n\n', '§[/THINK]', '§<channel|>', '§<|end|><|start|>assistant<|channel|>final<|message|>'])(
    'is in none either when only its end is marked: %j',
    async (reasoning) => {
      const { text, previews } = await hear(`${reasoning}Yes.`, { thinking: 'low' });
      expect(text).toBe('Yes.');
      expect([...new Set(previews)]).toEqual(['', 'Y', 'Ye', 'Yes', 'Yes.']);
    },
  );

  test('is expected of a model that has once left its start unmarked', async () => {
    const { call } = await setUp('openai-completions', inTurn({ chunks: ['§', '</think>', 'Yes.'] }));
    await call();
    const seen: string[] = [];
    await call({}, { onText: (text) => seen.push(cleanPreview(text, [])) });
    expect(seen).toEqual(['', 'Yes.']);
  });

  test('is no longer expected of a model that has answered without it', async () => {
    const { call } = await setUp('openai-completions', inTurn({ chunks: ['Ye', 's.'] }));
    const seen: string[] = [];
    for (const _ of [1, 2]) await call({ thinking: 'low' }, { onText: (text) => seen.push(text) });
    expect(seen).toEqual(['Ye', 'Yes.']);
  });
});
