import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { buttonsOf, textOf } from '../../src/stand-ins/discord/stand-in.js';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { hurry, MINUTE } from '../support/crash.js';
import { allText, play, resultsOf, spawn, subagents, together, wait } from '../support/play.js';
import { call, hasResults, Scene } from '../support/scene.js';
import { lastWords, slash } from '../support/talk.js';

const OVERLOADED = { status: 529, message: 'Overloaded' };
const picture = (background = 'red') =>
  sharp({ create: { width: 8, height: 8, channels: 3, background } })
    .png()
    .toBuffer();
const results = (scene: Scene, text: string) => scene.posts(text).filter(({ content }) => content);

test('an outage is waited out with no slot held and across a restart, and its cards say why', async () => {
  const scene = await Scene.open({ script: () => OVERLOADED, config: subagents({ maxConcurrent: 2 }) });
  for (const task of ['a', 'b', 'c', 'd']) await slash(scene, scene.alice, 'subagents spawn', { task });
  await hurry(scene, 300, () => scene.posts(/Waiting\*\* for its model[^]*Overloaded/).length === 4);
  await scene.settled();
  const before = scene.model.requests.length;
  expect(before).toBeLessThan(12);

  expect(await slash(scene, scene.alice, 'subagents kill', { target: 'd' })).toContain('Stopped');
  await scene.restart(() => scene.clock.advance(10 * MINUTE));
  await hurry(scene, 300, () => scene.model.requests.length > before);
  scene.model.script = () => 'Recovered.';
  await hurry(scene, 1000, () => results(scene, 'Recovered.').length === 3);
  expect(results(scene, 'failed')).toEqual([]);
});

test('a turn explains an outage once, and gives up after models.outageMinutes', async () => {
  const scene = await Scene.open({ script: () => OVERLOADED });
  scene.mention(scene.alice, 'hi');
  await hurry(scene, 300, () => scene.posts('I will go on when the model is back').length > 0);
  scene.clock.advance(25 * MINUTE);
  await scene.settled();
  expect(scene.posts('could not answer')).toEqual([]);
  await hurry(scene, MINUTE, () => scene.posts(/could not answer.*Overloaded.*outageMinutes/).length > 0);
  expect(scene.posts()).toHaveLength(2);
});

test('a model that takes no images goes on without them, says so, and is not sent them again', async () => {
  const hasImages = ({ messages }: ScriptedRequest) => messages.some(({ images }) => images?.length);
  const scene = await Scene.open({
    script: (request) =>
      hasImages(request) ? { status: 500, message: 'image input is not supported' } : `echo: ${lastWords(request)}`,
  });
  const dm = scene.discord.dm(scene.alice);
  scene.discord.say(scene.alice, dm, 'look', { attachments: [{ name: 'a.png', data: await picture() }] });
  await scene.sees('echo: look', dm);
  expect(scene.posts('goes on without them', dm)).toHaveLength(1);
  expect(scene.model.requests.at(-1)?.latest).toContain("You can't see the image");
  scene.discord.say(scene.alice, dm, 'next');
  await scene.sees('echo: next', dm);
  expect(scene.model.requests.filter(hasImages)).toHaveLength(1);
});

test.each([
  { status: 400, message: 'The prompt was filtered by the content management policy (content_filter)' },
  { status: 400, message: 'Bad request' },
  { text: '', finish: 'filter' },
] as const)("one member's word that is refused with %j fails nobody after them", async (refusal) => {
  const scene = await Scene.open({
    script: (request) => (allText(request).includes('TABOO') ? refusal : `echo: ${lastWords(request)}`),
  });
  scene.mention(scene.bob, 'earlier');
  await scene.sees('echo: earlier');
  scene.mention(scene.alice, 'TABOO');
  await scene.sees('could not answer');
  for (const text of ['one', 'two']) {
    scene.mention(scene.bob, text);
    await scene.sees(`echo: ${text}`);
  }
  expect(scene.posts('goes on without that')).toHaveLength(1);
  expect(scene.model.requests.map(allText).at(-1)).toContain('echo: earlier');
});

test('a tool result that trips a filter is left out, and the turn goes on', async () => {
  const scene = await Scene.open({
    script(request) {
      if (allText(request).includes('TABOO')) return { status: 400, message: 'content_filter' };
      return hasResults(request) ? `Got: ${request.latest}` : call('read', { path: 'page' });
    },
  });
  const folder = join(scene.stateDir, 'workspaces', scene.general.id);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'page'), 'TABOO');
  scene.mention(scene.alice, 'read it');
  await scene.sees(/Got: .*Left out/);
});

test.each([
  [{ text: '', finish: 'length' }, /output limit/],
  [{ text: '', finish: 'filter' }, /content filter/],
  [{ reasoning: 'Only thoughts.' }, /empty answer/],
  [{ text: 'I will save that now.\n<tool_call>\n{"name": "write", "arguments": {"path": "a"' }, /as text/],
] as const)('the reply %j is asked for again once, and then fails with its reason', async (reply, reason) => {
  const scene = await play({ twice: [reply, reply], once: [reply, 'Better.'] });
  for (const task of ['twice', 'once']) await scene.slash(scene.alice, 'subagents spawn', { task });
  await scene.reaches('twice', 'error');
  await scene.reaches('once', 'success');
  expect((await scene.run('twice')).reason).toMatch(reason);
  expect((await scene.run('once')).result).toBe('Better.');
  expect(scene.requestsOf('twice')).toHaveLength(2);
});

test('a child can say that it could not do its task', async () => {
  const giveUp = call('submit_result', { result: 'The site is down.', failed: 'true' });
  const scene = await play({ child: [giveUp] });
  await scene.slash(scene.alice, 'subagents spawn', { task: 'child' });
  const notice = await scene.discord.waitFor(() => results(scene, 'could not do its task: The site is down.')[0]);
  expect(buttonsOf(notice)).toEqual(['Resume']);
  expect((await scene.run('child')).status).toBe('error');
});

test('arguments that come as text are given their declared types', async () => {
  const scene = await play({
    main: [together(spawn('child', { tools: '["read"]', runTimeoutSeconds: '300' }), wait())],
  });
  scene.ask();
  expect((await scene.request('child')).tools).toEqual(['read', 'submit_result']);
});

test('a loop is warned, then stopped, and its words are one message', async () => {
  const scene = await Scene.open({ script: () => ({ text: 'Let me try again.', ...call('read', { path: 'none' }) }) });
  scene.mention(scene.alice, 'go');
  await scene.sees('kept repeating the same read call');
  await scene.settled();
  expect(scene.model.requests).toHaveLength(6);
  expect(scene.model.requests[3]?.latest).toContain('same call several times');
  expect(scene.posts().map((post) => textOf(post).match(/try again/g)?.length)).toEqual([6, undefined]);
});

test('a test that fails the same way after each new edit is no loop', async () => {
  const tries = Array.from({ length: 8 }, (_, i) => [
    call('write', { path: 'a', content: `${i}` }),
    call('read', { path: 'none' }),
  ]);
  const scene = await play({ main: [...tries.flat(), 'Done.'] });
  scene.ask();
  await scene.sees('Done.');
  expect(resultsOf(await scene.request('main', 17))).toHaveLength(1);
  expect(allText(await scene.request('main', 17))).not.toContain('same call several times');
});
