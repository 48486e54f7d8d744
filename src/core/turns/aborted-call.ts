import type { Usage } from '../../infra/models/types.js';
import type { Store } from '../../infra/store/store.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Budgets } from '../policy/budgets.js';
import type { Transcript } from '../sessions/transcript.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Claim } from './claim.js';

/**
 * Charges a model call whose reply is not used, and leaves its words in a child's log. This is all that a turn may
 * write after it has lost its claim: it changes no status, wakes nobody and posts nothing.
 */
export function recordAbortedCall(
  {
    store,
    transcript,
    files,
    budgets,
    outbox,
  }: { outbox: Outbox; store: Store; transcript: Transcript; files: TranscriptFiles; budgets: Budgets },
  claim: Claim,
  text: string,
  usage?: Usage,
): Promise<void> {
  return store.transaction({ tree: claim.session.treeId }, async (tx) => {
    if (usage) await budgets.charge(tx, claim.session, claim.turn, usage);
    const session = await tx.sessions.get(claim.session.key);
    if (session && usage) await outbox.refreshCard(tx, session);
    if (!text.trim() || !session?.child || session.id !== claim.session.id) return;
    transcript.append(tx, session, { type: 'cut', text }, claim.turn.requester.id);
    files.schedule(tx, session.id);
  });
}
