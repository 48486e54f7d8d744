import { tokensOf } from '../../core/delivery/markup.js';
import { mayRead } from '../../core/policy/privacy.js';
import { ancestorsOf, descendantsOf } from '../../core/policy/relatives.js';
import { asCandidate, candidatesIn, pick } from '../../core/subagents/targets.js';
import type { Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';

/** Even the label of a sub-agent that was started in a private thread stays there. */
const isNameable = (caller: Session, session: Session): boolean => !session.origin.private || mayRead(caller, session);

/** The descendants that a model may know of. */
export async function listedBelow(db: StoreReader, caller: Session, levels = Infinity): Promise<Session[]> {
  return (await descendantsOf(db, caller, levels)).filter((session) => isNameable(caller, session));
}

/** The descendant that a model means. It can name nothing outside its own tree. */
export async function ownTarget(db: StoreReader, caller: Session, target: string, levels = Infinity): Promise<Session> {
  const listed = await listedBelow(db, caller, levels);
  const candidates = listed.map(asCandidate);
  for (const candidate of await candidatesIn(db, caller.treeId, target)) {
    const above = (await ancestorsOf(db, candidate.session)).slice(0, levels);
    if (above.some(({ id }) => id === caller.id) && isNameable(caller, candidate.session)) candidates.push(candidate);
  }
  return pick(candidates, target, listed);
}

/** What a model is told of a session. */
export async function factsOf(db: StoreReader, session: Session): Promise<object> {
  const { key, agentId, child, lastRunId, thread } = session;
  const run = lastRunId ? await db.runs.get(lastRunId) : undefined;
  return {
    number: child?.number,
    label: child?.label,
    sessionKey: key,
    agentId,
    depth: child?.depth ?? 0,
    status: run?.status,
    tokens: session.totals && tokensOf(session.totals.usage),
    thread: thread?.id,
  };
}
