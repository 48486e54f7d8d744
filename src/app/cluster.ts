import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type pg from 'pg';
import type { Logger } from 'pino';
import { messageOf, Refusal } from '../base/errors.js';
import type { Shards } from '../channels/discord/shards.js';
import type { Config } from '../infra/config/config.js';
import { BossScheduler } from '../infra/queue/pg-boss.js';
import type { Scheduler } from '../infra/queue/scheduler.js';
import { DedicatedConnection, findConflictingPeer } from '../infra/store/postgres/dedicated-connection.js';
import { PostgresDriver, refusalOf } from '../infra/store/postgres/driver.js';
import { LOCKS } from '../infra/store/postgres/pool.js';
import { storeFile } from '../infra/store/sqlite/driver.js';
import type { StoreOptions, Transaction } from '../infra/store/store.js';
import { openStore, type Store } from '../infra/store/store.js';

/** A gateway that has just died may hold its shards for a moment longer. */
const LOCK_TRIES = 10;
const LOCK_RETRY_MS = 200;
export const MARKER_SETTING = 'stateDir';

interface Options extends StoreOptions {
  config: Config;
  log: Logger;
  slots?: number;
  fail(reason: Refusal): void;
}

/** The store and the scheduler on Postgres. Closing the store closes both. */
export async function openCluster(url: string, options: Options): Promise<{ store: Store; scheduler: Scheduler }> {
  const driver = await PostgresDriver.open(url, options.log, (reason) => options.fail(reason));
  const store = await openStore(driver, options).catch((error: unknown) => Promise.reject(refusalOf(url, error)));
  try {
    const { stateDir } = options.config;
    if (existsSync(storeFile(stateDir)) && !(await store.settings.get(MARKER_SETTING))) {
      throw new Refusal(
        `The database is new, and ${storeFile(stateDir)} has not been moved to it. ` +
          'Run `heddle migrate --to` with its address, or move that file aside to start afresh.',
      );
    }
    await store.transaction('shared', (tx) => requireSharedFolder(tx, stateDir));
    return {
      store,
      scheduler: await BossScheduler.open({ ...options, store, pool: driver.pool, processId: driver.processId }),
    };
  } catch (error) {
    await store.close();
    throw refusalOf(url, error);
  }
}

/** The first process leaves a file in `stateDir` and its name in the store. Every later one must find that file. */
export async function requireSharedFolder(tx: Transaction, stateDir: string): Promise<void> {
  const known = await tx.settings.get(MARKER_SETTING);
  const name = known?.value ?? `cluster-${randomUUID()}`;
  const file = join(stateDir, name);
  if (known && !existsSync(file)) {
    throw new Refusal(
      `${stateDir} is not the stateDir of the other processes on this database: it has no file ${name}. ` +
        'Mount the same folder everywhere, and set stateDir to it. If that folder is lost for good, create the file.',
    );
  }
  if (known) return;
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    writeFileSync(file, 'Every gateway and worker of this cluster must see this file.\n');
  } catch (error) {
    throw new Refusal(
      `Could not write ${file}: ${messageOf(error)}. Set stateDir to a folder that this user can write.`,
    );
  }
  tx.settings.put({ key: MARKER_SETTING, value: name });
}

/** Keeps other gateways off these shards, or off all. Postgres lets go when the process dies. */
export async function holdShards(
  url: string,
  { ids, count }: Shards = { ids: [0], count: 1 },
  onRefused: (reason: Refusal) => void,
): Promise<() => Promise<void>> {
  const objection = async (client: pg.Client): Promise<string | undefined> => {
    const other = await findConflictingPeer(client, LOCKS.shardCount, count);
    if (other !== undefined) return `splits the servers into ${other} shards, and this one into ${count}`;
    const taken = 'select id from unnest($2::int[]) id where not pg_try_advisory_lock($1, id)';
    const { rows } = await client.query<{ id: number }>(taken, [LOCKS.shard, ids]);
    if (rows.length === 0) return undefined;
    return count === 1 ? 'serves every server' : `has shard ${rows.map(({ id }) => id).join(', ')}`;
  };
  const prepare = async (client: pg.Client): Promise<void> => {
    for (let tries = 1, reason; (reason = await objection(client)); tries++) {
      await client.query('select pg_advisory_unlock_all()');
      if (tries >= LOCK_TRIES) {
        throw new Refusal(
          `Another gateway on this database ${reason}. Stop it first, or give each gateway its own --shards ` +
            'out of the same total, such as 0/2 and 1/2.',
        );
      }
      await delay(LOCK_RETRY_MS);
    }
  };
  const connection = await DedicatedConnection.open(url, { prepare, onRefused }).catch((error: unknown) =>
    Promise.reject(refusalOf(url, error)),
  );
  return () => connection.close();
}
