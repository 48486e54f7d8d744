import { expect, test } from 'vitest';
import type { App } from '../../src/app/app.js';
import { heddle } from '../cli/support.js';
import { Scene } from '../support/scene.js';

test("a read-only member of the application's team is no operator", async () => {
  const scene = await Scene.open({ start: false });
  const { discord, owner, bob, stranger } = scene;
  discord.team.push(bob, stranger);
  discord.teamRoles.set(bob, 'developer').set(stranger, 'read_only');
  await scene.start();

  expect((await scene.app?.core.store.settings.get('owners'))?.value).toBe(`${owner.id} ${bob.id}`);
  scene.mention(stranger, 'hello');
  await scene.sees(`<@${stranger.id}>`);
  expect(scene.model.requests).toEqual([]);
});

test('roles and sight are asked afresh, and only a clear answer takes them away', async () => {
  const scene = await Scene.open();
  const { discord, guild, general, alice } = scene;
  const { adapter } = (scene.app as App).channel;
  const role = discord.addRole(guild, 'Insiders');
  discord.addMember(guild, alice, [role]);
  discord.overwrite(general, discord.everyone(guild), { deny: ['ViewChannel'] });
  for (const insider of [role, discord.bot]) discord.overwrite(general, insider, { allow: ['ViewChannel'] });
  scene.mention(alice, 'hello');
  await scene.sees('Hello.');
  const place = await adapter.placeOf(general.id);
  const roles = () => adapter.rolesOf(guild.id, alice.id);
  const views = () => adapter.isViewedBy(place, { id: alice.id, name: 'alice', roles: [] });
  expect([await roles(), await views()]).toEqual([[role.id, guild.id], true]);

  const firewall = discord.inject('GET /guilds/:id/members/:id', { status: 403 });
  for (const ask of [roles, views]) await expect(ask()).rejects.toMatchObject({ kind: 'passing' });
  firewall.clear();
  discord.removeRole(alice, role);
  expect([await roles(), await views()]).toEqual([[guild.id], false]);
  discord.removeMember(guild, alice);
  expect([await roles(), await views()]).toEqual([[], false]);
});

test('doctor tells a channel that is hidden from the bot from one that does not exist', async () => {
  const scene = await Scene.open({ start: false });
  const { discord, guild } = scene;
  const [listed, bound] = [discord.addChannel(guild, 'listed'), discord.addChannel(guild, 'bound')];
  for (const channel of [listed, bound]) discord.overwrite(channel, discord.bot, { deny: ['ViewChannel'] });
  const unknown = discord.nextId();
  scene.options.config = {
    channels: { discord: { guilds: { [guild.id]: { channels: { [listed.id]: {}, [unknown]: {} } } } } },
    bindings: [{ agentId: 'main', match: { channelId: bound.id } }],
  };

  const { code, stdout } = await heddle(scene, ['doctor', '--config', scene.writeConfig()]).ended;
  expect(stdout).toMatch(new RegExp(`^FAIL .*${listed.id}.*${bound.id} the bot lacks View Channel`, 'm'));
  expect(stdout.match(/no text channel \d+/g)).toEqual([`no text channel ${unknown}`]);
  expect(code).toBe(1);
});
