import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import type { InboxItem, Person, Place, Session } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import { remove } from '../../infra/workspace/remove.js';
import type { Access } from '../policy/access.js';
import type { Budgets } from '../policy/budgets.js';
import { requireRoomForRun } from './runs.js';

/** Whether an item is a person's own words, and not something that a model or Heddle wrote. */
export const isFromPerson = ({ kind, caller }: InboxItem): boolean =>
  kind === 'message' || (kind === 'send' && !caller);

/** Removes what was saved for a message that has been refused. */
export async function discardAttachments(folders: string[] = []): Promise<void> {
  await Promise.allSettled(folders.map((folder) => remove(folder)));
}

/** Decides whether a person's message may enter a session: when it arrives, and again when its turn comes. */
export class Admission {
  constructor(private readonly parts: { access: Access; budgets: Budgets; config: Config }) {}

  /** Refuses when too many messages wait already, or when this one would start a run too many. */
  async requireRoom(db: StoreReader, session: Session, person: Person, place: Place): Promise<void> {
    const { config } = this.parts;
    if (session.child && !session.runId) await requireRoomForRun(db, this.parts, person, place);
    if (session.state === 'idle') return;
    const waiting = (await db.inbox.of(session.key)).filter(({ key }) => key !== session.turn?.opener);
    if (waiting.length < config.limits.inboxDepth) return;
    throw new Refusal(
      `${config.limits.inboxDepth} messages are waiting here already (limits.inboxDepth). Send it again later, or use /stop.`,
    );
  }

  /** Why a message that has waited may not be read after all, if it may not. */
  async refusal(tx: Transaction, { agentId }: Session, { person, place }: InboxItem): Promise<string | undefined> {
    const { access, budgets, config } = this.parts;
    const barred = await access.refusal(tx, person, place, config.agentsById.get(agentId));
    return barred ?? budgets.dailyRefusal(tx, person, place);
  }
}
