import { Keyv } from 'keyv';

import type { Database } from './database.js';
import type { Query } from './driver.js';
import type { Binding, ConversationId } from './records.js';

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

  // Keyv can't be told a transaction with each call, so each call borrows a Keyv and points it at its own.
  const idle: { keyv: Keyv<Binding>; target: { query: Query } }[] = [];
  const another = async (query: Query): Promise<(typeof idle)[number]> => {
    const target = { query };
    return { target, keyv: await open((sql, parameters) => target.query(sql, parameters)) };
  };
  idle.push(await another(db.query));
  const through = async <T>(
    tx: BareTransaction,
    id: ConversationId,
    work: (keyv: Keyv<Binding>) => Promise<T>,
  ): Promise<T> => {
    tx.lock(`binding ${id}`);
    const borrowed = idle.pop() ?? (await another(tx.query));
    borrowed.target.query = tx.query;
    return work(borrowed.keyv).finally(() => idle.push(borrowed));
  };

  return {
    get: async (id) => db.readOnly(await committed.get(id)),
    async *all() {
      for await (const [, binding] of committed.iterator()) yield binding as Binding;
    },
    within: (tx) => ({
      get: (id) => through(tx, id, (keyv) => keyv.get(id)),
      async put(binding) {
        // Keyv's stores report a failed write only by this value.
        const isStored = await through(tx, binding.place.id, (keyv) => keyv.set(binding.place.id, binding));
        if (!isStored) throw new Error('A binding could not be stored.');
      },
      async delete(id) {
        await through(tx, id, (keyv) => keyv.delete(id));
      },
    }),
  };
}
