import { tokensOf } from '../../core/delivery/markup.js';
import { asCandidate, candidatesIn, pick } from '../../core/subagents/targets.js';
import type { Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';

const MAX_LISTED = 100;

/** A session's descendants that are not archived, down to a depth. */
export async function descendantsOf(store: Store, { id }: Session, levels = Infinity): Promise<Session[]> {
  const found: Session[] = [];
  for (const child of (await store.sessions.childrenOf(id)).reverse()) {
    found.push(child);
    if (levels > 1 && found.length < MAX_LISTED) found.push(...(await descendantsOf(store, child, levels - 1)));
  }
  return found;
}

async function isBelow(store: Store, session: Session, ancestor: Session, levels: number): Promise<boolean> {
  const parentId = session.child?.parentId;
  if (!parentId || parentId === ancestor.id) return Boolean(parentId);
  const [parent] = levels > 1 ? await store.sessions.idsBetween(parentId, parentId) : [];
  return parent !== undefined && isBelow(store, parent, ancestor, levels - 1);
}

/** The descendant that a model means. It can name nothing outside its own tree. */
export async function ownTarget(store: Store, caller: Session, target: string, levels = Infinity): Promise<Session> {
  const listed = await descendantsOf(store, caller, levels);
  const candidates = listed.map(asCandidate);
  for (const candidate of await candidatesIn(store, caller.conversationId, target)) {
    if (await isBelow(store, candidate.session, caller, levels)) candidates.push(candidate);
  }
  return pick(candidates, target, listed);
}

/** What a model is told of a session. */
export async function factsOf(store: Store, session: Session): Promise<object> {
  const { key, agentId, child, lastRunId, thread } = session;
  const run = lastRunId ? await store.runs.get(lastRunId) : undefined;
  return {
    number: child?.number,
    label: child?.label,
    sessionKey: key,
    agentId,
    depth: child?.depth ?? 0,
    status: run?.status,
    tokens: run && tokensOf(run.treeUsage),
    thread: thread?.id,
  };
}
