import { pino } from 'pino';
import { expect, test } from 'vitest';
import { openCore } from '../../src/app/app.js';
import { createSession } from '../../src/core/sessions/create.js';
import type { Transaction } from '../../src/infra/store/store.js';
import { gate, never, Scene } from '../support/scene.js';
import { configOf, GATEWAY, startWorker } from './support.js';

const range = (length: number) => Array.from({ length }, (_, i) => i);

/** Three processes' worth of connections to one database, with a session in each of two trees. */
async function openCores(config: object = {}) {
  const scene = await Scene.open({ start: false, config });
  const cores = [];
  for (let i = 0; i < 3; i++) cores.push(await openCore(configOf(scene), scene.clock, pino({ level: 'silent' })));
  for (const { store } of cores) scene.beforeClose.push(() => store.close());
  await cores[0]!.store.transaction('everything', (tx) => {
    for (const id of ['a', 'b'])
      createSession(tx, 0, { key: id, agentId: 'main', treeId: id, origin: { id, kind: 'channel' } });
  });
  return { scene, cores, stores: cores.map(({ store }) => store) };
}

const bump = async (tx: Transaction, key: string) => ++(await tx.sessions.get(key))!.epoch;

test('another tree goes past an open transaction, while its own tree and the whole store wait for it', async () => {
  const { stores } = await openCores();
  const [began, release] = [gate<void>(), gate<void>()];
  const open = stores[0].transaction({ tree: 'a' }, async (tx) => {
    await bump(tx, 'a');
    began.open();
    await release.opened;
  });
  await began.opened;

  const same = stores[1].transaction({ tree: 'a' }, (tx) => bump(tx, 'a'));
  for (const store of stores) await store.transaction({ tree: 'b' }, (tx) => bump(tx, 'b'));
  const whole = stores[2].transaction('everything', async (tx) => (await tx.sessions.get('a'))!.epoch);
  const waiting = `select 1 from pg_stat_activity where wait_event = 'advisory' and datname = current_database()`;
  await expect.poll(() => stores[0].query(waiting, [])).toHaveLength(2);
  release.open();

  expect(await Promise.all([open, same, whole])).toEqual([undefined, 2, 2]);
});

test('no change is lost to a shared row, a binding, or a tree that is included late or by mistake', async () => {
  const { stores } = await openCores();
  let commits = 0;
  const change = (i: number) =>
    stores[i % 3].transaction({ tree: `tree ${i}` }, async (tx) => {
      const [first, second] = i % 2 ? ['a', 'b'] : ['b', 'a'];
      tx.afterCommit(() => commits++);
      if (i % 3 === 0) {
        tx.settings.put({ key: 'marks', value: `${(await tx.settings.get('marks'))?.value ?? ''}x` });
      } else if (i % 3 === 1) {
        // Opposite orders deadlock, which must be retried.
        for (const id of i < 6 ? [first, second] : ['a', 'b']) {
          await tx.bindings.put({ place: { id }, activeAt: ((await tx.bindings.get(id))?.activeAt ?? 0) + 1 } as any);
        }
      } else {
        for (const tree of [first, second]) {
          await bump(tx, tree);
          if (i % 10 !== 2) tx.include({ tree });
        }
      }
    });

  await Promise.all(range(60).map(change));

  const [store] = stores;
  expect(commits).toBe(60);
  expect((await store.settings.get('marks'))?.value).toHaveLength(20);
  for (const id of ['a', 'b']) {
    expect([(await store.bindings.get(id))?.activeAt, (await store.sessions.get(id))?.epoch]).toEqual([20, 20]);
  }
});

test("a server's spend is exact, and each of its warnings is given once", async () => {
  const { scene, cores } = await openCores({ operators: ['1'.repeat(18)], budget: { guildDailyTokens: 1000 } });
  const place = { id: scene.general.id, kind: 'channel', guildId: scene.guild.id } as const;
  const charge = (i: number) => {
    const { store, budgets } = cores[i % 3]!;
    const person = { id: `person ${i % 4}`, name: '', roles: [] };
    const usage = { input: 7, output: 3, cached: 0, usd: 0.25 };
    return store.transaction({ tree: `tree ${i}` }, (tx) => budgets.chargeDaily(tx, person, place, usage));
  };

  await Promise.all(range(120).map(charge));

  const { store, budgets } = cores[0]!;
  expect(await budgets.today(store, `guild:${scene.guild.id}`)).toMatchObject({ tokens: 1200, usd: 30 });
  expect(await budgets.today(store, 'person:person 0')).toMatchObject({ tokens: 300, usd: 7.5 });
  const warnings = (await store.outbox.pending()).map(({ body }) => /\d+%/.exec(JSON.stringify(body))?.[0]);
  expect(warnings.map(String).sort()).toEqual(['100%', '80%']);
});

test("a person's cap holds when they spawn in many channels at once", async () => {
  const config = { agents: { defaults: { subagents: { maxRunsPerUser: 3 } } } };
  const scene = await Scene.open({ app: GATEWAY, config, script: never });
  await startWorker(scene, 'one');
  const channels = range(12).map((i) => scene.discord.addChannel(scene.guild, `channel-${i}`));

  const replies = await Promise.all(
    channels.map((channel) => scene.command(scene.alice, 'subagents spawn', { task: 'think' }, channel)),
  );

  expect(replies.filter(({ content }) => content.includes('maxRunsPerUser'))).toHaveLength(9);
  expect(await scene.app!.core.store.runs.live()).toHaveLength(3);
});
