import { expect, test } from 'vitest';
import { parseShards } from '../../src/channels/discord/shards.js';
import { never, Scene } from '../support/scene.js';
import { GATEWAY, startPart, startWorker } from './support.js';

test("a gateway stops a worker's turn for somebody who has left, while shard 0 is down", async () => {
  const id = String(250_000_000_001n << 22n);
  const config = { channels: { discord: { guilds: { [id]: {} } } } };
  const scene = await Scene.open({ start: false, config, script: never });
  const { discord, alice } = scene;
  const guild = discord.addGuild('Other', { id });
  discord.addMember(guild, alice);
  const channel = discord.addChannel(guild, 'general');
  const { core } = await startPart(scene, { ...GATEWAY, shards: parseShards('1/2') });
  await startWorker(scene, 'one');
  scene.mention(alice, 'go', channel);
  await expect.poll(() => scene.model.requests).toHaveLength(1);

  discord.removeMember(guild, alice);
  scene.clock.advance(30_000);
  await scene.sees('has left this server', channel);
  expect(await core.store.sessions.inTurn()).toEqual([]);
});
