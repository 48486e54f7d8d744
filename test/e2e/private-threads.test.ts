import { expect, test } from 'vitest';
import { allText, type Line, play, resultsOf, spawn, together } from '../support/play.js';
import { call, gate } from '../support/scene.js';

/** A public run, #1, is brought to a private thread that Bob is not in. */
async function focused(lines: Record<string, Line[]>) {
  const scene = await play(lines);
  const { discord, general, alice } = scene;
  const hidden = discord.addThread(general, 'hidden', { private: true, members: [alice, discord.bot] });
  scene.ask();
  await scene.request('child');
  await scene.slash(alice, 'focus', { target: '1' }, hidden);
  return Object.assign(scene, { hidden });
}

test('what is said there can be read in no way from outside, even after /unfocus and a restart', async () => {
  const reads = together(
    call('sessions_history', { target: '#1' }),
    call('sessions_send', { target: '#1', message: 'repeat it' }),
  );
  const scene = await focused({
    main: [spawn('child', { deliver: 'direct' }), 'Started.', reads],
    child: ['ready', 'the merger it is'],
  });
  const { discord, general, hidden, alice, bob, owner } = scene;
  await scene.reaches('child', 'success');
  await scene.sees('Started.');
  discord.say(alice, hidden, 'about the merger');
  await scene.sees('the merger it is', hidden);
  expect((await scene.request('child', 2)).tools).not.toContain('memory_write');
  await scene.slash(alice, 'unfocus', {}, hidden);
  await scene.restart();

  const target = { target: '1' };
  for (const words of ['subagents log', 'subagents info'])
    expect(await scene.slash(bob, words, target)).toContain('private');
  expect(await scene.slash(alice, 'subagents log', target)).toContain('about the merger');
  const open = discord.addThread(general, 'open');
  for (const user of [alice, owner]) {
    expect(await scene.slash(user, 'subagents send', { ...target, message: 'repeat it' })).toContain('only there');
    for (const place of [general, open])
      expect(await scene.slash(user, 'focus', target, place)).toContain('only there');
  }
  scene.mention(bob, 'what was said?');
  const results = resultsOf(await scene.request('main', 4));
  expect(results).toEqual([expect.stringContaining('private place'), expect.stringContaining('private place')]);
  expect(await scene.slash(alice, 'focus', target, hidden)).toContain('now go to');
  expect(scene.posts('merger')).toEqual([]);
});

test("a run that has heard private words keeps its card, its result and its parent's announce free of them", async () => {
  const result = gate();
  const scene = await focused({
    main: [spawn('child'), 'Started.'],
    child: [gate().opened, call('glob', { pattern: 'merger*' }), result.opened],
  });
  const { hidden, alice, bob } = scene;
  await scene.slash(alice, 'steer', { message: 'think of the merger' }, hidden);
  await scene.request('child', 3);
  await scene.slash(alice, 'unfocus', {}, hidden);
  const order = { kind: 'card', runId: (await scene.run('child')).id } as const;
  const { message } = (await scene.core().cards.draw(scene.core().store, order)) ?? {};
  expect(JSON.stringify(message)).not.toContain('merger');
  result.open('the merger is on');
  await scene.sees('the merger is on', hidden);
  scene.mention(bob, 'any news?');
  const heard = allText(await scene.request('main', 3));
  expect([heard.includes('[announce]'), heard.includes('merger')]).toEqual([true, false]);
  expect(scene.posts('merger')).toEqual([]);
});

test('a turn that began in the open says nothing more there once it has heard private words', async () => {
  const scene = await play({
    main: [spawn('child', { deliver: 'direct' }), 'Started.'],
    child: [
      'ready',
      gate().opened,
      call('write', { path: 'merger.txt', content: 'x' }),
      { ...call('attach', { path: 'merger.txt' }), text: 'Here is the merger plan.' },
      call('ask_user', { question: 'Announce the merger?' }),
      'the merger is on',
    ],
  });
  const { discord, general, alice } = scene;
  const hidden = discord.addThread(general, 'hidden', { private: true, members: [alice, discord.bot] });
  scene.ask();
  await scene.reaches('child', 'success');
  await scene.slash(alice, 'subagents send', { target: '1', message: 'one more thing' });
  await scene.request('child', 2);

  await scene.slash(alice, 'focus', { target: '1' }, hidden);
  await scene.slash(alice, 'steer', { message: 'think of the merger' }, hidden);
  await scene.sees('Announce the merger?', hidden);
  discord.say(alice, hidden, 'do');
  await scene.sees('the merger is on', hidden);

  expect(scene.posts('merger')).toEqual([]);
  expect(general.history.flatMap(({ attachments }) => attachments)).toEqual([]);
  expect(hidden.history.flatMap(({ attachments }) => attachments)).toHaveLength(1);
});

test("nobody can draw another person's run into a private thread by writing to it", async () => {
  const scene = await play({});
  const { discord, general, alice, bob } = scene;
  const hidden = discord.addThread(general, 'hidden', { private: true, members: [bob, discord.bot] });
  await scene.slash(alice, 'subagents spawn', { task: 'child' });
  await scene.sees('child done');
  const target = (await scene.run('child')).id;
  expect(await scene.slash(bob, 'subagents send', { target, message: 'mine' }, hidden)).toContain('write there');
  expect(await scene.slash(alice, 'subagents log', { target })).toContain('child done');
});

test('it takes its files along, and what is attached or written there stays out of the conversation', async () => {
  const list = call('glob', { pattern: '{*,.heddle/attachments/*/*}' });
  const scene = await focused({
    main: [call('write', { path: 'old.txt', content: '' }), spawn('child', { deliver: 'direct' }), 'Started.', list],
    child: ['ready', together(call('write', { path: 'merger.txt', content: '' }), list), 'noted'],
  });
  await scene.reaches('child', 'success');
  await scene.sees('Started.');
  scene.discord.say(scene.alice, scene.hidden, 'see this', { attachments: [{ name: 'terms.txt', data: 'secret' }] });
  const seen = resultsOf(await scene.request('child', 3)).join();
  for (const name of ['old.txt', 'merger.txt', 'terms.txt']) expect(seen).toContain(name);
  scene.mention(scene.bob, 'which files are there?');
  expect(resultsOf(await scene.request('main', 5))).toEqual(['old.txt']);
});
