import fc from 'fast-check';
import { expect, test } from 'vitest';
import { commands } from '../../../commands/index.js';
import { Refusal } from '../../../src/base/errors.js';
import { correctionFor } from '../../../src/core/commands/mistyped.js';
import { parseOptions, splitCommand } from '../../../src/core/commands/typed.js';

const SEEDED = { seed: 7, numRuns: 500 };

function read(message: string) {
  const { command, rest = '' } = splitCommand(commands, message) ?? {};
  return command && parseOptions(command, rest, ['main', 'ops']);
}

test.each([
  [
    '/subagents spawn main look into X --model p/m --thinking high',
    { agent: 'main', task: 'look into X', model: 'p/m', thinking: 'high' },
  ],
  ['/Subagents SPAWN main', { task: 'main' }],
  ['/subagents spawn —label “two words” fix it —thread', { label: 'two words', task: 'fix it', thread: 'true' }],
  ['/subagents spawn fix it --label="two words"', { label: 'two words', task: 'fix it' }],
  ['/subagents spawn why does `llm --model x` fail?', { task: 'why does `llm --model x` fail?' }],
  ['/subagents spawn run\n```\nllm --model x\n```', { task: 'run\n```\nllm --model x\n```' }],
  ['/subagents send 1 build with --target es2022', { target: '1', message: 'build with --target es2022' }],
  ['/subagents steer "my run" say "hi"', { target: 'my run', message: 'say "hi"' }],
  ['/subagents log my run 20 tools', { target: 'my run', limit: '20', tools: 'true' }],
  ['/subagents kill target:all scope:server', { target: 'all', scope: 'server' }],
  ['/session idle 2 hours', { duration: '2 hours' }],
  ['/mode ask plan', { work: 'plan', permission: 'ask' }],
  ['/mode ask', { permission: 'ask' }],
  ['/MODE Permission ASK work plan', { work: 'plan', permission: 'ASK' }],
  ['/mode permission:ask', { permission: 'ask' }],
  ['/mode permission: ask work=plan', { permission: 'ask', work: 'plan' }],
  ['/session idle duration 2 hours', { duration: '2 hours' }],
  ['/session idle duration: 2 hours', { duration: '2 hours' }],
  ['/schedules remove 1a2b', { remove: '1a2b' }],
  ['/memory server:hours: 9 to 5', { server: 'hours: 9 to 5' }],
  ['/memory --server "hours: 9 to 5"', { server: 'hours: 9 to 5' }],
  ['/memory remove my size', { remove: 'my size' }],
  ['/subagents log target practice limit 5 tools yes', { target: 'target practice', limit: '5', tools: 'yes' }],
  ['/subagents spawn fix it thread:Yes thinking:high', { task: 'fix it', thread: 'Yes', thinking: 'high' }],
  ['/subagents spawn model: the data, label:x', { task: 'model: the data, label:x' }],
  ['/subagents spawn task:fix it label:my run thread:True', { task: 'fix it', label: 'my run', thread: 'True' }],
  ['/subagents send target:#2 Big one message:say message:hi', { target: '#2 Big one', message: 'say message:hi' }],
  ['/skill name:digest', { name: 'digest' }],
  ['/etc/hosts', undefined],
  ['/stopped', undefined],
])('%j', (message, given) => {
  expect(read(message)).toEqual(given);
});

test.each([
  ['/subagent list', ['subagents list']],
  ['/subagents lsit', ['subagents list']],
  ['/Sub spwan fix it', ['subagents spawn']],
  ['/kill 3', ['subagents kill']],
  ['/hlep', ['help']],
  ['/session', ['session idle', 'session max-age']],
  ['/frobnicate', []],
  ['/tmp', undefined],
  ['/usr is full', undefined],
  ['/etc/hosts', undefined],
  ['/healthz answers 503', undefined],
  ['/ what', undefined],
])('%j is taken to mean %j', (message, meant) => {
  expect(correctionFor(commands, message)?.meant.map(({ name }) => name)).toEqual(meant);
});

test.each(commands.filter(({ example }) => example))('the example of /$name works', ({ name, example, options }) => {
  const given = read(`/${name} ${example?.replace('@name', '<@100000000000000001>')}`) ?? {};
  expect(given).not.toEqual({});
  for (const [key, option] of Object.entries(options)) {
    if (option.required || key in given) expect(option.parse(given[key] as string)).toBeDefined();
  }
});

const noise = fc.string({
  unit: fc.oneof(
    fc.constantFrom(' ', ' ', '\n', '"', '“', '”', '`', '```', '--', '—', '=', ':', '1', 'main', 'true', 'all'),
    fc.constantFrom('model', 'thread', 'target', 'page', 'scope', 'constructor', '__proto__'),
    fc.string({ unit: 'binary', maxLength: 2 }),
  ),
  maxLength: 25,
});

test("any text gives the command's own options, or a refusal", () => {
  const property = fc.property(fc.constantFrom(...commands), noise, ({ name, options }, rest) => {
    let given = {};
    try {
      given = read(`/${name} ${rest}`) ?? { unread: '' };
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
    }
    expect([...Object.keys(options), 'page']).toEqual(expect.arrayContaining(Object.keys(given)));
  });
  fc.assert(property, SEEDED);
});

test('free text without flags comes through exactly as it was typed', () => {
  const property = fc.property(noise, (text) => {
    const message = `say ${text}`.trim();
    expect(read(`/subagents send 1 ${message.replace(/page/g, '')}`)).toEqual({
      target: '1',
      message: message.replace(/page/g, '').trim(),
    });
  });
  fc.assert(property, SEEDED);
});

// With work that grew with the square of the length, these would run into the test's time limit.
test.each(['"', '" ', '“a ', '`', '` ', '```a', ' ', '-', '--a="', '--thread x ', 'a:', '1 '])(
  '100,000 characters of %j are read',
  (unit) => {
    const flood = unit.repeat(100_000 / unit.length);
    expect(read(`/subagents spawn a ${flood} z`)?.task).toMatch(/^a\s[^]*z$/);
    expect(read(`/subagents log a ${flood} z`)?.target).toMatch(/^a /);
  },
);
