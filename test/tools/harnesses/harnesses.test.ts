import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { scratchFolder } from '../../infra/workspace/support.js';
import { BOT_SECRET, converseWith } from './support.js';

const AGENT = fileURLToPath(new URL('../../support/acp-agent.js', import.meta.url));
const start = (env = {}, rest = {}) => converseWith({ command: process.execPath, args: [AGENT], env }, rest);
const pidsIn = ({ text }: { text: string }) => text.split(' ').slice(1);
const running = (pids: string[]) =>
  pids.filter((pid) => /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout.trim()));

/** Aborts the turn at its first text. */
function interrupted() {
  const stop = new AbortController();
  return { signal: stop.signal, onText: vi.fn(() => stop.abort(new Error('steered'))) };
}

test('streams an answer, and after a release resumes without replaying the old ones', async () => {
  const { say, seen, release } = start();
  const usage = { input: 10, output: 5, cached: 100, usd: 0.25 };
  expect(await say('one')).toEqual({ text: 'echo: one', usage, contextLost: false });
  await release();
  expect(await say('HISTORY')).toEqual({ text: 'earlier: one', usage, contextLost: false });
  expect(seen.texts).toEqual(['echo: ', 'echo: one', 'earlier: one']);
  expect(seen.ids).toHaveLength(1);
});

test.each(['normal', 'forgetful'])('a %s harness that lacks the saved session starts afresh, once', async (mood) => {
  const { say, seen } = start({ ACP_AGENT: mood });
  expect(await say('one', { resumeId: 'stale' })).toMatchObject({ text: 'echo: one', contextLost: true });
  expect(await say('HISTORY')).toMatchObject({ text: 'earlier: one', contextLost: false });
  expect(seen.ids).toHaveLength(1);
});

test('shows the exact call for approval, and the answer covers that call alone', async () => {
  const { say, seen } = start();
  const approve = vi.fn(async () => true);
  expect((await say('ASK', { approve })).text).toBe('Testing.\n\nallow_once');
  expect(approve.mock.calls).toEqual([
    [{ title: 'Run the tests', detail: 'Run the tests\n\n{\n  "command": "npm test"\n}' }],
  ]);
  expect(seen.activity).toEqual(['Run the tests']);
  expect((await say('ASK')).text).toBe('Testing.\n\nreject_once');
  expect((await say('ASK', { approve: () => Promise.reject(new Error('gone')) })).text).toBe('Testing.\n\ncancelled');
});

test('an abort cancels the prompt or its open approval, and the same process takes the next', async () => {
  const { say } = start();
  const [pid] = pidsIn(await say('PIDS'));
  const steered = interrupted();
  await expect(say('HOLD', steered)).rejects.toThrow('steered');
  const stop = new AbortController();
  const approve = () => new Promise<boolean>(() => stop.abort(new Error('steered')));
  await expect(say('ASK', { signal: stop.signal, approve })).rejects.toThrow('steered');
  expect((await say('PIDS')).text).toMatch(new RegExp(`^pids ${pid} `));
  expect(steered.onText.mock.calls).toEqual([['holding']]);
});

test('a harness that ignores a cancel is ended, and a new one resumes its session', async () => {
  const { say, clock } = start();
  const pids = pidsIn(await say('PIDS'));
  await expect(say('DEAF', interrupted())).rejects.toThrow('steered');
  const next = say('HISTORY');
  clock.advance(5000);
  expect((await next).text).toBe('earlier: PIDS, DEAF');
  expect(running(pids)).toEqual([]);
});

test('release and close end the harness and what it started, each for its own sessions', async () => {
  const { say, release, harnesses } = start();
  const first = pidsIn(await say('PIDS'));
  const second = pidsIn(await say('PIDS', { sessionKey: 'other', resumeId: undefined }));
  await expect(say('HOLD', { onText: () => void release() })).rejects.toThrow('was stopped');
  await release();
  await expect.poll(() => running([...first, ...second])).toEqual(second);
  await harnesses.close();
  await expect.poll(() => running(second)).toEqual([]);
  await expect(say('one')).rejects.toThrow('shutting down');
});

test("gets its own settings and none of the bot's secrets, and survives an error and a crash", async () => {
  const { say } = start({ HARNESS_KEY: 'harness-key-0123' });
  const { text } = await say('ENV');
  expect(text).toContain('harness-key-0123');
  expect(text).not.toContain(BOT_SECRET);
  expect(JSON.parse(text).GIT_CEILING_DIRECTORIES).toMatch(/workspaces$/);
  await expect(say('FAIL')).rejects.toThrow(/"coder" failed: .*overloaded/);
  const message = expect.stringMatching(/exited \(code 3\).* out of memory \[redacted\]$/);
  await expect(say('CRASH')).rejects.toMatchObject({ name: 'Refusal', message });
  expect((await say('HISTORY')).text).toBe('earlier: ENV, FAIL, CRASH');
});

test('an approval has the whole title, the input, and an edit as a diff', async () => {
  const details: string[] = [];
  await start().say('EDIT', { approve: async ({ detail }) => details.push(detail) > 0 });
  const diff = '--- /app/a.txt\n+++ /app/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2';
  expect(details).toEqual([`echo ${'x'.repeat(3000)}; touch unseen\n\n${diff}\n\n{\n  "cwd": "/app"\n}`]);
});

test("Codex's system error is a failure, and its session goes on", async () => {
  const { say } = start();
  await expect(say('CODEX')).rejects.toThrow(/failed: unexpected status 400: no such model$/);
  expect((await say('HISTORY')).text).toBe('earlier: CODEX');
});

test("a crash shows the error's first line, and no stack", async () => {
  await expect(start().say('THROW')).rejects.toThrow(/It said: TypeError: groupBy is not a function(?![^]*\bat )/);
});

test.each([
  ['codex', 20, /needs Node 22 or later, and Node 20 is in use/],
  ['claude', 20, /needs Node 22/],
  ['codex', 22, /run its command by hand/],
  ['gemini', 20, /run its command by hand/],
])('when %s crashes on Node %d, the fix is %s', async (preset, version, fix) => {
  const args = ['-c', `echo 'Node.js v${version}.1.0' >&2; exit 1`];
  await expect(converseWith({ preset, command: 'sh', args }).say('hello')).rejects.toThrow(fix);
});

test('a prompt that the harness gives up is no success', async () => {
  await expect(start().say('QUIT')).rejects.toThrow('broke off its work');
});

test('an endless answer is stopped at the limit', async () => {
  const { say } = start({}, { limits: { modelStreamBytes: 20_000 } });
  await expect(say('FLOOD')).rejects.toThrow('limits.modelStreamBytes');
});

test('a missing login does not cost the saved session', async () => {
  const { say, seen } = start({ ACP_AGENT: 'signed-out' });
  await expect(say('one', { resumeId: 'saved' })).rejects.toThrow(/not signed in.*runtime\.env/);
  expect(seen.ids).toEqual([]);
});

test('a program that never answers is given up', async () => {
  const { say, clock } = start({ ACP_AGENT: 'mute' });
  const hurry = setInterval(() => clock.advance(60_000), 20);
  await expect(say('one').finally(() => clearInterval(hurry))).rejects.toThrow('did not start within a minute');
});

test('a preset is chosen by name or by the id of its agent, and says how to install it', async () => {
  const env = { PATH: join(scratchFolder(), 'bin') };
  await expect(converseWith({ preset: 'gemini' }, { env }).say('one')).rejects.toThrow('npm install -g @google/');
  await expect(converseWith({}, { env }).say('one')).rejects.toThrow('names no harness');
  mkdirSync(env.PATH);
  writeFileSync(join(env.PATH, 'droid'), '#!/bin/sh\necho "$@" >&2\nexit 1', { mode: 0o755 });
  await expect(converseWith({}, { id: 'droid', env }).say('one')).rejects.toThrow('It said: exec --output-format acp');
});
