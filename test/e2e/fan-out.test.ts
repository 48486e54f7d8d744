// One request that eight sub-agents work on, under the default config.
import { expect, test } from 'vitest';
import { buttonsOf, textOf } from '../../src/stand-ins/discord/stand-in.js';
import { allText, announced, play, relay, spawn, together, wait } from '../support/play.js';
import { call, gate, never, type Scene } from '../support/scene.js';
import { press } from '../support/talk.js';

const EIGHT = 'abcdefgh'.split('');
const failure = call('submit_result', { failed: true, result: 'The site is down.' });
const cardsOf = (scene: Scene) => scene.posts().filter(({ embeds }) => embeds.length > 0);
const cardShows = (scene: Scene, text: string | RegExp) =>
  expect.poll(() => (scene.clock.advance(300), cardsOf(scene).map(textOf).at(-1) ?? '')).toMatch(text);

test('eight share a card that shows their work and a failure, which a question leaves and a retry mends', async () => {
  const last = gate();
  const send = (message: string, retry?: boolean) => call('sessions_send', { target: '#5', message, retry });
  const scene = await play({
    main: [
      together(...EIGHT.map((name) => spawn(name)), wait('all')),
      relay,
      send('Why?'),
      'A 503.',
      send('Again', true),
    ],
    e: [failure],
    h: [call('glob', { pattern: 'notes' }), last.opened],
  });
  scene.ask();
  await cardShows(scene, /^8 sub-agents: 6 done, 1 failed, 1 at work[^]*└ .*The site is down[^]*└ Now: glob notes/);
  last.open('h done');
  await scene.sees('Relayed');
  expect(announced((await scene.request('main', 2)).latest)).toHaveLength(8);
  expect(scene.posts()).toHaveLength(2);

  scene.ask('why did it fail?');
  await cardShows(scene, /7 done, 1 unfinished[^]*#5 e.*Answered/);
  expect(cardsOf(scene).flatMap(buttonsOf)).toContain('Resume #5');
  await scene.sees('A 503.');
  scene.ask('retry it');
  await cardShows(scene, '8 sub-agents: 8 done');
});

test('spawns that come one to a step share a card from the third on, and an early result says how to wait', async () => {
  const first = gate();
  const scene = await play({
    main: [...EIGHT.map((name) => spawn(name)), 'Started.'],
    ...Object.fromEntries(EIGHT.map((name) => [name, [name === 'a' ? first.opened : never]])),
  });
  scene.ask();
  await scene.sees('Started.');
  await cardShows(scene, '6 sub-agents: 0 done, 6 at work');
  expect(cardsOf(scene)).toHaveLength(3);
  first.open('a done');
  expect((await scene.request('main', 10)).latest).toMatch(/^next: .*sessions_yield with until "all"/m);
});

test('a sub-agent that is resumed while the others work is waited for with them', async () => {
  const last = gate();
  const scene = await play({
    main: [together(spawn('a'), spawn('b'), spawn('c'), wait('all')), relay],
    a: [failure],
    c: [last.opened],
  });
  scene.ask();
  await cardShows(scene, '1 done, 1 failed, 1 at work');
  await press(scene, scene.alice, await scene.sees('1 failed'), 'Resume #1');
  await cardShows(scene, '2 done, 1 at work');
  last.open('c done');
  await scene.sees(/Relayed: .*a done \+ c done/);
  expect(scene.requestsOf('main')).toHaveLength(2);
});

test('a parent that waited for a result which was posted as it is, is told to go on with the request', async () => {
  const work = gate();
  const scene = await play({ main: [together(spawn('a', { deliver: 'direct' }), wait('all'))], a: [work.opened] });
  scene.ask();
  await expect.poll(async () => (await scene.run('a'))?.awaited).toBe('all');
  work.open('a done');
  expect((await scene.request('main', 2)).latest).toMatch(/^next: People have been shown it.*Go on with/m);
});

test('a channel does not roll over a request, or its first results, while it waits for the rest', async () => {
  const last = gate();
  const long = (name: string) => `${name} ${'finding '.repeat(1300)}`.trim();
  const scene = await play({
    main: [
      together(...'abcd'.split('').map((name) => spawn(name)), wait('all')),
      'Hi.',
      'Hi again.',
      'Table.',
      'Welcome.',
    ],
    ...Object.fromEntries('abc'.split('').map((name) => [name, [long(name)]])),
    d: [last.opened],
  });
  const bobHears = async (answer: string) => {
    scene.mention(scene.bob, 'hello');
    await scene.sees(answer);
  };
  scene.ask('compare the four');
  for (const name of 'abc') await scene.reaches(name, 'success');
  await bobHears('Hi.');
  await bobHears('Hi again.');
  last.open('d done');
  await scene.sees('Table.');
  const seen = allText(await scene.request('main', 4));
  expect(seen).toContain('UTC] compare the four');
  expect(announced(seen).sort()).toEqual([long('a'), long('b'), long('c'), 'd done']);

  await bobHears('Welcome.');
  expect(allText(await scene.request('main', 5))).toContain('Older messages have left your view');
});
