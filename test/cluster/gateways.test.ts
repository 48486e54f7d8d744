import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseShards, servedBy } from '../../src/channels/discord/shards.js';
import { ask } from '../support/postgres.js';
import { Scene } from '../support/scene.js';
import { GATEWAY, startPart, startWorker } from './support.js';

const gateway = (scene: Scene, shards: string) => startPart(scene, { ...GATEWAY, shards: parseShards(shards) });

/** A scene with one more server on each of two shards. */
async function twoShards() {
  const ids = [0n, 1n].map((shard) => String((250_000_000_000n + shard) << 22n));
  const scene = await Scene.open({
    start: false,
    config: { channels: { discord: { guilds: Object.fromEntries(ids.map((id) => [id, {}])) } } },
    script: ({ latest }) => `did ${/job-\w+/.exec(latest)?.[0]}`,
  });
  const channels = ids.map((id) => {
    const guild = scene.discord.addGuild('Other', { id });
    scene.discord.addMember(guild, scene.alice);
    return scene.discord.addChannel(guild, 'general');
  });
  return { scene, zero: channels[0]!, one: channels[1]! };
}

test('two gateways deliver each conversation once, and shard 0 has the DMs', async () => {
  const { scene, zero, one } = await twoShards();
  const [first] = [await gateway(scene, '0/2'), await gateway(scene, '1/2')];
  const dm = scene.discord.dm(scene.alice);
  for (const channel of [zero, one, dm]) scene.mention(scene.alice, 'job-x', channel);
  await expect.poll(() => first.core.store.sessions.awake()).toHaveLength(3);
  await first.stop(0);

  await startWorker(scene, 'one');
  await scene.sees('did job-x', one);
  await expect.poll(() => ask(scene.database!, 'select key from sessions where awake is not null')).toEqual([]);
  expect([...scene.posts('did', zero), ...scene.posts('did', dm)]).toEqual([]);

  await gateway(scene, '0/2');
  for (const channel of [zero, dm]) await scene.sees('did job-x', channel);
  for (const channel of [zero, one, dm]) expect(scene.posts('did', channel)).toHaveLength(1);
});

test("a gateway acts on its own deadlines, however many of another's are overdue", async () => {
  const { scene, zero, one } = await twoShards();
  const { store } = (await gateway(scene, '1/2')).core;
  const due = (tx, subject: string, { id, guild }: typeof one, dueAt: number) =>
    tx.deadlines.set({ kind: 'wait', subject, dueAt, place: { id, kind: 'channel', guildId: guild?.id } });
  await store.transaction('everything', (tx) => {
    for (let i = 0; i < 100; i++) due(tx, `theirs ${i}`, zero, i);
    due(tx, 'ours', one, 1000);
  });

  await expect.poll(() => store.deadlines.get('wait:ours')).toBeUndefined();
  expect((await store.deadlines.earliest(1000)).filter(({ kind }) => kind === 'wait')).toHaveLength(100);
});

test('a gateway whose shards overlap those of another is refused', async () => {
  const scene = await Scene.open({ start: false });
  const first = await gateway(scene, '0-1/4');

  await expect(gateway(scene, '1-2/4')).rejects.toThrow(/Another gateway .* has shard 1\./);
  await expect(startPart(scene, {})).rejects.toThrow(/into 4 shards, and this one into 1/);
  await gateway(scene, '2-3/4');
  await first.stop(0);
  await gateway(scene, '0-1/4');
});

test('shards are read from their short form, and split every server between them', () => {
  expect(parseShards('0,4-6,5/8')).toEqual({ ids: [0, 4, 5, 6], count: 8 });
  for (const text of ['', '1', '2/2', '3-1/4', '0/0', '-1/2', '0/99999', '0,/2'])
    expect(() => parseShards(text)).toThrow('0-3/8');
  const owners = (guildId: string | undefined, count: number) =>
    Array.from({ length: count }, (_, id) => id).filter((id) => servedBy({ ids: [id], count })({ guildId }));
  const ids = fc.bigInt({ min: 0n, max: 2n ** 64n }).map(String);
  fc.assert(
    fc.property(ids, fc.integer({ min: 1, max: 20 }), (id, count) => owners(id, count).length === 1),
    { seed: 1 },
  );
  expect(owners(undefined, 5)).toEqual([0]);
});
