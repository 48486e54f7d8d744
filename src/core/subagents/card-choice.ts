// Which card shows a new sub-agent.
import type { ToolCall } from '../../infra/models/types.js';
import type { Run, Session, SubAgentSession } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { cardKey, type Outbox } from '../delivery/outbox.js';
import { callsOf } from '../sessions/open-calls.js';
import type { SpawnRequest } from './spawn-options.js';

const FEWEST_TO_SHARE = 3;

const spawnsWithoutThread = ({ name, input }: ToolCall): boolean =>
  name === 'delegate_task' || (name === 'sessions_spawn' && !/"thread"\s*:\s*"?true/i.test(input));

async function spawnsTogether(tx: Transaction, parent: Session, seq: number): Promise<boolean> {
  const [step] = await tx.transcript.from(parent.id, seq, 1);
  if (step?.type !== 'assistant') return false;
  return callsOf(step).filter(({ call }) => spawnsWithoutThread(call)).length >= FEWEST_TO_SHARE;
}

/** A nested sub-agent shows on its parent's card, and those of one step share a card. Any other gets its own. */
export async function giveCard(
  tx: Transaction,
  outbox: Outbox,
  session: SubAgentSession,
  run: Run,
  { parent, callRef, thread }: SpawnRequest,
): Promise<void> {
  const { turn } = parent;
  const step = callRef && !thread ? Number.parseInt(callRef) : undefined;
  const shared = step !== undefined && turn?.sharedCard?.step === step && (await tx.outbox.get(turn.sharedCard.key));
  if (parent.child) session.cardKey = parent.cardKey;
  else if (shared && shared.body.kind === 'card') {
    session.cardKey = shared.key;
    shared.body.others = [...(shared.body.others ?? []), run.id];
    shared.sessionKey = parent.key;
  } else {
    const key = cardKey(run.id);
    session.cardKey = key;
    if (turn && step !== undefined && (await spawnsTogether(tx, parent, step))) turn.sharedCard = { step, key };
    const owners = { sessionKey: session.key, personId: run.requester.id };
    const body = { kind: 'card', runId: run.id } as const;
    return outbox.put(tx, { key, place: run.place, ...owners, provisional: !thread, kept: true, body });
  }
  await outbox.refreshCard(tx, session);
}
