import type { ConversationId } from './records.js';
import type { Transaction } from './store.js';

export const TRACE_PREFIX = 'trace:';

/**
 * Records that a conversation holds somebody's words where no transcript entry names them: a quote, guidance, or the
 * answer to a question. `heddle forget` finds them by this.
 */
export function noteTrace(tx: Transaction, tree: ConversationId, id: string): void {
  tx.settings.put({ key: `${TRACE_PREFIX}${tree}:${id}`, value: tree });
}
