import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { redact } from '../../base/text/clean.js';
import type { CallRef, Deadline, Session, SessionId, SessionKey } from '../../infra/store/records.js';
import type { Transaction, TransactionWork } from '../../infra/store/store.js';
import type { Inbox } from '../sessions/inbox.js';
import { turnParkedOn } from '../sessions/open-calls.js';
import type { Reading } from './reading.js';
import type { Readership, ReadRequest } from './source.js';
import { noteSourcesRead } from './sources-read.js';

interface Order {
  sessionKey: SessionKey;
  sessionId: SessionId;
  callRef: CallRef;
  request: ReadRequest;
  readership: Readership;
}

/**
 * A worker has neither a gateway connection nor the bot's token. So a call that reads history parks, and leaves its
 * request in a deadline that is due at once. The gateway that serves its place reads, and answers the call.
 */
export class ParkedReads {
  constructor(private readonly parts: { reading: Reading; inbox: Inbox; secrets: readonly string[]; clock: Clock }) {}

  order(tx: Transaction, session: Session, callRef: CallRef, request: ReadRequest, readership: Readership): void {
    const deadline: Deadline & { order: Order } = {
      kind: 'read',
      // `heddle forget` finds a deadline by the ids in its subject.
      subject: `${readership.personId}:${session.id}:${callRef}`,
      place: readership.here,
      dueAt: this.parts.clock.now(),
      order: { sessionKey: session.key, sessionId: session.id, callRef, request, readership },
    };
    tx.deadlines.set(deadline);
  }

  async prepare(deadline: Deadline): Promise<TransactionWork<void>> {
    const { reading, inbox, secrets } = this.parts;
    const { sessionKey, sessionId, callRef, request, readership } = (deadline as Deadline & { order: Order }).order;
    const outcome = await reading.read(request, readership).catch((error: unknown) => {
      if (error instanceof Refusal) return error;
      throw error;
    });
    return async (tx) => {
      const session = await tx.sessions.get(sessionKey);
      if (session?.id !== sessionId || !turnParkedOn(session, callRef)) return;
      tx.include({ tree: session.treeId });
      const isError = outcome instanceof Refusal;
      if (!isError) noteSourcesRead(tx, session, outcome.sources);
      const text = redact(isError ? outcome.message : `[overheard] ${outcome.text}`, secrets);
      await inbox.answer(tx, sessionKey, callRef, { text, isError });
    };
  }
}
