import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { createSession } from '../../../src/core/sessions/create.js';
import { SqliteDriver } from '../../../src/infra/store/sqlite/driver.js';
import { openStore, type StoreOptions, type Transaction } from '../../../src/infra/store/store.js';

async function freshStore(options?: StoreOptions) {
  const folder = mkdtempSync(join(tmpdir(), 'heddle-'));
  const store = await openStore(await SqliteDriver.open(join(folder, 'store.db')), options);
  onTestFinished(async () => {
    await store.close();
    rmSync(folder, { recursive: true });
  });
  return store;
}

test('of transactions that share a commit, each takes effect whole or not at all, and in order', async () => {
  const store = await freshStore();
  let round = 0;
  const property = fc.asyncProperty(
    fc.array(fc.boolean(), { minLength: 1, maxLength: 70, size: 'max' }),
    async (succeeds) => {
      const key = `round ${round++}`;
      const told: number[] = [];
      const outcomes = await Promise.allSettled(
        succeeds.map((goesWell, i) =>
          store.transaction('everything', async (tx) => {
            tx.settings.put({ key, value: `${(await tx.settings.get(key))?.value ?? ''}${i},` });
            await tx.bindings.put({
              place: { id: key },
              sessionKey: `${(await tx.bindings.get(key))?.sessionKey ?? ''}${i},`,
            });
            // A search writes the changed row early.
            await tx.settings.all().next();
            tx.afterCommit(() => told.push(i));
            if (!goesWell) throw new Error('undo');
          }),
        ),
      );
      const kept = succeeds.flatMap((goesWell, i) => (goesWell ? [i] : []));
      const expected = kept.map((i) => `${i},`).join('');
      expect(outcomes.map(({ status }) => status === 'fulfilled')).toEqual(succeeds);
      expect(told).toEqual(kept);
      expect((await store.settings.get(key))?.value ?? '').toBe(expected);
      expect((await store.bindings.get(key))?.sessionKey ?? '').toBe(expected);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 20 });
});

test('a record is one object within a transaction, so changes made through either reading are kept', async () => {
  const store = await freshStore();
  await store.transaction('everything', (tx) => tx.deadlines.set({ kind: 'wait', subject: 'a', dueAt: 1 }));

  await store.transaction('everything', async (tx) => {
    const byKey = (await tx.deadlines.get('wait:a'))!;
    byKey.dueAt = 2;
    const [bySearch] = await tx.deadlines.earliest(1);
    bySearch!.place = { id: '1', kind: 'channel' };
  });

  expect(await store.deadlines.earliest(5)).toEqual([
    { kind: 'wait', subject: 'a', dueAt: 2, place: { id: '1', kind: 'channel' } },
  ]);
});

test('a reader outside a transaction never sees what is then rolled back', async () => {
  const store = await freshStore();
  let read: Promise<unknown> | undefined;
  const stop = store.listen(() => {
    read = store.settings.get('doomed');
  });

  const doomed = store.transaction('everything', async (tx) => {
    tx.settings.put({ key: 'doomed', value: 'x' });
    await tx.settings.all().next();
    tx.signalNow({ kind: 'resync' });
    await tx.settings.get('other');
    throw new Error('undo');
  });

  await expect(doomed).rejects.toThrow('undo');
  stop();
  await expect(read).resolves.toBeUndefined();
});

const addSession = (tx: Transaction, tree: string) =>
  createSession(tx, 0, { key: tree, agentId: 'main', treeId: tree, origin: { id: tree, kind: 'channel' } });

test('an edit needs no put, and a search in the same transaction sees it', async () => {
  const store = await freshStore();
  await store.transaction('everything', (tx) => ['a', 'b'].map((tree) => addSession(tx, tree)));
  const thread = { id: 't', kind: 'thread', parentId: 'a' } as const;

  await store.transaction({ tree: 'a' }, async (tx) => {
    const session = (await tx.sessions.get('a'))!;
    session.thread = { ...thread };
    expect(await tx.sessions.boundUnder('a')).toEqual([session]);
    session.thread.parentId = 'c';
    expect(await tx.sessions.boundUnder('a')).toEqual([]);
    session.origin.private = true;
  });

  expect(await store.sessions.boundUnder('c')).toMatchObject([{ key: 'a', origin: { private: true } }]);
});

test('what could not be saved is refused: an edit outside a transaction, or after it has ended', async () => {
  const store = await freshStore({ strictTransactions: true });
  const { tx, session } = await store.transaction({ tree: 'a' }, (tx) => ({ tx, session: addSession(tx, 'a') }));
  const read = (await store.sessions.get('a'))!;

  expect(() => (read.origin.id = 'b')).toThrow('read only');
  expect(() => (session.epoch = 1)).toThrow('read only');
  expect(() => tx.settings.put({ key: 'late', value: '' })).toThrow('after it had ended');
  await expect(tx.settings.get('late')).rejects.toThrow('after it had ended');
  expect(() => (store as any).settings.put({ key: 'bare', value: '' })).toThrow('only through a transaction');
});

const post = (tx: Transaction, id: string) =>
  tx.outbox.put({ key: id, place: { id }, seq: 0, notBefore: 0, body: { kind: 'card' } } as any);
const ask = (tx: Transaction, sessionKey: string) => tx.asks.put({ id: 'ask', sessionKey } as any);
const touch = async (tx: Transaction, key: string) => void ((await tx.sessions.get(key))!.activeAt += 1);

test.for<[string, boolean, any, (tx: Transaction) => unknown]>([
  ['its own tree', true, { tree: 'a' }, (tx) => touch(tx, 'a')],
  ['another tree', false, { tree: 'a' }, (tx) => touch(tx, 'b')],
  ['a tree that it includes', true, 'shared', (tx) => (tx.include({ tree: 'b' }), touch(tx, 'b'))],
  ["another tree's session, by deleting it", false, { tree: 'a' }, (tx) => tx.sessions.delete('b')],
  ["a row of another tree's session", false, { tree: 'a' }, (tx) => ask(tx, 'b')],
  ["any conversation's posts, from a tree", true, { tree: 'a' }, (tx) => post(tx, 'b')],
  ['its own outbox', true, { outbox: 'a' }, (tx) => post(tx, 'a')],
  ['another outbox', false, { outbox: 'a' }, (tx) => post(tx, 'b')],
  ['a tree, from an outbox', false, { outbox: 'a' }, (tx) => touch(tx, 'a')],
  ['nothing, having read another tree', true, 'shared', (tx) => tx.sessions.get('b')],
])('a transaction that writes %s is in scope: %s; and takes effect once either way', async ([, fits, scope, write]) => {
  const errors: string[] = [];
  const store = await freshStore({ log: pino({}, { write: (line) => errors.push(JSON.parse(line).err.type) }) });
  await store.transaction('everything', (tx) => ['a', 'b'].map((tree) => addSession(tx, tree)));
  let [runs, commits] = [0, 0];

  await store.transaction(scope, async (tx) => {
    runs++;
    tx.settings.put({ key: 'marks', value: `${(await tx.settings.get('marks'))?.value ?? ''}x` });
    tx.afterCommit(() => commits++);
    await write(tx);
  });

  expect({ runs, errors }).toEqual(fits ? { runs: 1, errors: [] } : { runs: 2, errors: ['OutOfScope'] });
  expect([commits, (await store.settings.get('marks'))?.value]).toEqual([1, 'x']);
});

test('in strict mode a transaction runs twice and commits once, and may not use the store', async () => {
  const store = await freshStore({ strictTransactions: true });
  let [runs, commits] = [0, 0];

  await store.transaction('shared', async (tx) => {
    tx.settings.put({ key: `run ${++runs}`, value: '' });
    tx.afterCommit(() => commits++);
  });

  expect([await store.settings.get('run 1'), await store.settings.get('run 2')].map(Boolean)).toEqual([false, true]);
  expect(commits).toBe(1);
  await expect(store.transaction('shared', () => store.settings.get('run 2'))).rejects.toThrow('inside a transaction');
  const nested = store.transaction('shared', () => store.transaction('shared', () => {}));
  await expect(nested).rejects.toThrow('inside a transaction');
});
