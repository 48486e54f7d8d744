import { Keyv } from 'keyv';
import pLimit from 'p-limit';
import type { Database } from './database.js';
import type { Query } from './driver.js';
import type { Binding, ConversationId } from './records.js';
import type { SqlRunner } from './sql.js';
import { freezeDeeply } from './table.js';
import type { BareTransaction } from './transaction.js';

export const BINDINGS_TABLE = 'bindings';

/** Thread bindings, one Keyv entry each. Unlike a record, a changed binding is saved only by `put`. */
export interface BindingTable {
  get(id: ConversationId): Promise<Binding | undefined>;
  put(binding: Binding): Promise<void>;
  delete(id: ConversationId): Promise<void>;
}

export interface BindingStore extends Pick<BindingTable, 'get'> {
  /** Every binding. For maintenance, never for serving people. */
  all(): AsyncGenerator<Binding>;
  within(tx: BareTransaction): BindingTable;
}

export async function openBindings(db: Database): Promise<BindingStore> {
  const open = async (query: Query): Promise<Keyv<Binding>> =>
    new Keyv<Binding>({ store: await db.driver.keyv(BINDINGS_TABLE, query), namespace: 'threads' });
  const committed = await open(db.query);

  // Keyv can't be told a transaction with each call, so transactions take turns at a second Keyv.
  let current: SqlRunner = db;
  const transactional = await open((sql, parameters) => current.query(sql, parameters));
  const inTurn = pLimit(1);
  const through = <T>(tx: BareTransaction, work: () => Promise<T>): Promise<T> =>
    inTurn(() => {
      tx.requireOpen();
      current = tx;
      return work();
    });

  return {
    get: async (id) => freezeDeeply(await committed.get(id)),
    async *all() {
      for await (const [, binding] of committed.iterator()) yield binding as Binding;
    },
    within: (tx) => ({
      get: (id) => through(tx, () => transactional.get(id)),
      async put(binding) {
        // Keyv's stores report a failed write only by this value.
        const isStored = await through(tx, () => transactional.set(binding.place.id, binding));
        if (!isStored) throw new Error('A binding could not be stored.');
      },
      async delete(id) {
        await through(tx, () => transactional.delete(id));
      },
    }),
  };
}
