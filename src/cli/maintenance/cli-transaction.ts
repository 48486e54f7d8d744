import type { Store, TransactionWork } from '../../infra/store/store.js';

/**
 * A transaction for a process other than the bot. On SQLite the bot hears none of its signals and only sees what is
 * stored, so each order to end a run's processes is stored too, as a deadline that is due.
 */
export async function cliTransaction<T>({ store }: { store: Store }, work: TransactionWork<T>): Promise<T> {
  const subjects: string[] = [];
  const stop = store.listen((signal) => {
    if (signal.kind === 'release') subjects.push(`${signal.sessionKey} ${signal.scope}`);
  });
  const result = await store.transaction('everything', work).finally(stop);
  if (subjects.length === 0 || store.driver.dialect !== 'sqlite') return result;
  await store.transaction('shared', (tx) => {
    for (const subject of subjects) tx.deadlines.set({ kind: 'release', subject, dueAt: 0 });
  });
  return result;
}
