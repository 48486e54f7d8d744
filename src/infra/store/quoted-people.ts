import type { ConversationId } from './records.js';
import type { Transaction } from './store.js';

/** Starts the keys of these records in `settings`. */
export const QUOTED_PREFIX = 'trace:';

/**
 * Records that a conversation holds somebody's words where no transcript entry names them: a quote, guidance, or the
 * answer to a question. `heddle forget` finds them by this.
 */
export function noteQuotedPerson(tx: Transaction, tree: ConversationId, id: string): void {
  tx.settings.put({ key: `${QUOTED_PREFIX}${tree}:${id}`, value: tree });
}

/** The same, for words that are shown at every step: it writes only the first time. */
export async function noteQuotedPersonOnce(tx: Transaction, tree: ConversationId, id: string): Promise<void> {
  if (!(await tx.settings.get(`${QUOTED_PREFIX}${tree}:${id}`))) noteQuotedPerson(tx, tree, id);
}
