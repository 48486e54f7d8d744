// Discord still has what `heddle forget` erases. This keeps the next mention from bringing it back unasked.
import { hash } from 'node:crypto';
import type { StoreReader, Transaction } from '../../infra/store/store.js';

/** The id itself must not stay in the store. */
const keyOf = (id: string): string => `forgotten:${hash('sha256', id, 'base64url')}`;

/** `ids` are those of people, conversations and servers. */
export function noteForgotten(tx: Transaction, ids: string[], at: number): void {
  for (const id of ids) tx.settings.put({ key: keyOf(id), value: String(at) });
}

/** When each of these was last forgotten, if it ever was. */
export async function forgottenAt(
  db: StoreReader,
  ids: (string | undefined)[],
): Promise<Map<string | undefined, number>> {
  const times = new Map<string | undefined, number>();
  for (const id of new Set(ids)) {
    const mark = id && (await db.settings.get(keyOf(id)));
    if (mark) times.set(id, Number(mark.value));
  }
  return times;
}
