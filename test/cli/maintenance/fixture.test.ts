// Each file in test/fixtures/ is a store as one released version wrote it, and every later version must carry on with it.
// `WRITE_FIXTURE=1 npx vitest run test/cli/maintenance/fixture.test.ts` writes the current format's, at its release.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect, test } from 'vitest';
import { checkStore } from '../../../src/cli/maintenance/check.js';
import { withStore } from '../../../src/cli/stored.js';
import { STORE_VERSION } from '../../../src/infra/store/migrations.js';
import type { ScriptedRequest } from '../../../src/stand-ins/model/server.js';
import { Scene } from '../../support/scene.js';
import { slash } from '../../support/talk.js';
import { coreOf, DAY_MS, obedient, use } from './support.js';

const FOLDER = join(import.meta.dirname, '../../fixtures');
const IDS = {
  guild: '900000000000000001',
  main: '900000000000000002',
  outage: '900000000000000003',
  asking: '900000000000000004',
  carol: '900000000000000005',
};

/** The same server each time, since the store has its ids. */
async function openScene(script: ReturnType<typeof obedient>) {
  const config = { tools: { members: { alsoAllow: ['*'] } }, channels: { discord: { guilds: { [IDS.guild]: {} } } } };
  const scene = await Scene.open({ start: false, sqlite: true, script, config });
  const { discord } = scene;
  const guild = discord.addGuild('Fixture', { id: IDS.guild });
  const [main, outage, asking] = (['main', 'outage', 'asking'] as const).map((name) =>
    discord.addChannel(guild, name, { id: IDS[name] }),
  );
  return { scene, main, outage, asking, carol: discord.addMember(guild, discord.addUser('carol', { id: IDS.carol })) };
}

async function writeFixture() {
  const hung: ScriptedRequest[] = [];
  const { scene, main, outage, asking, carol } = await openScene(obedient(hung));
  const { discord, clock } = scene;
  await scene.start();
  const { store, config } = coreOf(scene);
  await scene.command(carol, 'subagents spawn', { task: 'the old task', label: 'archived' }, main);
  await scene.sees('Child heard', main);
  await scene.settled();
  clock.advance(61 * 60_000);
  await expect.poll(async () => (await store.sessions.numbered(main.id, 1))[0].archivedAt).toBeDefined();
  await use(scene, carol, 'memory_write', { name: 'pet', text: 'a tortoise' }, main);
  scene.mention(carol, 'do cron {"action":"add","every":"1d","task":"the daily task"}', main);
  discord.click(carol, await scene.sees('adds a schedule', main), 'Allow');
  await discord.waitFor(() => scene.posts('Done that.', main)[1]);
  await scene.command(carol, 'subagents spawn', { task: 'the thread task', label: 'bound', thread: true }, main);
  const thread = await scene.thread(0, main);
  await scene.sees('Child heard', thread);
  await scene.command(carol, 'mode', { permission: 'ask' }, asking);
  scene.mention(carol, 'do write {"path":"a.txt","content":"approved"}', asking);
  await scene.sees('a.txt', asking);
  await scene.settled();
  await scene.command(carol, 'subagents spawn', { task: 'hang', label: 'live' }, main);
  await scene.sees(/#3 live[^]*Running/, main);
  await expect.poll(() => hung).toHaveLength(1);
  const down = discord.inject('POST /channels/:id/messages', { status: 503, channel: outage });
  scene.mention(carol, 'undelivered', outage);
  await down.reached();
  await scene.crash();

  const copy = join(scene.folder, 'copy.db');
  await withStore(config, async (core) => {
    await core.store.query(`update transcript set data = replace(data, ?, 'state')`, [scene.stateDir]);
    await core.store.query('vacuum into ?', [copy]);
  });
  expect(readFileSync(copy).includes(scene.folder)).toBe(false);
  writeFileSync(join(FOLDER, `store-${STORE_VERSION}.db.gz`), gzipSync(readFileSync(copy)));
  writeFileSync(
    join(FOLDER, `store-${STORE_VERSION}.json`),
    `${JSON.stringify({ at: clock.now(), thread: thread.id }, null, 2)}\n`,
  );
}

if (process.env.WRITE_FIXTURE) test('writes the fixture', writeFixture);

const versions = Array.from({ length: STORE_VERSION }, (_, i) => i + 1).filter(
  (version) => version < STORE_VERSION || existsSync(join(FOLDER, `store-${version}.json`)),
);

test('modes, private threads and parked turns of format 1 are carried over', async () => {
  const { scene, main, asking, carol } = await openScene(obedient([]));
  const { discord, clock, stateDir, owner, stranger } = scene;
  const written = JSON.parse(readFileSync(join(FOLDER, 'store-1.json'), 'utf8'));
  const thread = discord.addThread(main, 'bound', { id: written.thread, private: true, members: [carol, discord.bot] });
  mkdirSync(stateDir);
  writeFileSync(join(stateDir, 'heddle.db'), gunzipSync(readFileSync(join(FOLDER, 'store-1.db.gz'))));
  const db = new DatabaseSync(join(stateDir, 'heddle.db'));
  const set = db.prepare('update sessions set data = json_set(data, ?, json(?)) where label = ?');
  const chosen = (value: string) => JSON.stringify([{ kind: 'work', value, by: carol.id, byOperator: false }]);
  set.run('$.chosenModes', chosen('plan'), 'bound');
  set.run('$.thread.private', 'true', 'bound');
  set.run('$.chosenModes', chosen('discuss'), 'archived');
  db.close();
  clock.advance(written.at + 60_000 - clock.now());
  await scene.start();
  const { store } = coreOf(scene);

  expect(await slash(scene, carol, 'mode', {}, asking)).toContain(`**ask**, set by <@${carol.id}>`);
  expect(await slash(scene, carol, 'mode', {}, thread)).toContain(`**plan**, set by <@${carol.id}>`);
  expect(await slash(scene, carol, 'mode', {}, main)).toContain('**build**');
  expect((await store.sessions.numbered(main.id, 1))[0].child?.modes?.work).toBe('discuss');
  expect((await store.sessions.inTurn()).map(({ treeId }) => treeId)).toContain(asking.id);
  for (const user of [stranger, owner]) discord.addMember(discord.guilds.get(IDS.guild)!, user);
  expect(await slash(scene, stranger, 'subagents log', { target: 'bound' }, main)).toContain('private place');
  expect(await slash(scene, carol, 'subagents log', { target: 'bound' }, main)).toContain('the thread task');
});

test.for(versions)('a store of format %i opens whole, and its work goes on', async (version) => {
  const script = obedient();
  const { scene, main, outage, asking, carol } = await openScene((request) =>
    request.latest.startsWith('hang') ? 'the live result' : script(request),
  );
  const { discord, clock, stateDir } = scene;
  const written = JSON.parse(readFileSync(join(FOLDER, `store-${version}.json`), 'utf8'));
  const thread = discord.addThread(main, 'bound', { id: written.thread });
  const lastRequest = () => JSON.stringify(scene.model.requests.at(-1)?.body);
  mkdirSync(stateDir);
  writeFileSync(join(stateDir, 'heddle.db'), gunzipSync(readFileSync(join(FOLDER, `store-${version}.db.gz`))));
  clock.advance(written.at + 60_000 - clock.now());
  await scene.start();
  const core = coreOf(scene);

  await Promise.all([scene.sees('the live result', main), scene.sees('undelivered', outage)]);
  discord.say(carol, thread, 'more in the thread');
  await scene.sees('more in the thread', thread);
  expect(lastRequest()).toContain('the thread task');
  await scene.command(carol, 'subagents send', { target: '#1', message: 'wake up' }, main);
  await scene.sees('wake up', main);
  expect(lastRequest()).toContain('the old task');
  await use(scene, carol, 'memory_read', {}, main);
  expect(scene.model.requests.at(-1)?.latest).toContain('a tortoise');
  const [ask] = await core.store.asks.of(`agent:main:discord:channel:${asking.id}`);
  await core.store.transaction('everything', (tx) =>
    core.asks.answer(tx, ask, { ...carol, name: 'carol', roles: [] }, 'yes'),
  );
  await scene.sees('Done that.', asking);
  expect(readdirSync(join(stateDir, 'workspaces', asking.id))).toEqual(['a.txt']);
  await scene.settled();
  expect(await checkStore(core, { fix: false })).toEqual([{ ok: true, text: 'The store is intact.' }]);
  clock.advance(DAY_MS);
  await scene.sees(/Child heard[^]*the daily task/, main);
  expect(scene.posts('undelivered', outage)).toHaveLength(1);
});
