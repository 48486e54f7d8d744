import { randomUUID } from 'node:crypto';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { noUsage } from '../../infra/models/usage.js';
import type { Person, Place, Run, Session, SubAgentSession } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from '../policy/access.js';
import { isBarred } from '../policy/barred.js';

interface Parts {
  access: Access;
  outbox: Outbox;
  config: Config;
  clock: Clock;
}

export const WHEN_CAPPED = 'Wait for one to end, or stop one.';

export const onlyModeratorsRestart = ({ child }: Session): string =>
  `A moderator stopped ${titleOf(child)}, so only a moderator or an operator can start it again.`;

export async function requireRoomForRun(
  db: StoreReader,
  { access, config }: Pick<Parts, 'access' | 'config'>,
  person: Person,
  { guildId = '' }: Place,
): Promise<void> {
  if (access.isOperator(person)) return;
  const count = await db.runs.countLiveOf(guildId, person.id);
  if (count < config.agents.defaults.subagents.maxRunsPerUser) return;
  throw new Refusal(`${count} runs are at work for this person, which is the limit (maxRunsPerUser). ${WHEN_CAPPED}`);
}

/** Every run starts here, in the transaction that checks its requester's cap. Delegations have a cap of their own. */
export async function startRun(
  tx: Transaction,
  parts: Parts,
  session: SubAgentSession,
  fields: Pick<Run, 'requester' | 'place' | 'deliver'> & Partial<Run>,
): Promise<Run> {
  const { outbox, clock } = parts;
  if (!fields.delegated) await requireRoomForRun(tx, parts, fields.requester, fields.place);
  // A model can answer questions without its tools, but a harness can't be kept from its own.
  if (isBarred(parts.access, session, fields.requester) && parts.config.agentsById.get(session.agentId)?.runtime) {
    throw new Refusal(onlyModeratorsRestart(session));
  }
  const run: Run = {
    id: randomUUID(),
    sessionKey: session.key,
    treeId: session.treeId,
    lineage: [],
    source: 'subagent',

    status: 'queued',
    live: true,
    createdAt: clock.now(),
    usage: noUsage(),
    treeUsage: noUsage(),
    maxTokens: session.child.maxTokens,
    toolCalls: 0,
    recent: [],
    ...fields,
  };
  session.runId = run.id;
  session.lastRunId = run.id;
  if (session.copy) session.copy.runSeq = session.nextSeq;
  session.sealed = undefined;
  tx.runs.put(run);
  if (run.isQuick) return run;
  await outbox.refreshCard(tx, session, { urgent: true });
  await outbox.showStatus(tx, session, run);
  return run;
}
