import { expect, test } from 'vitest';
import { buttonsOf, textOf, type User } from '../../../src/stand-ins/discord/stand-in.js';
import type { Script } from '../../../src/stand-ins/model/server.js';
import { gate, isChild, never, Scene } from '../../support/scene.js';
import { obedient, order, use } from '../../tools/bot.js';

const HOUR_MS = 3_600_000;
const FOR_MEMBERS = { tools: { members: { alsoAllow: ['*'] } } };

async function open(config: object = FOR_MEMBERS, child: Script = () => 'The kettle is on.') {
  const scene = await Scene.open({ config, script: (request) => (isChild(request) ? child : obedient)(request) });
  const stored = () => scene.app!.core.store.schedules.onServer(scene.guild.id, 100);
  /** Waits until nothing is due. */
  const fired = () =>
    expect.poll(async () => (await stored()).some(({ nextAt }) => nextAt <= scene.clock.now())).toBe(false);
  return {
    scene,
    stored,
    fired,
    runs: () => scene.model.requests.filter(isChild),
    add: async (user: User, args: object = { every: '1h' }, channel = scene.general) => {
      const added = await use(
        scene,
        user,
        'cron',
        { action: 'add', task: 'make tea', ...args },
        { button: 'Allow', channel },
      );
      await scene.settled();
      return JSON.parse(added.replace('Added ', '')).id as string;
    },
    anHourPasses: async () => {
      scene.clock.advance(HOUR_MS);
      await fired();
    },
  };
}

test('a schedule needs approval, fires as a cron run, and makes up for missed firings once', async () => {
  const { scene, add, runs, fired, anHourPasses, stored } = await open({});
  const { owner, alice } = scene;
  const args = { action: 'add', task: 'make tea', every: '1h' };
  expect(await use(scene, alice, 'cron', args)).toContain('denied by tools.members');
  expect(await use(scene, owner, 'cron', { ...args, every: '1m' })).toContain('at least 5m');
  expect(await use(scene, owner, 'cron', args, { button: 'Deny' })).toContain('denied this call');
  expect(await stored()).toEqual([]);
  await add(owner);

  await anHourPasses();
  await scene.sees('The kettle is on.');
  expect(runs()[0]?.tools).not.toContain('cron');
  await scene.restart(() => scene.clock.advance(5 * HOUR_MS));
  await fired();
  await scene.settled();

  expect(runs()).toHaveLength(2);
  expect(scene.posts('The kettle is on.')).toHaveLength(2);
  await use(scene, owner, 'cron', { action: 'list' });
  expect(JSON.stringify(scene.model.requests.at(-1)?.messages)).toContain('source: cron');
});

test('a one-off is over once it has fired, and keeps the modes that it was made in', async () => {
  const { scene, add, anHourPasses, stored } = await open(FOR_MEMBERS, obedient);
  await scene.command(scene.alice, 'mode', { permission: 'ask' });
  await add(scene.alice, { at: '30m', task: order('write', { path: 'a', content: 'b' }) });
  await scene.command(scene.alice, 'mode', { permission: 'auto' });
  await anHourPasses();
  await scene.sees('nobody is there to ask');
  expect(await stored()).toEqual([]);
});

test('firings are skipped while the last run is at work, with one notice', async () => {
  const work = gate();
  const { scene, add, anHourPasses } = await open(FOR_MEMBERS, () => work.opened);
  await add(scene.alice);
  for (let i = 0; i < 3; i++) await anHourPasses();
  work.open('Done at last.');
  await scene.sees('Done at last.');
  expect(await scene.app?.core.store.sessions.listed(scene.general.id, 9)).toHaveLength(1);
  expect(scene.posts('Its last run is still at work')).toHaveLength(1);
});

test("a firing that meets its person's limit on runs leaves no sub-agent behind", async () => {
  const config = { ...FOR_MEMBERS, agents: { defaults: { subagents: { maxRunsPerUser: 1 } } } };
  const { scene, add, anHourPasses } = await open(config, never);
  await add(scene.alice);
  await scene.command(scene.alice, 'subagents spawn', { task: 'busy' });
  await anHourPasses();
  await scene.sees('maxRunsPerUser');
  expect(await scene.app?.core.store.sessions.listed(scene.general.id, 9)).toHaveLength(1);
});

test('each firing checks the roles that its person has then, and that they can still view the channel', async () => {
  const { scene, add, runs, anHourPasses } = await open();
  const { discord, guild, owner, stranger } = scene;
  const role = discord.addRole(guild, 'Tea');
  discord.addMember(guild, stranger, [role]);
  await scene.command(owner, 'access allow', { role });
  await add(stranger, { cron: '0 * * * *', tz: 'Asia/Tokyo' });
  discord.addMember(guild, stranger, []);
  await anHourPasses();
  await anHourPasses();
  await scene.settled();
  expect(runs()).toEqual([]);
  expect(scene.posts('did not run')).toHaveLength(1);

  discord.addMember(guild, stranger, [role]);
  await anHourPasses();
  await scene.sees('The kettle is on.');

  discord.overwrite(scene.general, stranger, { deny: ['ViewChannel'] });
  const viewed = () =>
    scene.app?.channel.adapter.isViewedBy(
      { id: scene.general.id, kind: 'channel', guildId: guild.id },
      { id: stranger.id, name: '', roles: [] },
    );
  await expect.poll(viewed).toBe(false);
  await anHourPasses();
  await scene.sees('can no longer view this channel');
  expect(runs()).toHaveLength(1);

  guild.members.delete(stranger);
  await anHourPasses();
  await scene.sees('has left this server');
});

test("a former owner's schedule stops", async () => {
  const { scene, add, runs, anHourPasses } = await open((now: Scene) => ({
    channels: { discord: { guilds: { [now.guild.id]: { users: [now.owner.id] } } } },
  }));
  await add(scene.owner);
  const { store } = scene.app!.core;
  await store.transaction('everything', (tx) => tx.settings.put({ key: 'owners', value: scene.bob.id }));
  await anHourPasses();
  await scene.sees('the cron tool is now denied by tools.members');
  expect(runs()).toEqual([]);
});

test('a schedule ends with its channel', async () => {
  const { scene, add, runs, anHourPasses, stored } = await open();
  const channel = scene.discord.addChannel(scene.guild, 'brief');
  await add(scene.alice, { every: '1h' }, channel);
  scene.discord.deleteChannel(channel);
  await expect.poll(() => scene.app?.channel.adapter.placeOf(channel.id).catch(() => 'gone')).toBe('gone');
  await anHourPasses();
  expect([await stored(), runs()]).toEqual([[], []]);
});

test('its owner or a moderator removes a schedule, and nobody else', async () => {
  const { scene, add, stored } = await open();
  const { alice, bob, mod, discord, general } = scene;
  const [first, second, third] = [await add(alice), await add(alice), await add(alice)];

  expect(buttonsOf(await scene.command(bob, 'schedules'))).toEqual([]);
  expect(textOf(await scene.command(bob, 'schedules', { remove: first }))).toContain('or a moderator');
  expect(await use(scene, bob, 'cron', { action: 'remove', id: first })).toContain("somebody else's");
  expect(await discord.autocomplete(bob, general, 'schedules', { remove: '' }).choices()).toEqual([]);
  expect(await discord.autocomplete(mod, general, 'schedules', { remove: 'tea' }).choices()).toHaveLength(3);

  await discord.click(mod, await scene.command(mod, 'schedules'), `Remove ${first}: make tea`).reply();
  scene.mention(alice, `/schedules remove ${second}`);
  await scene.sees('Removed the schedule');
  expect(await use(scene, alice, 'cron', { action: 'remove', id: third })).toBe('Removed.');
  expect(await stored()).toEqual([]);
});

test("a private channel's schedules show nowhere else", async () => {
  const { scene, add } = await open();
  const { alice, mod, discord, guild, general } = scene;
  const secret = discord.addChannel(guild, 'secret');
  discord.overwrite(secret, mod, { deny: ['ViewChannel'] });
  const id = await add(alice, { every: '1h' }, secret);
  expect(textOf(await scene.command(mod, 'schedules', { scope: 'server' }))).toContain('No schedules');
  expect(textOf(await scene.command(mod, 'schedules', { remove: id }))).toContain('There is no schedule');
  expect(await discord.autocomplete(mod, general, 'schedules', { remove: '' }).choices()).toEqual([]);
  expect(await use(scene, alice, 'cron', { action: 'list' })).toBe('None.');
  expect(textOf(await scene.command(alice, 'schedules', { scope: 'server' }))).toContain('make tea');
});

test("a crowded server's list says that it is cut, and keeps one's own and this channel's", async () => {
  const { scene, add, stored } = await open();
  const { alice, mod, discord, guild, general } = scene;
  const id = await add(alice);
  const other = discord.addChannel(guild, 'other');
  const [first] = await stored();
  const elsewhere = { ...first!, treeId: other.id, place: { ...first!.place, id: other.id }, label: 'chore' };
  await scene.app!.core.store.transaction('everything', (tx) => {
    for (let i = 0; i < 300; i++)
      tx.schedules.put({ ...elsewhere, id: `s${i}`, person: { ...first!.person, id: `0${i}` } });
  });
  const offered = async (user: User, channel = general) =>
    (await discord.autocomplete(user, channel, 'schedules', { remove: 'tea' }).choices()).map(({ value }) => value);
  expect(await offered(alice, other)).toEqual([id]);
  expect(await offered(mod)).toEqual([id]);
  expect(await offered(mod, discord.addChannel(guild, 'third'))).toEqual([]);
  expect(textOf(await scene.command(mod, 'schedules', { scope: 'server' }))).toContain('may be left out');
});

test('a person has ten schedules at most, and /access deny removes theirs alone', async () => {
  const { scene, add, stored } = await open();
  const { alice, bob, mod } = scene;
  const wordy = { cron: '0 9 * * 1,2,3,4,5', tz: 'America/Los_Angeles', task: 'make tea '.repeat(7) };
  await add(alice, wordy);
  const { store, schedules } = scene.app!.core;
  const [first] = await stored();
  for (let i = 1; i < 10; i++) await store.transaction('everything', (tx) => schedules.add(tx, first!));
  expect(await use(scene, alice, 'cron', { action: 'add', task: 'more', at: '1h' })).toContain('has 10 schedules');
  const kept = await add(bob);
  expect(buttonsOf(await scene.command(mod, 'schedules')).join()).toMatch(/^Next(,Remove [^,]+){5}$/);
  expect(textOf(await scene.command(mod, 'access deny', { user: alice }))).toContain('10 schedules');
  expect((await stored()).map(({ id }) => id)).toEqual([kept]);
});
