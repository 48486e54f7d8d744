import { expect, test } from 'vitest';
import { erasureScopeOf } from '../../src/app/upkeep/erasure-scope.js';
import { erase } from '../../src/cli/maintenance/forget.js';
import type { Channel } from '../../src/stand-ins/discord/stand-in.js';
import { placesHolding } from '../cli/maintenance/support.js';
import { allText, play, resultsOf, together } from '../support/play.js';
import { call, hasResults, Scene } from '../support/scene.js';

const DAY_MS = 86_400_000;
const wordsIn = (page: string) => [...page.matchAll(/^> .*?\): (.*)$/gm)].map(([, words]) => words);

/** A scene whose model reads what it is told to. */
async function reader(config = {}) {
  const pages: string[] = [];
  let args = {};
  const scene = await Scene.open({
    config,
    script(request) {
      if (!hasResults(request)) return call('read_messages', args);
      pages.push(...resultsOf(request));
      return 'NO_REPLY';
    },
  });
  async function read(wanted: object, channel = scene.general, user = scene.alice) {
    const count = pages.length;
    args = wanted;
    scene.mention(user, 'read', channel);
    await expect.poll(() => pages.length).toBe(count + 1);
    await scene.settled();
    return pages[count];
  }
  function staffOnly(name: string): Channel {
    const { discord, guild } = scene;
    const channel = discord.addChannel(guild, name);
    discord.overwrite(channel, discord.botRole(guild), { allow: ['ViewChannel'] });
    discord.overwrite(channel, scene.alice, { allow: ['ViewChannel'] });
    discord.overwrite(channel, discord.everyone(guild), { deny: ['ViewChannel'] });
    return channel;
  }
  return Object.assign(scene, { read, staffOnly, dev: scene.discord.addChannel(scene.guild, 'dev') });
}

test.each(['before', 'after'])(
  'paging with %s gives each message once, also where pages are cut to size',
  async (side) => {
    const scene = await reader({ limits: { toolOutputChars: 9000 } });
    const said = Array.from({ length: 230 }, (_, i) => scene.discord.say(scene.bob, scene.dev, `m${i}`).content);
    const pages: string[][] = [];
    for (let cursor: string | undefined = side === 'after' ? '1d' : ''; cursor !== undefined; ) {
      const page = await scene.read({ channel: '#dev', limit: 500, [side]: cursor });
      pages.push(wordsIn(page));
      cursor = new RegExp(`${side}: "(\\d+)"`).exec(page)?.[1];
    }
    expect(pages.length).toBeGreaterThan(1);
    expect((side === 'after' ? pages : pages.reverse()).flat()).toEqual(said);
  },
);

test('it reads here by default, and a place by id, mention or link, between two messages', async () => {
  const scene = await reader();
  const { discord, dev, bob } = scene;
  const [a, b, c] = ['a', 'b', 'c'].map((text) => discord.say(bob, dev, text));
  expect(wordsIn(await scene.read({}))).toEqual(['@Heddle read']);
  expect(wordsIn(await scene.read({ channel: dev.id, limit: 2 }))).toEqual(['b', 'c']);
  expect(wordsIn(await scene.read({ channel: `<#${dev.id}>`, after: a.id, before: c.id }))).toEqual(['b']);
  expect(wordsIn(await scene.read({ channel: discord.linkTo(b) }))).toEqual(['b']);
  expect(wordsIn(await scene.read({ channel: 'dev', after: '1999-01-01' }))).toEqual(['a', 'b', 'c']);
  expect(wordsIn(await scene.read({}, discord.dm(scene.alice)))).toEqual(['@Heddle read']);
  expect(await scene.read({ before: 'yesterday' })).toContain('a UTC time such as');
});

test('it lists public threads and posts, archived ones too, and reads them', async () => {
  const scene = await reader();
  const { discord, dev, bob } = scene;
  const old = discord.addThread(dev, 'Old plan', { by: bob });
  discord.say(bob, old, 'we chose blue');
  discord.archiveThread(old);
  discord.addThread(dev, 'Secret', { private: true, members: [discord.bot, scene.alice] });
  const forum = discord.addChannel(scene.guild, 'help', { type: 'forum' });
  discord.say(bob, discord.addThread(forum, 'It crashes', { by: bob }), 'on start-up');
  const page = await scene.read({ channel: 'dev' });
  expect(page).toContain(`Old plan (id ${old.id}`);
  expect(page).not.toContain('Secret');
  expect(wordsIn(await scene.read({ channel: old.id }))).toEqual(['we chose blue']);
  expect(await scene.read({ channel: 'help' })).toContain('It crashes');
  expect(wordsIn(await scene.read({ channel: 'it crashes' }))).toEqual(['on start-up']);
});

test('a search finds only what everybody here may read, however much else there is', async () => {
  const scene = await reader();
  const { discord, dev, alice, bob } = scene;
  const staff = scene.staffOnly('staff');
  discord.say(bob, dev, 'budget one');
  discord.say(bob, discord.addThread(dev, 'Plans'), 'budget two');
  discord.say(scene.stranger, dev, 'budget spam');
  await scene.command(scene.owner, 'access deny', { user: scene.stranger });
  discord.say(
    alice,
    discord.addThread(dev, 'Secret', { private: true, members: [discord.bot, alice] }),
    'budget private',
  );
  discord.say(bob, discord.addChannel(scene.guild, 'adult', { nsfw: true }), 'budget adult');
  for (let i = 0; i < 30; i++) discord.say(alice, staff, 'budget staff');
  expect(wordsIn(await scene.read({ query: 'budget' }))).toEqual(['budget one', 'budget two']);
  expect(wordsIn(await scene.read({ query: 'budget', channel: 'staff', limit: 1 }, discord.dm(alice)))).toEqual([
    'budget staff',
  ]);
  scene.guild.isIndexed = false;
  expect(await scene.read({ query: 'budget' })).toContain('still indexing');
});

test('a refusal says what to do, and tells nobody what exists', async () => {
  const scene = await reader();
  const { discord, dev, bob } = scene;
  const staff = scene.staffOnly('staff');
  expect(await scene.read({ channel: staff.id })).toContain('Ask there, or in a direct message');
  expect(await scene.read({ channel: staff.id }, scene.general, bob)).toBe(
    await scene.read({ channel: discord.nextId() }),
  );
  expect(await scene.read({ channel: 'staff' })).toMatch(/These can be read: #general, #dev\.$/);
  expect(await scene.read({ channel: discord.dm(bob).id })).toContain('no such channel');
  discord.overwrite(dev, discord.bot, { deny: ['ReadMessageHistory'] });
  expect(await scene.read({ channel: 'dev' })).toContain('I lack the Read Message History permission');
  discord.inject('GET /channels/:id', { status: 503, times: 1 });
  expect(await scene.read({ channel: dev.id })).toContain('Try again');
});

test('a weekly schedule digests two channels', async () => {
  const task = 'digest #dev and #support';
  const week = (channel: string) => call('read_messages', { channel, after: '7d' });
  const scene = await Scene.open({
    script(request) {
      if (!allText(request).includes('A schedule has fired'))
        return hasResults(request) ? 'Scheduled.' : call('cron', { action: 'add', every: '7d', task });
      if (!hasResults(request)) return together(week('dev'), week('support'));
      return `Digest: ${resultsOf(request).flatMap(wordsIn).join(' + ')}`;
    },
  });
  const { discord, guild, bob, clock } = scene;
  const [dev, support] = [discord.addChannel(guild, 'dev'), discord.addChannel(guild, 'support')];
  discord.say(bob, dev, 'stale');
  clock.advance(60_000);
  scene.mention(scene.owner, 'digest weekly');
  discord.click(scene.owner, await scene.sees('adds a schedule'), 'Allow');
  await scene.sees('Scheduled.');
  clock.advance(DAY_MS);
  discord.say(bob, dev, 'v2 shipped');
  discord.say(bob, support, 'login is broken');
  clock.advance(6 * DAY_MS);
  await scene.sees('Digest: v2 shipped + login is broken');
});

test.each(['person', 'conversation'] as const)(
  'forgetting a %s reaches what was overheard, linked or read',
  async (kind) => {
    const scene = await play({ main: ['One.', call('read_messages', { channel: 'dev' }), 'Two.', 'Three.'] });
    const { discord, guild, alice, stranger } = scene;
    const [dev, other] = [discord.addChannel(guild, 'dev'), discord.addChannel(guild, 'other')];
    const link = discord.linkTo(discord.say(stranger, dev, 'zebra-lantern'));
    for (const [channel, text, answer] of [
      [dev, 'hi', 'One.'],
      [scene.general, 'read', 'Two.'],
      [other, link, 'Three.'],
    ] as const) {
      scene.mention(alice, text, channel);
      await scene.sees(answer, channel);
    }
    await scene.settled();
    const [core, subject] = [scene.core(), { kind, id: kind === 'person' ? stranger.id : dev.id }];
    const scope = await erasureScopeOf(core.store, subject);
    expect([...scope.trees].sort()).toEqual([scene.general.id, dev.id, other.id]);
    await erase(core, subject, scope, 0);
    expect(await placesHolding(scene, 'zebra-lantern')).toEqual([]);
    scene.mention(alice, 'hi again', dev);
    expect(allText(await scene.request('main', 5))).not.toContain('zebra-lantern');
  },
);
