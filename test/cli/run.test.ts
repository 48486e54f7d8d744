import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Script } from '../../src/stand-ins/model/server.js';
import { call, gate, hasResults, isChild, never, Scene } from '../support/scene.js';
import { heddle } from './support.js';

async function withoutToken(script: Script, config: object = {}) {
  const channels = { discord: { token: undefined } };
  const scene = await Scene.open({ start: false, script, config: { channels, ...config } });
  scene.writeConfig();
  return scene;
}

test('a task beside the running bot waits for its sub-agent and the relay, and saves the files', async () => {
  const parentIsDone = gate();
  const scene = await Scene.open({
    async script(request) {
      const { latest, messages } = request;
      if (isChild(request)) {
        if (hasResults(request)) return parentIsDone.opened;
        const folder = /put in (\S+)\//.exec(messages.map(({ text }) => text).join(' '))?.[1];
        return call('write', { path: `${folder}/report.txt`, content: 'seven' });
      }
      if (latest.includes('[announce]')) return 'There are 7.';
      if (!hasResults(request)) return call('sessions_spawn', { task: 'count', label: 'a_count' });
      setTimeout(() => parentIsDone.open('Counted 7.'), 100);
      return 'Asked a sub-agent.';
    },
  });
  const { code, stdout, stderr } = await heddle(scene, ['run', '--json', 'count', '--config', scene.writeConfig()])
    .ended;
  const report = JSON.parse(stdout);
  expect(report).toMatchObject({ status: 'success', answer: 'There are 7.' });
  expect(report.runs).toMatchObject([{ number: 1, label: 'a_count', status: 'success', result: 'Counted 7.' }]);
  expect(readFileSync(report.files[0], 'utf8')).toBe('seven');
  expect(stderr).toContain(`Saved ${report.files[0]}`);
  expect(stderr).toMatch(/#1 a_count: .*Done at .* for you/);
  expect(code).toBe(0);
  expect(scene.posts()).toEqual([]);
});

test('--json lists runs in the order in which they started', async () => {
  const send = (message: string) => call('sessions_send', { target: '1', message });
  const steps = [
    call('sessions_spawn', { task: 'r0' }),
    send('r1'),
    call('sessions_spawn', { task: 'r2' }),
    send('r3'),
  ];
  const lines = steps.flatMap((step) => [step, call('sessions_yield')]);
  const scene = await withoutToken((request) =>
    isChild(request) ? (request.latest.match(/\br\d\b/)?.[0] ?? '') : (lines.shift() ?? 'Done.'),
  );
  const { stdout } = await heddle(scene, ['run', '--json', 'go']).ended;
  expect(JSON.parse(stdout).runs).toMatchObject([1, 1, 2, 1].map((number, i) => ({ number, result: `r${i}` })));
});

test('a piped task gets all of a long answer and nothing else, and what needs approval is refused', async () => {
  const long = 'word '.repeat(60_000);
  const scene = await withoutToken(
    (request) => (hasResults(request) ? `\u001b]0;title\u0007${long}end` : call('write', { path: 'a', content: '' })),
    { logLevel: 'debug', agents: { defaults: { permissionMode: 'ask' } }, tools: { deny: ['nonesuch'] } },
  );
  const { code, stdout, stderr } = await heddle(scene, ['run', 'review', '-'], { input: 'the diff\n' }).ended;
  expect(scene.model.requests[0]?.latest).toMatch(/review\s+the diff/);
  expect(scene.model.requests[1]?.latest).toContain('nobody is there to ask');
  expect(stdout).toBe(`\ufffd]0;title\ufffd${long}end\n`);
  expect(stderr).toContain('nonesuch');
  expect(code).toBe(0);
});

test('the exit code tells a failed turn, a failed sub-agent and a refusal apart from success', async () => {
  const scene = await withoutToken(() => ({ status: 400, message: 'no such luck' }));
  const [turn, child, refused, empty] = await Promise.all([
    heddle(scene, ['run', '--json'], { input: 'hello' }).ended,
    heddle(scene, ['run', '/subagents spawn look around']).ended,
    heddle(scene, ['run', '/subagents kill 9']).ended,
    heddle(scene, ['run']).ended,
  ]);
  expect(JSON.parse(turn.stdout)).toMatchObject({ status: 'error', answer: expect.stringContaining('no such luck') });
  expect(child.stdout).toContain('failed');
  expect(empty.stderr).toContain('There is no task');
  expect([turn.code, child.code, refused.code, empty.code]).toEqual([1, 2, 1, 1]);
});

test('the notice of a timeout is printed once, though its spend is corrected', async () => {
  const spawn = call('sessions_spawn', { task: 'hang', deliver: 'direct', runTimeoutSeconds: 1 });
  const scene = await withoutToken((request) => {
    if (isChild(request)) return never();
    return hasResults(request) ? 'Begun.' : spawn;
  });
  const { stdout } = await heddle(scene, ['run', 'go']).ended;
  expect(stdout.match(/timed out/g)).toHaveLength(1);
});

test('Ctrl-C stops a task with its sub-agents', async () => {
  const scene = await withoutToken(never);
  const { child, ended } = heddle(scene, ['run', '--json', '/subagents spawn wait']);
  await scene.model.waitFor(isChild, 25_000);
  child.kill('SIGINT');
  const { code, stdout } = await ended;
  expect(JSON.parse(stdout)).toMatchObject({ status: 'stopped', runs: [{ status: 'killed' }] });
  expect(code).toBe(130);
});

test('a task at a terminal puts its questions there, and Ctrl-C stops it', async () => {
  const scene = await withoutToken((request) =>
    hasResults(request) ? never() : call('ask_user', { question: 'Which?', choices: ['red', 'blue'] }),
  );
  const { answer, shows, child, ended } = heddle(scene, ['run', 'paint'], { tty: true });
  await answer('2) blue', '2\r');
  await scene.model.waitFor(({ latest }) => latest.includes('answered: blue'));
  child.stdin.write('\u0003');
  await shows('Stopped the current turn');
  expect((await ended).code).toBe(130);
});

test('a chat streams, asks, takes commands and stops work, and a later one owns up to what was cut off', async () => {
  const rest = gate();
  async function* slowly() {
    yield 'First half, ';
    yield await rest.opened;
  }
  const scene = await withoutToken(
    (request) => {
      const { latest } = request;
      if (isChild(request))
        return hasResults(request) ? `Heard: ${latest}` : call('ask_user', { question: 'Which colour?' });
      if (hasResults(request)) return { chunks: slowly() };
      return latest.includes('hang') ? never() : call('write', { path: 'note.txt', content: 'hi' });
    },
    { agents: { defaults: { permissionMode: 'ask' } } },
  );
  const chat = heddle(scene, ['run'], { tty: true });
  await chat.answer('> ', 'write a note\r');
  await chat.answer('2) Deny', 'y\r');
  await chat.shows('First half,');
  rest.open('second half.');
  await chat.answer(' second half.', '/subagents spawn ask me\r');
  expect(chat.output.stdout.split('First half')).toHaveLength(2);
  expect(readFileSync(join(scene.stateDir, 'terminal/chat/workspaces/terminal/note.txt'), 'utf8')).toBe('hi');
  await chat.answer('Type your answer.', 'green\r');
  await chat.answer('Heard: operator answered: green', 'hang once\r');
  const hung = await scene.model.waitFor(({ latest }) => latest.includes('hang once'));
  chat.child.stdin.write('\u0003');
  await chat.answer('Stopped the current turn', 'hang twice\r');
  await expect.poll(() => hung.aborted).toBe(true);
  await scene.model.waitFor(({ latest }) => latest.includes('hang twice'));
  const { pid } = chat.child;
  process.kill(Number(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')), 'SIGKILL');
  await chat.ended;

  const requests = scene.model.requests.length;
  const later = heddle(scene, ['run'], { tty: true });
  await later.shows('An earlier session was cut off');
  await later.answer('> ', '\u0004');
  expect((await later.ended).code).toBe(0);
  expect(scene.model.requests).toHaveLength(requests);
});
