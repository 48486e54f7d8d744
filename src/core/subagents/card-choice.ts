// Which card shows a new sub-agent.
import type { ToolCall } from '../../infra/models/types.js';
import type { CardOrder, Post } from '../../infra/store/posts.js';
import type { CallRef, Run, Session, SubAgentSession } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { cardKey, type Outbox } from '../delivery/outbox.js';
import { callsOf } from '../sessions/open-calls.js';
import { isForSameRequest } from '../sessions/open-requests.js';
import type { SpawnRequest } from './spawn-options.js';

const FEWEST_TO_SHARE = 3;
const MOST_TO_SHARE = 20;

const spawnsWithoutThread = ({ name, input }: ToolCall): boolean =>
  name === 'delegate_task' || (name === 'sessions_spawn' && !/"thread"\s*:\s*"?true/i.test(input));

const runsOn = ({ runId, others = [] }: CardOrder): string[] => [runId, ...others];

/** How many sub-agents without a thread this call and the rest of its step will start. */
async function spawnsFrom(tx: Transaction, parent: Session, first: CallRef): Promise<number> {
  const [step] = await tx.transcript.from(parent.id, Number.parseInt(first), 1);
  const calls = step?.type === 'assistant' ? callsOf(step) : [];
  const rest = calls.slice(calls.findIndex(({ callRef }) => callRef === first));
  return rest.filter(({ call }) => spawnsWithoutThread(call)).length;
}

/** The turn's shared card takes more while it has room, unless all on it ended before this step. */
function takesMore(card: Post | undefined, isSameStep: boolean, siblings: Run[]): card is Post & { body: CardOrder } {
  if (card?.body.kind !== 'card') return false;
  const shown = runsOn(card.body);
  return shown.length < MOST_TO_SHARE && (isSameStep || siblings.some(({ id }) => shown.includes(id)));
}

/** A nested sub-agent shows on its parent's card. Several that one turn has at work share a card, unless they have threads. */
export async function giveCard(
  tx: Transaction,
  outbox: Outbox,
  session: SubAgentSession,
  run: Run,
  { parent, callRef, thread }: SpawnRequest,
): Promise<void> {
  if (parent.child) {
    session.cardKey = parent.cardKey;
    return outbox.refreshCard(tx, session);
  }
  const key = cardKey(run.id);
  const { turn } = parent;
  if (turn && callRef && !thread) {
    const step = Number.parseInt(callRef);
    const live = await tx.runs.liveUnder(parent.key);
    const siblings = live.filter((other) => other.id !== run.id && !other.hasThread && isForSameRequest(other, run));
    const shared = turn.sharedCard && (await tx.outbox.get(turn.sharedCard.key));
    if (takesMore(shared, turn.sharedCard?.step === step, siblings)) {
      session.cardKey = shared.key;
      shared.body.others = [...(shared.body.others ?? []), run.id];
      shared.sessionKey = parent.key;
      return outbox.refreshCard(tx, session);
    }
    if (siblings.length + (await spawnsFrom(tx, parent, callRef)) >= FEWEST_TO_SHARE) turn.sharedCard = { step, key };
  }
  session.cardKey = key;
  const owners = { sessionKey: session.key, personId: run.requester.id };
  const body = { kind: 'card', runId: run.id } as const;
  return outbox.put(tx, { key, place: run.place, ...owners, provisional: !thread, kept: true, body });
}
