import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { redact } from '../../base/text/clean.js';
import type { Config } from '../../infra/config/config.js';
import type { CallRef, CallResult, Deadline, Session, SessionId, SessionKey } from '../../infra/store/records.js';
import type { Transaction, TransactionWork } from '../../infra/store/store.js';
import type { Workspaces, WorkspaceUser } from '../../infra/workspace/workspaces.js';
import { unpackFiles } from '../intake/compose.js';
import { noteMemberFiles } from '../policy/member-files.js';
import type { Images } from '../sessions/images.js';
import type { Inbox } from '../sessions/inbox.js';
import { turnParkedOn } from '../sessions/open-calls.js';
import type { Excerpt, Reading } from './reading.js';
import type { Readership, ReadRequest } from './source.js';
import { noteSourcesRead } from './sources-read.js';

interface Order {
  sessionKey: SessionKey;
  sessionId: SessionId;
  callRef: CallRef;
  request: ReadRequest;
  readership: Readership;
  user: WorkspaceUser;
}

interface Parts {
  reading: Reading;
  inbox: Inbox;
  workspaces: Workspaces;
  images: Images;
  secrets: readonly string[];
  config: Config;
  clock: Clock;
}

const UNHEARD = '[To have its voice note transcribed, somebody must reply to it with a mention.]';

/**
 * A worker has neither a gateway connection nor the bot's token. So a call that reads history parks, and leaves its
 * request in a deadline that is due at once. The gateway that serves its place reads, and answers the call.
 */
export class ParkedReads {
  constructor(private readonly parts: Parts) {}

  order(tx: Transaction, session: Session, callRef: CallRef, request: ReadRequest, readership: Readership): void {
    const user = { treeId: session.treeId, privateTo: session.privateTo };
    const deadline: Deadline & { order: Order } = {
      kind: 'read',
      // `heddle forget` finds a deadline by the ids in its subject.
      subject: `${readership.personId}:${session.id}:${callRef}`,
      place: readership.here,
      dueAt: this.parts.clock.now(),
      order: { sessionKey: session.key, sessionId: session.id, callRef, request, readership, user },
    };
    tx.deadlines.set(deadline);
  }

  async prepare(deadline: Deadline): Promise<TransactionWork<void>> {
    const { reading, inbox, secrets } = this.parts;
    const { order } = deadline as Deadline & { order: Order };
    const { sessionKey, sessionId, callRef, request, readership } = order;
    const outcome = await reading.read(request, readership).catch((error: unknown) => {
      if (error instanceof Refusal) return error;
      throw error;
    });
    const result =
      outcome instanceof Refusal ? { text: outcome.message, isError: true } : await this.resultOf(outcome, order);
    return async (tx) => {
      const session = await tx.sessions.get(sessionKey);
      if (session?.id !== sessionId || !turnParkedOn(session, callRef)) return;
      tx.include({ tree: session.treeId });
      if (!(outcome instanceof Refusal)) {
        noteSourcesRead(tx, session, outcome.sources);
        const savedFiles = request.messageId && outcome.attachments.length > 0;
        if (savedFiles && outcome.sources.hasMemberWords) await noteMemberFiles(tx, session.treeId);
      }
      await inbox.answer(tx, sessionKey, callRef, { ...result, text: redact(result.text, secrets) });
    };
  }

  /** A message that was asked for by its id comes with its files, as if they had been sent to the bot. */
  private async resultOf({ text, attachments }: Excerpt, { request, user }: Order): Promise<CallResult> {
    const { workspaces, images, config, clock } = this.parts;
    const page = `[overheard] ${text}`;
    if (!request.messageId) return { text: page, isError: false };
    const to = {
      user,
      workspace: await workspaces.managed(user),
      images,
      maxBytes: config.limits.attachmentBytes,
      clock,
    };
    const files = await unpackFiles({ id: request.messageId, attachments }, to);
    return {
      text: [page, ...files.map((file) => (file.recordings ? UNHEARD : file.text))].join('\n'),
      images: files.flatMap((file) => file.images ?? []),
      isError: false,
    };
  }
}
