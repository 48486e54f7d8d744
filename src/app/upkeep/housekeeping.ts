import type { Logger } from 'pino';
import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type { DeadlineHandler } from '../../infra/queue/reconciler.js';
import type { AccessRule } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { remove } from '../../infra/workspace/remove.js';
import type { EraseParts } from './erase.js';
import { orphanedCopies, orphanedFiles } from './files.js';
import { expire } from './retention.js';
import { dropRows, pagesOf } from './rows.js';

type Parts = EraseParts & { config: Config; clock: Clock; log: Logger };

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
/** Longer than history is ever read back. */
const RECEIPT_MS = 31 * DAY_MS;

/** Each is read again before it is deleted, since a moderator may have renewed it meanwhile. */
async function dropEndedRules({ store, clock }: Parts): Promise<void> {
  const hasEnded = (rule: AccessRule | undefined): boolean => (rule?.until ?? Infinity) <= clock.now();
  for await (const page of pagesOf(store, store.access)) {
    const ended = page.filter(({ row }) => hasEnded(row));
    if (ended.length === 0) continue;
    await store.transaction('shared', async (tx) => {
      for (const { key } of ended) if (hasEnded(await tx.access.get(key))) tx.access.delete(key);
    });
  }
}

async function tidy(parts: Parts): Promise<void> {
  const { store, config, clock } = parts;
  await dropRows(store, store.receipts, { isDoomed: ({ at }) => at < clock.now() - RECEIPT_MS });
  await dropEndedRules(parts);
  if (config.retentionDays) await expire(parts, clock.now() - config.retentionDays * DAY_MS);
  for (const path of await orphanedFiles(parts, Date.now() - HOUR_MS)) await remove(path);
  for (const path of await orphanedCopies(parts)) await remove(path);
}

/** Once a day, and at once when `retentionDays` has changed, drops what is no longer needed. */
export async function housekeeping(parts: Parts): Promise<DeadlineHandler> {
  const { store, config, clock, log } = parts;
  const next = (tx: Transaction, afterMs: number): void =>
    tx.deadlines.set({ kind: 'housekeeping', subject: '', dueAt: clock.now() + afterMs });
  await store.transaction('shared', async (tx) => {
    const setting = { key: 'retentionDays', value: String(config.retentionDays ?? '') };
    if (((await tx.settings.get(setting.key))?.value ?? '') !== setting.value) {
      tx.settings.put(setting);
      next(tx, 0);
    } else if (!(await tx.deadlines.get('housekeeping:'))) next(tx, DAY_MS);
  });
  return {
    async prepare() {
      try {
        await tidy(parts);
        return (tx) => next(tx, DAY_MS);
      } catch (error) {
        // It reads the whole store, which is too much to repeat every few seconds.
        log.error({ err: error }, 'housekeeping failed; trying again in an hour');
        return (tx) => next(tx, HOUR_MS);
      }
    },
  };
}
