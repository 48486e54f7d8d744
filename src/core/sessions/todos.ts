import type { Session } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';

const todoKey = ({ treeId, key }: Session): string => `${treeId}:todo:${key}`;

export async function todosOf(db: StoreReader, session: Session): Promise<string[]> {
  const note = await db.notes.get(todoKey(session));
  // `/new` gives the session another id.
  return note && 'items' in note && note.sessionId === session.id ? note.items : [];
}

export function setTodos(tx: Transaction, session: Session, items: string[]): void {
  tx.notes.put({ key: todoKey(session), sessionId: session.id, items });
}
