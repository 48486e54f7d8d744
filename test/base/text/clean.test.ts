import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { cleanHistory, cleanPreview, cleanReply, isSilent, redact } from '../../../src/base/text/clean.js';

const seeded = { seed: 7, numRuns: 300 };
const SECRET = 'ΩΨ-0123456789-secret';
const TOKENS = ['ANNOUNCE_SKIP', 'NO_REPLY', 'no_reply'];
const HIDDEN = [
  '<think>§</think>',
  '<THINKING>§\n```\n§</thinking>',
  '<think>§ `a` §</thinking>',
  '<thought kind="x">§</thought>',
  '<relevant-memories>§</relevant-memories>',
  '<relevant_memories>§</relevant_memories>',
  '<tool_call>{"name":"§"}</tool_call>',
  '<tool_calls><tool_call>§</tool_call>§</tool_calls>',
  '<function_call>§</function_call>',
  '<function_calls><invoke name="§"></invoke></function_calls>',
  '<minimax:tool_call><invoke name="§"></invoke></minimax:tool_call>',
  '<invoke name="§"><parameter name="p">§</parameter></invoke></minimax:tool_call>',
  '<|§|>',
  '<｜end▁of▁§｜>',
  '[Historical context: §]',
];
/** Any chunking of a stream shows some of these, so checking them all covers every chunking. */
const startsOf = (text) => Array.from({ length: text.length + 1 }, (_, at) => text.slice(0, at));

describe('scaffolding', () => {
  it.each(HIDDEN)('drops %j', (hidden) => {
    expect(cleanReply(`One ${hidden}two`, [])).toBe('One two');
    expect(cleanHistory(`${hidden}\n\nAnswer`, [])).toBe('Answer');
  });

  it.each([
    ['Done.\n<tool_call>{"name": "rea', 'Done.'],
    ['Done. <function_calls>\n<invoke', 'Done.'],
    ['<think> so the user wants', ''],
    ['[Tool Call: read (ID: 1)]\nArguments: {\n  "path": "a"\n}\nIt is empty.', 'It is empty.'],
    ['[Tool Result for ID 1]\nline\nline\n\nIt has two lines.', 'It has two lines.'],
  ])('drops the unclosed or flattened part of %j', (text, shown) => {
    expect(cleanReply(text, [])).toBe(shown);
    expect(cleanHistory(text, [])).toBe(shown);
  });

  it.each([
    'Some models open with a <think> tag, which is hidden.',
    'Write `<think>x</think>` or ``<|end|>`` or `NO_REPLY`.',
    '```xml\n<tool_call>x</tool_call>\nNO_REPLY\n```',
    'Like so: ```\n<think>x</think>\n```',
    '~~~\n<|im_start|>\n~~~',
    '````md\n```\n<think>x</think>\n```\n````',
    '  if a < b && c > d, use Array<string>, f <| x |> g or <thinker> [a link](https://example.com)\n',
    'Mail no_reply@example.com about MAIL_NO_REPLY or docs/no_reply.md.',
  ])('leaves %j as it is', (text) => {
    expect(cleanReply(text, [SECRET])).toBe(text);
  });

  it('strips code too in history', () => {
    expect(cleanHistory('```\na<think>x</think>b\n```', [])).toBe('```\nab\n```');
  });

  it('gets through megabytes of unclosed openings', () => {
    for (const opening of ['<think>', '<tool_call>{']) expect(cleanReply(opening.repeat(1_000_000), [])).toBe('');
    for (const opening of ['a <think> b', '<think ', '<|', '[Tool Call:', '`` <\n']) {
      const text = opening.repeat(100_000);
      expect(cleanReply(text, []) === text).toBe(true);
    }
    for (const opening of ['</think>', '[THINK]', '<|channel|>', '<|channel|>analysis<|message|>', '<|start|>']) {
      expect(cleanReply(opening.repeat(30_000), [])).toBe('');
    }
    for (const opening of ['eyJ', 'token', '://a:', '?key']) {
      const text = opening.repeat(100_000);
      expect(cleanHistory(text, []) === text).toBe(true);
    }
  });
});

describe('silent tokens', () => {
  it.each([...TOKENS, ' NO_REPLY\n', '**NO_REPLY**', '`ANNOUNCE_SKIP`', 'NO_REPLY.', '<think>x</think>\nNO_REPLY'])(
    'shows nothing of %j at any point',
    (text) => {
      expect(isSilent(text)).toBe(true);
      expect(cleanReply(text, [])).toBe('');
      expect(startsOf(text).map((start) => cleanPreview(start, []))).toEqual(startsOf(text).map(() => ''));
    },
  );

  it.each(['', 'No reply came.', 'Sent. NO_REPLY', '<think>NO_REPLY?</think>'])(
    'does not take %j for silence',
    (text) => {
      expect(isSilent(text)).toBe(false);
    },
  );

  it('keeps the answer around a token', () => {
    expect(cleanReply('Sent.\n\nNO_REPLY', [])).toBe('Sent.');
    expect(cleanReply('ANNOUNCE_SKIP Sent **NO_REPLY** twice.', [])).toBe('Sent twice.');
    expect(cleanReply('NO_REPLYHere it is.', [])).toBe('Here it is.');
  });

  it('lets a held start go once it turns out to be a word', () => {
    expect(cleanPreview('Say NO', [])).toBe('Say');
    expect(cleanPreview('Say NOW', [])).toBe('Say NOW');
  });
});

describe('secrets', () => {
  it('hides them in code, across hidden text, and the longer of two first', () => {
    expect(cleanReply(`\`${SECRET}\``, [SECRET])).toBe('`[redacted]`');
    expect(cleanReply(SECRET.replace('-', '<|x|>-'), [SECRET])).toBe('[redacted]');
    expect(redact('a.b*c-long a.b*c axbc', ['', 'a.b*c', 'a.b*c-long'])).toBe('[redacted] [redacted] axbc');
  });

  const value = 'Ab3dEf6hIj9lMn2pQr5tUv8x';
  it.each([
    `sk-ant-${value}`,
    `ghp_${value}`,
    `M${value}.abcdef.${value}abc`,
    `eyJhbGci.${value}.c2ln`,
    `Authorization: Bearer ${value}`,
    `postgres://bot:${value}@db/heddle`,
    `https://example.com/?a=1&api_key=${value}`,
    `https://discord.com/api/webhooks/123456789012345678/${value}`,
    `export STRIPE_KEY=${value}`,
    `{"password": "${value}"}`,
    `client_secret: ${value}`,
    `-----BEGIN RSA PRIVATE KEY-----\n${value}`,
  ])('hides %j in history alone', (text) => {
    expect(cleanHistory(text, [])).not.toContain(value);
    expect(cleanReply(text, [])).toBe(text);
  });

  it.each([
    'function login(token: string, password = input) { return { maxTokens: 200000 }; }',
    'commit 3f786850e387550fdab836ed7e6dc881de23001b, task-management-for-teams',
    'sessionKey: agent:main:subagent:0b9e4c1a-6f3d-4a57-9d0e-2f1c7b8a5e64',
    'API_KEY=$FROM_VAULT and the bearer of bad news',
  ])('keeps %j in history', (text) => {
    expect(cleanHistory(text, [])).toBe(text);
  });
});

describe('any stream', () => {
  it('never shows a piece of a token, a secret or hidden text', () => {
    const piece = fc.constantFrom(
      'word',
      'x.',
      '\n',
      '`ls`',
      '\n```\nls\n```\n',
      SECRET,
      `\`${SECRET}\``,
      ...TOKENS,
      ...HIDDEN,
    );
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
        const text = pieces.join(' ');
        const shown = [...startsOf(text).map((start) => cleanPreview(start, [SECRET])), cleanReply(text, [SECRET])];
        expect(shown.join('\n')).not.toMatch(/[§ΩANn<]|\[(?!redacted)/);
        expect(shown.at(-1)?.match(/word/g)).toEqual(text.match(/word/g));
      }),
      seeded,
    );
  });

  it('only ever removes, and never lets a secret through', () => {
    const junk = fc.constantFrom(
      '<',
      '>',
      '|',
      '`',
      '```',
      '\n',
      ' ',
      '[',
      ']',
      '</think>',
      '<think>',
      'NO_',
      'REPLY',
      'a',
    );
    fc.assert(
      fc.property(
        fc.array(fc.oneof(junk, fc.constant(SECRET), fc.string({ unit: 'binary', maxLength: 2 }))),
        (pieces) => {
          const text = pieces.join('');
          for (const clean of [cleanReply, cleanPreview, cleanHistory]) {
            expect(clean(text, [SECRET])).not.toContain(SECRET);
            expect(clean(text, [SECRET]).length).toBeLessThanOrEqual(text.length);
          }
        },
      ),
      seeded,
    );
  });
});
