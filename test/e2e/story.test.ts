import { expect, test } from 'vitest';
import { buttonsOf, textOf } from '../../src/stand-ins/discord/stand-in.js';
import { call, gate, hasResults, isChild, Scene } from '../support/scene.js';

test('a mention spawns a child, whose result is relayed where it was asked for', async () => {
  const work = gate();
  const scene = await Scene.open({
    process: true,
    script(request) {
      if (isChild(request)) return work.opened;
      if (request.latest.includes('[announce]')) return `It found ${/<result>\n(.*)/.exec(request.latest)?.[1]}`;
      return hasResults(request) ? 'On it.' : call('sessions_spawn', { task: 'count the sheep', label: 'sheep' });
    },
  });

  scene.mention(scene.alice, 'how many sheep?');
  await scene.sees('On it.');
  const card = await scene.sees(/#1 sheep[^]*Running/);
  expect(buttonsOf(card)).toEqual(['Stop', 'Steer', 'Log']);
  work.open('42 sheep');

  await scene.sees('It found 42 sheep');
  await expect.poll(() => textOf(card)).toContain('Done');
  expect(scene.posts('42 sheep')).toHaveLength(1);
  expect(scene.model.requests.reduce((bytes, request) => bytes + request.bytes, 0)).toBeLessThan(45_000);
});

test('follow-ups in its thread reach the same child, also after a crash', async () => {
  const scene = await Scene.open({
    process: true,
    script(request) {
      if (isChild(request)) return `answer ${request.messages.filter(({ role }) => role === 'assistant').length + 1}`;
      return hasResults(request) ? 'NO_REPLY' : call('sessions_spawn', { task: 'plan a trip', thread: true });
    },
  });

  scene.mention(scene.alice, 'plan a trip, in a thread');
  const thread = await scene.thread();
  await scene.sees('answer 1', thread);
  scene.discord.say(scene.alice, thread, 'by train');
  await scene.sees('answer 2', thread);
  await scene.restart(() => scene.discord.say(scene.bob, thread, 'sent while it was down'));
  await scene.sees('answer 3', thread);
  scene.discord.say(scene.alice, thread, 'and back');
  await scene.sees('answer 4', thread);

  expect(scene.posts('📋', thread)).toHaveLength(1);
  await expect.poll(() => scene.posts('', thread)).toHaveLength(5);
  expect(scene.posts(/answer|NO_REPLY/)).toEqual([]);
});

test('a result that was committed but not posted when the bot was killed is posted once', async () => {
  const work = gate();
  const scene = await Scene.open({ process: true, script: () => work.opened });
  await scene.command(scene.alice, 'subagents spawn', { task: 'work' });
  await scene.sees('#1 work');
  const outage = scene.discord.inject('POST /channels/:id/messages', { status: 503 });
  work.open('the result');
  await outage.reached();

  await scene.restart(() => outage.clear());

  await scene.sees('the result');
  await scene.sees('Done');
  expect(scene.posts('the result')).toHaveLength(1);
  expect(scene.model.requests).toHaveLength(1);
});
