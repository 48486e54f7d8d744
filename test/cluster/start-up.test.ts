import { join } from 'node:path';
import pg from 'pg';
import { expect, test } from 'vitest';
import { Refusal } from '../../src/base/errors.js';
import { STORE_VERSION } from '../../src/infra/store/migrations.js';
import { LOCKS } from '../../src/infra/store/postgres/pool.js';
import { ask, freePort } from '../support/postgres.js';
import { Scene } from '../support/scene.js';
import { startPart, startWorker } from './support.js';

test('a database that cannot be used is refused with the cause, and without the password', async () => {
  const scene = await Scene.open({ start: false });
  const cases: [Partial<URL>, RegExp][] = [
    [{ hostname: '127.0.0.1', port: String(await freePort()) }, /ECONNREFUSED.*Postgres is running/],
    [{ username: 'no_such_user', password: 'wrong-secret' }, /Check the user name/],
    [{ pathname: 'no_such_database' }, /does not exist.*createdb/],
  ];
  for (const [change, expected] of cases) {
    const url = Object.assign(new URL(scene.database!), change);
    for (const role of ['gateway', 'worker'] as const) {
      const error = await startPart(scene, { roles: [role] }, { database: url.href }).catch((error) => error);
      expect(error).toBeInstanceOf(Refusal);
      expect(error.message).toMatch(expected);
      expect(error.message).not.toContain(url.password || 'wrong-secret');
    }
  }
});

test('processes that start together on an empty database all come up', async () => {
  const scene = await Scene.open({ start: false });
  await Promise.all([scene.start(), ...['one', 'two', 'three'].map((name) => startWorker(scene, name))]);

  await scene.command(scene.alice, 'subagents spawn', { task: 'work', thread: true });

  expect(await scene.sees('Hello.', await scene.thread())).toBeDefined();
});

test('a worker with a stateDir of its own is refused', async () => {
  const scene = await Scene.open();
  const stateDir = join(scene.folder, 'elsewhere');

  await expect(startPart(scene, { roles: ['worker'] }, { stateDir })).rejects.toThrow(/elsewhere is not the stateDir/);
});

test('a store from a newer version is refused, and so is running beside another version', async () => {
  const scene = await Scene.open();
  await scene.crash();
  const other = new pg.Client(scene.database);
  await other.connect();
  await other.query(`select pg_advisory_lock_shared(${LOCKS.format}, ${STORE_VERSION + 1})`);
  await expect(startWorker(scene, 'one')).rejects.toThrow(`A Heddle with store format ${STORE_VERSION + 1} is using`);
  await other.query('select pg_advisory_unlock_all()').finally(() => other.end());

  await ask(scene.database!, `update settings set data = '{"value":"99"}' where key = 'version'`);

  await expect(startWorker(scene, 'one')).rejects.toThrow('format 99, from a newer Heddle');
});

test('a gateway or a worker alone is refused on SQLite', async () => {
  const scene = await Scene.open({ start: false, sqlite: true });

  await expect(startWorker(scene, 'one')).rejects.toThrow('need Postgres');
});
