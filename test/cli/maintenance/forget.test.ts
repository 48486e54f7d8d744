import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fieldIn, holds } from '../../../src/app/upkeep/conditions.js';
import { type ErasureSubject, erasureScopeOf } from '../../../src/app/upkeep/erasure-scope.js';
import { rowsOf } from '../../../src/app/upkeep/rows.js';
import { forget } from '../../../src/cli/forget.js';
import { checkStore } from '../../../src/cli/maintenance/check.js';
import { erase } from '../../../src/cli/maintenance/forget.js';
import type { ScriptedRequest } from '../../../src/stand-ins/model/server.js';
import { Scene } from '../../support/scene.js';
import { coreOf, DAY_MS, filesHolding, heddle, obedient, output, placesHolding, refusePost, use } from './support.js';

const SECRET = 'zebra-lantern';
const KEPT = 'walrus-teapot';
const config = { tools: { members: { alsoAllow: ['*'] } } };

async function forgetNow(scene: Scene, subject: ErasureSubject) {
  const core = coreOf(scene);
  await scene.settled();
  await erase(core, subject, await erasureScopeOf(core.store, subject), 0);
}

async function say(scene: Scene, ...[user, text, channel]: Parameters<Scene['mention']>) {
  scene.mention(user, text, channel);
  await scene.sees(text, channel);
}

test('forgetting a person beside the running bot leaves no byte of their words or id', async () => {
  const hung: ScriptedRequest[] = [];
  const scene = await Scene.open({ script: obedient(hung), config });
  const { discord, alice, bob, general, stateDir } = scene;
  const other = discord.addChannel(scene.guild, 'other');
  await say(scene, bob, KEPT, other);
  await say(scene, alice, SECRET, discord.dm(alice));
  const attachments = [{ name: `${SECRET}.txt`, data: SECRET }];
  discord.say(alice, general, `<@${discord.botId}> ${SECRET} ${'long '.repeat(300)}`, { attachments });
  await scene.sees('Bot heard');
  await scene.command(scene.owner, 'new');
  await use(scene, alice, 'write', { path: 'a.txt', content: SECRET });
  await use(scene, alice, 'memory_write', { name: 'n', text: SECRET });
  await use(scene, alice, 'todo_write', { items: [SECRET] });
  scene.mention(alice, `do cron {"action":"add","every":"2h","task":"${SECRET}"}`);
  discord.click(alice, await scene.sees('adds a schedule'), 'Allow');
  await scene.discord.waitFor(() => scene.posts('Done that.')[3]);
  discord.inject('POST /channels/:id/messages', { status: 403, code: 50013, times: 1, channel: general });
  await use(scene, alice, 'attach', { path: 'a.txt' });
  // Bob's child is a fork of the conversation, and he is waiting for an answer of his own.
  await scene.command(bob, 'subagents spawn', { task: 'hang', thread: true });
  scene.mention(bob, 'hang');
  await expect.poll(() => hung).toHaveLength(2);
  await expect
    .poll(() => filesHolding(stateDir, SECRET).map((file) => file.split('/')[0]))
    .toEqual(expect.arrayContaining(['outgoing', 'transcripts', 'workspaces']));

  const asked = await heddle(scene, ['forget', '--person', alice.id]);
  expect(asked).toMatchObject({ code: 1, err: 'Nothing was erased. Add --yes to go ahead.\n' });
  expect(asked.out).toMatch(/erases 2 conversations whole[^]*1 schedule[^]*stops 1 live run and unbinds 1 thread/);
  expect(hung.map(({ aborted }) => aborted)).toEqual([false, false]);
  await output(scene, 'forget', '--person', alice.id, '--yes');

  expect(hung.map(({ aborted }) => aborted)).toEqual([true, true]);
  expect(await placesHolding(scene, SECRET)).toEqual([]);
  expect(await placesHolding(scene, alice.id)).toEqual([]);
  expect(await checkStore(coreOf(scene), { fix: false })).toHaveLength(1);
  await say(scene, bob, 'afresh');
  expect(JSON.stringify(scene.model.requests.at(-1)?.body)).not.toContain(SECRET);
  await use(scene, bob, 'write', { path: 'b.txt', content: 'a new workspace' });
  expect(filesHolding(stateDir, 'b.txt')).toContain(`workspaces/${general.id}/b.txt`);
  await say(scene, bob, 'again', other);
  expect(JSON.stringify(scene.model.requests.at(-1)?.body)).toContain(KEPT);
});

test("words that entered under somebody else's name are found too", async () => {
  const hung: ScriptedRequest[] = [];
  const scene = await Scene.open({ script: obedient(hung) });
  const { discord, alice, owner, stranger, general } = scene;
  const replyTo = discord.say(stranger, general, SECRET);
  discord.say(alice, general, `<@${discord.botId}> is that so?`, { replyTo });
  await scene.sees(SECRET);
  const other = discord.addChannel(scene.guild, 'other');
  await scene.command(alice, 'subagents spawn', { task: 'hang' }, other);
  await expect.poll(() => hung).toHaveLength(1);
  await scene.command(owner, 'subagents steer', { target: '1', message: KEPT }, other);
  await scene.sees(KEPT, other);

  await forgetNow(scene, { kind: 'person', id: stranger.id });
  expect(await placesHolding(scene, SECRET)).toEqual([]);
  expect(await placesHolding(scene, KEPT)).not.toEqual([]);
  await forgetNow(scene, { kind: 'person', id: owner.id });
  expect(await placesHolding(scene, KEPT)).toEqual([]);
});

test('a thread takes the conversation that it came from with it, and a server all but its DMs', async () => {
  const scene = await Scene.open({ script: obedient() });
  const { discord, alice, guild } = scene;
  await say(scene, alice, KEPT, discord.dm(alice));
  await say(scene, alice, 'in-the-server', discord.addChannel(guild, 'other'));
  await scene.command(alice, 'subagents spawn', { task: 'work', thread: true });
  const thread = await scene.thread();
  await say(scene, alice, SECRET, thread);
  await scene.command(alice, 'unfocus', {}, thread);

  await forgetNow(scene, { kind: 'conversation', id: thread.id });
  expect(await placesHolding(scene, SECRET)).toEqual([]);
  expect(await placesHolding(scene, 'in-the-server')).not.toEqual([]);
  await forgetNow(scene, { kind: 'server', id: guild.id });
  expect([...(await placesHolding(scene, 'in-the-server')), ...(await placesHolding(scene, guild.id))]).toEqual([]);
  expect(await placesHolding(scene, KEPT)).not.toEqual([]);
});

test.for([{}, { person: '1'.repeat(18), server: '2'.repeat(18) }, { conversation: '../..' }, { person: '' }])(
  'forget refuses %j',
  (options) => expect(forget({} as never, { ...options, yes: true })).rejects.toThrow(/exactly one|not a Discord id/),
);

test('retentionDays erases what is idle as soon as it is set, and nothing live, bound or undelivered', async () => {
  const hung: ScriptedRequest[] = [];
  const scene = await Scene.open({ script: obedient(hung), config: { session: { threadBindings: { idleHours: 0 } } } });
  const { discord, alice, guild, stateDir } = scene;
  const [idle, failed, busy] = ['idle', 'failed', 'busy'].map((name) => discord.addChannel(guild, name));
  await use(scene, alice, 'write', { path: 'a.txt', content: SECRET }, idle);
  await use(scene, alice, 'memory_write', { name: 'n', text: SECRET }, idle);
  await scene.command(alice, 'subagents spawn', { task: 'kept-bound', thread: true });
  await scene.command(alice, 'subagents spawn', { task: `do todo_write {"items":["${SECRET}"]}`, label: 'old' });
  await scene.sees('Done that.');
  refusePost(scene, 'kept-undelivered');
  scene.mention(alice, 'kept-undelivered', failed);
  await scene.sees('I could not post', failed);
  await say(scene, alice, SECRET, busy);
  await scene.command(alice, 'new', {}, busy);
  await scene.settled();
  mkdirSync(join(stateDir, 'terminal/task'), { recursive: true });
  writeFileSync(join(stateDir, 'terminal/task/heddle.db'), SECRET);
  scene.clock.advance(5 * DAY_MS);
  await say(scene, alice, 'kept-recent', busy);
  await scene.command(alice, 'subagents spawn', { task: 'hang kept-live' }, busy);
  await expect.poll(() => hung).toHaveLength(1);
  expect(await placesHolding(scene, SECRET)).not.toEqual([]);

  await scene.restart(() => Object.assign(scene.options.config as object, { retentionDays: 3 }));

  const { store } = coreOf(scene);
  const nextRound = async () => ((await store.deadlines.get('housekeeping:'))?.dueAt ?? 0) - scene.clock.now();
  await expect.poll(nextRound).toBeGreaterThan(DAY_MS / 2);
  expect(await placesHolding(scene, SECRET)).toEqual([]);
  const entries = JSON.stringify(await store.query('select data from transcript', []));
  expect([...new Set(entries.match(/kept-\w+/g))].sort()).toEqual([
    'kept-bound',
    'kept-live',
    'kept-recent',
    'kept-undelivered',
  ]);
  expect(await store.runs.live()).toHaveLength(1);
  await say(scene, alice, 'back again', idle);
  expect(scene.model.requests.at(-1)?.messages).toHaveLength(1);
});

test('a walk finds its rows on every page, whatever their text holds', async () => {
  const { store } = coreOf(await Scene.open());
  const keys = Array.from({ length: 2500 }, (_, i) => `walked:${i}`);
  await store.transaction('shared', (tx) => {
    for (const key of keys) tx.settings.put({ key, value: '\0 \ud800 \\u0000 "key":"walked:1"' });
  });
  const found = async (selection: Parameters<typeof rowsOf>[2]) => {
    const all: string[] = [];
    for await (const { key } of rowsOf(store, store.settings, selection)) all.push(key);
    return all.sort();
  };
  const some = ['walked:0', 'walked:1500', 'walked:2499', 'walked:999'];
  expect(await found({ where: fieldIn(store, 'key', some) })).toEqual(some);
  expect(await found({ where: fieldIn(store, 'key', []) })).toEqual([]);
  expect(await found({ where: holds('"key":"walked:1"') })).toEqual(['walked:1']);
  expect(await found({ prefix: 'walked:' })).toEqual(keys.toSorted());
});
