import type { Usage } from '../../infra/models/types.js';
import type { Store } from '../../infra/store/store.js';

import type { Budgets } from '../policy/budgets.js';
import type { Transcript } from '../sessions/transcript.js';
import type { TranscriptFiles } from '../sessions/transcript-files.js';
import type { Claim } from './claim.js';
import type { Lifecycle } from './lifecycle.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  files: TranscriptFiles;
  budgets: Budgets;
  lifecycle: Lifecycle;
}

/**
 * Charges a model call whose reply is not used, and leaves its words in a child's log. This is all that a turn may
 * write after it has lost its claim: it changes no status, wakes nobody and posts nothing new.
 */
export function recordAbortedCall(
  { store, transcript, files, budgets, lifecycle }: Parts,
  claim: Claim,
  text: string,
  usage?: Usage,
): Promise<void> {
  return store.transaction({ tree: claim.session.treeId }, async (tx) => {
    if (usage) await budgets.charge(tx, claim.session, claim.turn, usage);
    const session = await tx.sessions.get(claim.session.key);
    if (session && usage) await lifecycle.chargedLate(tx, session);
    if (!text.trim() || !session?.child || session.id !== claim.session.id) return;
    transcript.append(tx, session, { type: 'cut', text }, claim.turn.requester.id);
    files.schedule(tx, session.id);
  });
}
