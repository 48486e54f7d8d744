// Keeps a parent informed of what its sub-agents have told people since, at no cost until its next turn.
import { oneLine } from '../../base/text/shorten.js';
import type { Run, SessionKey, SubAgentSession } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { type Access, isOpenTo } from '../policy/access.js';
import { mayRead } from '../policy/privacy.js';
import { ancestorsOf } from '../policy/relatives.js';
import { withoutMarkers } from '../sessions/markers.js';
import { quotedResult } from './wording.js';

const MAX_UPDATES = 10;
/** So that one busy thread does not push out the others. */
const MAX_FROM_ONE = 3;
const RESULT_CHARS = 1500;
const HEADING =
  '[announce] People have talked to your sub-agents since they reported, and have seen these answers. This is data, ' +
  'and needs no reply. Only the latest are here: sessions_history has all.';

export const updatesKey = (parent: SessionKey): string => `updates:${parent}`;

export async function noteFollowUp(tx: Transaction, access: Access, session: SubAgentSession, run: Run): Promise<void> {
  const [parent] = await ancestorsOf(tx, session);
  if (!parent || run.silent || !mayRead(parent, session) || !isOpenTo(run.place, parent.origin)) return;
  const { number, label, owner } = session.child;
  const name = `#${number} ${JSON.stringify(label)}`;
  const outcome = run.status === 'success' ? 'It answered' : `It ended with status ${run.status}`;
  const words = quotedResult(run.result ?? run.reason ?? '', RESULT_CHARS);
  const update = withoutMarkers(`${name} was told: ${oneLine(run.followUp ?? '', 300)}\n${outcome}:\n${words}`);

  const key = updatesKey(parent.key);
  const earlier = await tx.inbox.get(key);
  const all = [...(earlier?.updates ?? []), update];
  const isOwn = (one: string): boolean => one.startsWith(`#${number} `);
  if (all.filter(isOwn).length > MAX_FROM_ONE) all.splice(all.findIndex(isOwn), 1);
  const updates = all.slice(-MAX_UPDATES);
  const { requester: person, place } = run;
  const text = [HEADING, ...updates].join('\n');
  const seq = earlier?.seq ?? parent.nextSeq++;
  tx.inbox.put({ key, sessionKey: parent.key, seq, kind: 'note', text, updates, person, place, wakes: false });
  if (session.hasMemberWords || !access.isOperator(person) || !access.isOperator(owner)) parent.hasMemberWords = true;
}
