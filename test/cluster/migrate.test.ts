import { existsSync } from 'node:fs';
import { pino } from 'pino';
import { expect, inject, onTestFinished, test } from 'vitest';
import { migrate } from '../../src/cli/migrate.js';
import { PostgresDriver } from '../../src/infra/store/postgres/driver.js';
import { storeFile } from '../../src/infra/store/sqlite/driver.js';
import { openStore } from '../../src/infra/store/store.js';
import { ask, freshDatabase } from '../support/postgres.js';
import { call, hasResults, isChild, never, Scene } from '../support/scene.js';
import { configOf, startPart } from './support.js';

test('a store moves whole, and the bot goes on with its bindings, notes and live runs', async () => {
  const url = await freshDatabase(inject('postgres')!);
  let moved = false;
  const scene = await Scene.open({
    sqlite: true,
    script(request) {
      const { latest, messages } = request;
      if (isChild(request) && latest.includes('slow work')) return moved ? 'slow result' : never();
      if (hasResults(request)) return `tool said: ${latest}`;
      if (latest.includes('remember')) return call('memory_write', { name: 'colour', text: 'teal 🧵' });
      if (latest.includes('recall')) return call('memory_read');
      return `answer ${messages.filter(({ role }) => role === 'assistant').length + 1}`;
    },
  });
  await scene.command(scene.alice, 'subagents spawn', { task: 'chat', thread: true });
  const thread = await scene.thread();
  await scene.sees('answer 1', thread);
  scene.mention(scene.alice, 'remember my colour');
  await scene.sees('tool said');
  await scene.command(scene.alice, 'subagents spawn', { task: 'slow work' });
  await scene.model.waitFor(({ latest }) => latest.includes('slow work'));
  const { store } = scene.app!.core;
  await store.transaction('everything', (tx) => {
    for (let i = 0; i < 250; i++) tx.receipts.put({ key: `é\u{1F9F5}${i}`, at: scene.clock.now() });
  });
  await expect(migrate(configOf(scene), url)).rejects.toThrow('Another Heddle is running');

  await scene.restart(async () => {
    await expect(startPart(scene, {}, { database: url })).rejects.toThrow('has not been moved');
    expect(await migrate(configOf(scene), url)).toMatch(/notes: 1[^]*receipts: 25\d[^]*schedules: 0[^]*bindings: 1/);
    [scene.database, moved] = [url, true];
  });

  expect(existsSync(storeFile(scene.stateDir))).toBe(false);
  await scene.sees('slow result');
  scene.discord.say(scene.alice, thread, 'go on');
  await scene.sees('answer 2', thread);
  scene.mention(scene.alice, 'recall it');
  await scene.sees('teal 🧵');
});

test('a target that has data is refused, and neither side changes', async () => {
  const [used, scene] = [await Scene.open(), await Scene.open({ sqlite: true })];
  used.mention(used.alice, 'hello');
  scene.mention(scene.alice, 'hello');
  await Promise.all([used.sees('Hello.'), scene.sees('Hello.')]);
  await scene.crash();

  await expect(migrate(configOf(scene), used.database!)).rejects.toThrow('has data already');
  await expect(migrate(configOf(scene), 'mysql://host/x')).rejects.toThrow('--to takes an address');
  await expect(migrate(configOf(used), used.database!)).rejects.toThrow('There is no store');

  expect(await ask(used.database!, 'select key from sessions')).toHaveLength(1);
  expect(existsSync(storeFile(scene.stateDir))).toBe(true);
});

test('the transaction of a move may ask for a lock for each of very many bindings', async () => {
  const url = await freshDatabase(inject('postgres')!);
  const store = await openStore(await PostgresDriver.open(url, pino({ level: 'silent' }), () => {}));
  onTestFinished(() => store.close());
  const moving = store.transaction('everything', (tx) => {
    for (let i = 0; i < 30_000; i++) tx.lock(`binding ${i}`);
    return 'moved';
  });
  expect(await moving).toBe('moved');
});
