// The last step of a person's request, whether it came as a message or as `/skill`.
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import type { InboxItem, Person, Place, Session } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import { rulesFor } from '../bindings/routing.js';
import type { Budgets } from '../policy/budgets.js';
import type { Admission } from '../sessions/admission.js';
import type { Inbox } from '../sessions/inbox.js';
import { withoutMarkers } from '../sessions/markers.js';
import type { Spawner } from '../subagents/spawner.js';
import { authorAndTime, withAuthorAndTime } from './compose.js';

interface Parts {
  inbox: Inbox;
  admission: Admission;
  budgets: Budgets;
  spawner: Spawner;
  config: Config;
}

interface Request extends Pick<InboxItem, 'text' | 'images' | 'attachmentFolders' | 'overheard' | 'person' | 'place'> {
  /** A message's, by which an edit or a deletion finds it. */
  key?: string;
  at: number;
  /** Follows the text, and is no part of what an edit replaces. */
  heard?: string;
  /** Names its thread, if it gets one. */
  label: string;
}

const LABEL_CHARS = 1000;

/** Refuses a request that can't be answered: the budget is used up, or too many wait. */
export async function requireCapacity(
  db: StoreReader,
  { admission, budgets }: Parts,
  session: Session | undefined,
  { person, place }: { person: Person; place: Place },
): Promise<void> {
  const spent = await budgets.dailyRefusal(db, person, place);
  if (spent) throw new Refusal(`I could not answer. ${spent}`);
  if (session) await admission.requireRoom(db, session, person, place);
}

/** Gives it to the session or, where each request gets a thread, to a new sub-agent. Returns whichever has it. */
export async function handOver(
  tx: Transaction,
  parts: Parts,
  session: Session,
  { at, label, heard = '', ...item }: Request,
): Promise<Session> {
  const { person, place, images } = item;
  await requireCapacity(tx, parts, session, item);
  const text = withAuthorAndTime(person, at, item.text);
  const message = { ...item, text: text + withoutMarkers(heard), written: { at, chars: text.length } };
  if (!rulesFor(parts.config, place).autoThread) {
    await parts.inbox.add(tx, session, { ...message, kind: 'message', wakes: true });
    return session;
  }
  const { session: child } = await parts.spawner.spawn(tx, {
    parent: session,
    person,
    place,
    task: item.text + heard,
    stamp: authorAndTime(person, at),
    label: label.slice(0, LABEL_CHARS) || undefined,
    images,
    thread: true,
    context: 'isolated',
    reportsFailure: true,
  });
  // It is held until its thread exists, so its task is still in its inbox.
  for (const task of await tx.inbox.of(child.key)) {
    if (item.key) tx.inbox.delete(task.key);
    tx.inbox.put({ ...task, ...message });
  }
  return child;
}
