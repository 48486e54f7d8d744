import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buttonsOf, textOf } from '../../src/stand-ins/discord/stand-in.js';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { HOUR, hurry, killAfter, killAndRestart, SEND } from '../support/crash.js';
import { call, gate, hasResults, isChild, never, Scene } from '../support/scene.js';

const onHost = { agents: { defaults: { sandbox: { mode: 'off' } } } };
const allOf = ({ messages }: ScriptedRequest) => messages.map(({ text }) => text).join('\n');
const calls = (scene: Scene, count: number) => expect.poll(() => scene.model.requests.length).toBe(count);

test('a command that was cut off is not run again, and the model is told what to verify', async () => {
  const scene = await Scene.open({ sqlite: true, config: onHost });
  const ledger = join(scene.folder, 'ledger');
  const steps = [`echo first >> ${ledger}`, `echo second >> ${ledger}; sleep 30`];
  scene.model.script = ({ messages }) => {
    const command = steps[messages.filter(({ role }) => role === 'result').length];
    return command ? call('exec', { command }) : 'Verified.';
  };
  await scene.command(scene.owner, 'subagents spawn', { task: 'deploy' });
  await expect.poll(() => existsSync(ledger) && readFileSync(ledger, 'utf8')).toContain('second');

  await killAndRestart(scene);

  await scene.sees('Verified.');
  expect(readFileSync(ledger, 'utf8')).toBe('first\nsecond\n');
  const { latest } = scene.model.requests.at(-1) as ScriptedRequest;
  expect(latest).toContain('[recovery] This call was cut off');
  expect(latest).toMatch(/\[recovery\] The bot restarted[^]*echo first[^]*echo second[^]*1 of them had no result/);
  expect(scene.posts('Verified.')).toHaveLength(1);
});

test('a run keeps its thread and its steering through a crash after each step', async () => {
  const scene = await Scene.open({ sqlite: true, script: never });
  const killed = killAfter(scene, 'POST /channels/:id/messages/:id/threads');
  scene.model.script = (request) => {
    if (isChild(request)) return never();
    return hasResults(request) ? 'NO_REPLY' : call('sessions_spawn', { task: 'plan', thread: true });
  };
  scene.mention(scene.alice, 'plan a trip');
  await killed;
  await scene.start();
  await scene.model.waitFor(isChild);
  await scene.command(scene.alice, 'subagents steer', { target: '1', message: 'by train' });
  await scene.model.waitFor(({ latest }) => latest.includes('by train'));

  await killAndRestart(scene, () => {
    scene.model.script = (request) =>
      isChild(request) ? `${allOf(request).match(/by train/g)?.length} train` : 'NO_REPLY';
  });

  const thread = await scene.thread();
  await scene.sees('1 train', thread);
  await scene.settled();
  expect(scene.discord.threads(scene.general)).toEqual([thread]);
  await expect
    .poll(() => scene.posts('', thread).map(textOf))
    .toEqual([expect.stringContaining('> plan'), expect.stringContaining('1 train')]);
  scene.discord.say(scene.alice, thread, 'and back by train');
  await scene.sees('2 train', thread);
});

test('a run that is killed on each resume is retired after two, and can be resumed by hand', async () => {
  const scene = await Scene.open({ sqlite: true, script: never });
  await scene.command(scene.alice, 'subagents spawn', { task: 'poison' });
  await scene.sees('#1 poison');
  for (const count of [1, 2, 3]) {
    await calls(scene, count);
    await killAndRestart(scene);
  }

  const notice = await scene.sees(/was lost.*interrupted 3 times/);
  await scene.restart();
  await scene.settled();
  expect(scene.model.requests).toHaveLength(3);
  expect(scene.posts('was lost')).toHaveLength(1);

  scene.model.script = () => 'Cured.';
  await scene.discord.click(scene.alice, notice, 'Resume').reply();
  await scene.sees('Cured.');
});

test('crashes with progress between them retire nothing', async () => {
  const scene = await Scene.open({ sqlite: true });
  let lives = 1;
  scene.model.script = ({ messages }) => {
    const steps = messages.filter(({ role }) => role === 'result').length;
    return steps === 5 ? 'Arrived.' : steps < lives ? call('glob', { pattern: '*' }) : never();
  };
  scene.mention(scene.alice, 'go far');
  while (lives < 5) {
    await calls(scene, lives * 2);
    await killAndRestart(scene, () => lives++);
  }
  await scene.sees('Arrived.');
  expect(scene.posts()).toHaveLength(1);
});

test.each([
  { hours: 1.5, timeout: 0, outcome: 'Resumed.' },
  { hours: 72, timeout: 0, outcome: 'last alive 3d' },
  { hours: 3, timeout: 4 * 3600, outcome: 'Resumed.' },
])(
  'after $hours hours down, a run with a timeout of $timeout s shows "$outcome"',
  async ({ hours, timeout, outcome }) => {
    const config = { agents: { defaults: { subagents: { runTimeoutSeconds: timeout } } } };
    const scene = await Scene.open({ sqlite: true, script: never, config });
    await scene.command(scene.alice, 'subagents spawn', { task: 'work' });
    await calls(scene, 1);

    await killAndRestart(scene, () => {
      scene.clock.advance(hours * HOUR);
      scene.model.script = () => 'Resumed.';
    });

    const post = await scene.discord.waitFor(() => scene.posts(outcome).find(({ content }) => content));
    const isResumed = outcome === 'Resumed.';
    expect(buttonsOf(post)).toEqual(isResumed ? [] : ['Resume']);
    expect(scene.model.requests).toHaveLength(isResumed ? 2 : 1);
  },
);

test('recovery that is set off twice at once resumes a run once', async () => {
  const work = gate();
  const scene = await Scene.open({ sqlite: true, script: () => work.opened });
  await scene.command(scene.alice, 'subagents spawn', { task: 'work' });
  await calls(scene, 1);
  await killAndRestart(scene);
  for (const _ of [1, 2]) scene.app?.core.store.signal({ kind: 'resync' });
  await calls(scene, 2);
  work.open('Once.');

  await scene.sees('Once.');
  await scene.settled();
  expect(scene.model.requests).toHaveLength(2);
  expect(scene.posts('Once.')).toHaveLength(1);
});

test('an approval that was asked for before a crash can be given after it', async () => {
  const scene = await Scene.open({ sqlite: true, start: false });
  const workspace = join(scene.folder, 'work');
  mkdirSync(workspace);
  scene.options.config = { agents: { defaults: { permissionMode: 'ask', workspace } } };
  scene.model.script = (request) =>
    hasResults(request) ? 'Edited.' : call('edit', { path: 'count', oldText: 'x', newText: 'xx' });
  await scene.start();
  const killed = killAfter(scene, SEND);
  scene.mention(scene.alice, 'edit it');
  await killed;
  await scene.start();
  await scene.settled();
  writeFileSync(join(workspace, 'count'), 'x');

  await scene.discord.click(scene.alice, await scene.sees('needs approval'), 'Allow').reply();

  await scene.sees('Edited.');
  expect(readFileSync(join(workspace, 'count'), 'utf8')).toBe('xx');
  expect(scene.posts('needs approval').map(buttonsOf)).toEqual([[]]);
});

test('a delegation goes on after a crash, and its answer is the result of the call that waited', async () => {
  const work = gate();
  const scene = await Scene.open({
    sqlite: true,
    script(request) {
      if (isChild(request)) return work.opened;
      return hasResults(request) ? `It says ${request.latest}` : call('delegate_task', { prompt: 'look' });
    },
  });
  scene.mention(scene.alice, 'have a look');
  await scene.model.waitFor(isChild);

  await killAndRestart(scene, () => work.open('all is well'));

  await scene.sees('It says all is well');
  expect(scene.model.requests.map(isChild)).toEqual([false, true, true, false]);
});

async function* halfAnswer() {
  yield 'Half of an ans';
  await never();
}

test.each([
  { answer: 'A whole answer.', left: ['A whole answer.'] },
  { answer: 'NO_REPLY', left: [] },
])('a preview that was sent just before a crash gives way to $answer', async ({ answer, left }) => {
  const scene = await Scene.open({ sqlite: true, script: () => ({ chunks: halfAnswer() }) });
  const killed = killAfter(scene, SEND);
  scene.mention(scene.alice, 'tell me');
  await hurry(scene, 100, () => scene.posts('Half').length);
  await killed;
  scene.clock.advance(HOUR);
  scene.model.script = () => answer;

  await scene.start();

  await calls(scene, 2);
  await expect.poll(() => scene.posts().map(textOf)).toEqual(left);
});

test('a run that is cut off three times while other work goes on is not retired for that', async () => {
  const scene = await Scene.open({ sqlite: true, script: never });
  const count = (word: string) => scene.model.requests.filter((request) => allOf(request).includes(word)).length;
  await scene.command(scene.alice, 'subagents spawn', { task: 'unlucky' });
  await scene.sees('#1 unlucky');
  for (const life of [1, 2, 3]) {
    await hurry(scene, 100, () => count('unlucky') === life);
    if (life === 3) await scene.command(scene.bob, 'subagents spawn', { task: 'newcomer' });
    if (life === 3) await expect.poll(() => count('newcomer')).toBe(1);
    await killAndRestart(scene, () => life === 3 && (scene.model.script = () => 'Innocent.'));
  }
  await hurry(scene, 300, () => scene.posts('Innocent.').length === 2);
  expect(scene.posts('was lost')).toEqual([]);
});
