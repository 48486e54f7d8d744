import { mkdirSync, promises, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { App } from '../../src/app/app.js';
import type { FaultOptions, LoggedRequest } from '../../src/stand-ins/discord/faults.js';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { HISTORY, hurry, MINUTE, requestsTo, SEND } from '../support/crash.js';
import { never, Scene } from '../support/scene.js';

const BYTES = 9_000_000;
const hasFile = ({ body }: LoggedRequest) => Boolean((body as { attachments?: unknown }).attachments);

/** Queues words with a large file, and more words after them, while uploads meet this fault. */
async function sending(options: FaultOptions) {
  const scene = await Scene.open();
  const { store, outbox } = (scene.app as App).core;
  const fault = scene.discord.inject(SEND, { when: hasFile, ...options });
  const file = { name: 'big.bin', path: join(scene.stateDir, 'outgoing', 'big'), bytes: BYTES };
  mkdirSync(join(file.path, '..'), { recursive: true });
  writeFileSync(file.path, Buffer.alloc(BYTES));
  const place = { id: scene.general.id, kind: 'channel', guildId: scene.guild.id } as const;
  await store.transaction('everything', (tx) => outbox.say(tx, place, { text: 'Here it is.', files: [file] }));
  await store.transaction('everything', (tx) => outbox.say(tx, place, { text: 'Later words.' }));
  await fault.reached();
  const sizes = () => scene.posts().flatMap(({ attachments }) => attachments.map(({ data }) => data.length));
  return { scene, store, outbox, place, fault, sizes };
}

test('9 MB have time to go at 1 Mbit/s, and no words wait for them', async () => {
  const { scene, fault, sizes } = await sending({ delayMs: 72_000 });
  await scene.sees('Later words.');
  expect(scene.posts().map(textOf)).toEqual(['Here it is.', 'Later words.']);
  scene.clock.advance(72_000);

  await expect.poll(sizes).toEqual([BYTES]);
  expect(fault.hits).toHaveLength(1);
});

test('words whose send was cut off are not mistaken for a file that arrived meanwhile', async () => {
  const { scene, store, outbox, place, fault, sizes } = await sending({ hold: true, afterApply: never });
  await scene.sees('Later words.');
  const cut = scene.discord.inject(SEND, { hold: true, cut: 'before', times: 1 });
  await store.transaction('everything', (tx) => outbox.say(tx, place, { text: 'Last words.' }));
  await cut.reached();
  fault.release();
  await expect.poll(sizes).toEqual([BYTES]);
  cut.release();

  await hurry(scene, 100, () => scene.posts('Last words.')[0]);
  await hurry(scene, MINUTE, () => requestsTo(scene, HISTORY).length === 2);
  await scene.settled();
  expect(scene.posts().map(textOf)).toEqual(['Here it is.', 'Later words.', '', 'Last words.']);
});

test.each<[string, FaultOptions]>([
  ['never ends', { hold: true, cut: 'before' }],
  ['is always cut off', { cut: 'before' }],
])('an upload that %s is given up, with a word, and an operator can send it again', async (_, options) => {
  const { scene, store, outbox, fault, sizes } = await sending(options);
  await hurry(scene, MINUTE, () => scene.posts(/big\.bin could not be uploaded in 2m[^]*heddle tasks retry/)[0]);
  expect(sizes()).toEqual([]);

  fault.clear();
  for (const post of await store.outbox.failed()) await store.transaction('everything', (tx) => outbox.retry(tx, post));
  await expect.poll(sizes).toEqual([BYTES]);
  expect(scene.posts('Here it is.')).toHaveLength(1);
});

test('an outage of all of Discord costs no file', async () => {
  const { scene, fault, sizes } = await sending({ hold: true, cut: 'before', times: 1 });
  const outage = scene.discord.inject(HISTORY, { status: 503 });
  fault.release();
  await hurry(scene, MINUTE, () => outage.hits.length > 5);
  outage.clear();

  await hurry(scene, 1000, () => sizes().length > 0);
  expect(sizes()).toEqual([BYTES]);
});

test('a file that can not be opened for lack of handles is sent later, and not given up', async () => {
  const scene = await Scene.open();
  const { store, outbox } = (scene.app as App).core;
  const file = { name: 'a.txt', path: join(scene.stateDir, 'a'), bytes: 1 };
  writeFileSync(file.path, 'a');
  const read = vi
    .spyOn(promises, 'readFile')
    .mockRejectedValueOnce(Object.assign(new Error('full'), { code: 'EMFILE' }));
  syncBuiltinESMExports();
  onTestFinished(() => {
    read.mockRestore();
    syncBuiltinESMExports();
  });

  const place = { id: scene.general.id, kind: 'channel', guildId: scene.guild.id } as const;
  await store.transaction('everything', (tx) => outbox.say(tx, place, { text: 'Here.', files: [file] }, { key: 'it' }));
  await expect.poll(async () => (await store.outbox.get('it'))?.failures).toBe(1);
  scene.clock.advance(MINUTE);

  expect((await scene.sees('Here.')).attachments).toHaveLength(1);
  expect(scene.posts()).toHaveLength(1);
});
