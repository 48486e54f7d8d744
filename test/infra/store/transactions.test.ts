import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { Keyv } from 'keyv';
import { expect, onTestFinished, test } from 'vitest';
import { SqliteDriver } from '../../../src/infra/store/sqlite/driver.js';
import { Store } from '../../../src/infra/store/store.js';

async function openStore() {
  const folder = mkdtempSync(join(tmpdir(), 'heddle-'));
  const store = await Store.open(await SqliteDriver.open(join(folder, 'store.db')));
  onTestFinished(async () => {
    await store.close();
    rmSync(folder, { recursive: true });
  });
  return store;
}

test('of transactions that share a commit, each takes effect whole or not at all, and in order', async () => {
  const store = await openStore();
  const keyv = new Keyv({ store: await store.driver.keyv('bindings', store.query) });
  let round = 0;
  const property = fc.asyncProperty(
    fc.array(fc.boolean(), { minLength: 1, maxLength: 70, size: 'max' }),
    async (succeeds) => {
      const key = `round ${round++}`;
      const told: number[] = [];
      const outcomes = await Promise.allSettled(
        succeeds.map((goesWell, i) =>
          store.transaction(async () => {
            store.settings.put({ key, value: `${(await store.settings.get(key))?.value ?? ''}${i},` });
            await keyv.set(key, `${(await keyv.get(key)) ?? ''}${i},`);
            // A search writes the changed row early.
            await store.settings.all().next();
            store.afterCommit(() => told.push(i));
            if (!goesWell) throw new Error('undo');
          }),
        ),
      );
      const kept = succeeds.flatMap((goesWell, i) => (goesWell ? [i] : []));
      const expected = kept.map((i) => `${i},`).join('');
      expect(outcomes.map(({ status }) => status === 'fulfilled')).toEqual(succeeds);
      expect(told).toEqual(kept);
      expect((await store.settings.get(key))?.value ?? '').toBe(expected);
      expect((await keyv.get(key)) ?? '').toBe(expected);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 20 });
});

test('a record is one object within a transaction, so changes made through either reading are kept', async () => {
  const store = await openStore();
  await store.transaction(() => store.deadlines.set({ kind: 'wait', subject: 'a', dueAt: 1 }));

  await store.transaction(async () => {
    const byKey = (await store.deadlines.get('wait:a'))!;
    store.deadlines.put(Object.assign(byKey, { dueAt: 2 }));
    const [bySearch] = await store.deadlines.earliest(1);
    bySearch!.place = { id: '1', kind: 'channel' };
  });

  expect(await store.deadlines.earliest(5)).toEqual([
    { kind: 'wait', subject: 'a', dueAt: 2, place: { id: '1', kind: 'channel' } },
  ]);
});

test('a reader outside a transaction never sees what is then rolled back', async () => {
  const store = await openStore();
  let read: Promise<unknown> | undefined;
  const stop = store.listen(() => {
    read = store.settings.get('doomed');
  });

  const doomed = store.transaction(async () => {
    store.settings.put({ key: 'doomed', value: 'x' });
    await store.settings.all().next();
    store.signalNow({ kind: 'resync' });
    await store.settings.get('other');
    throw new Error('undo');
  });

  await expect(doomed).rejects.toThrow('undo');
  stop();
  await expect(read).resolves.toBeUndefined();
});
