import { randomUUID } from 'node:crypto';
import { noUsage } from '../../infra/models/usage.js';
import type {
  Child,
  Place,
  Run,
  RunId,
  Session,
  SessionKey,
  SubAgentSession,
  TopLevelSession,
} from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import { OWN_FOLDER } from '../../infra/workspace/workspaces.js';

export function topLevelKey(agentId: string, place: Place): SessionKey {
  if (place.kind === 'terminal') return `agent:${agentId}:main`;
  if (place.kind === 'direct') return `agent:${agentId}:discord:direct:${place.personId}`;
  return `agent:${agentId}:discord:channel:${place.id}`;
}

/** Gives a session an empty transcript. */
export function startTranscript(tx: Transaction, session: Session): void {
  session.id = randomUUID();
  session.firstSeq = session.nextSeq;
  session.told = undefined;
  tx.sessions.put(session);
  tx.transcriptFiles.put({ sessionId: session.id, treeId: session.treeId, nextSeq: 0, bytes: 0 });
}

type Identity = Pick<Session, 'key' | 'agentId' | 'treeId' | 'origin'>;

export function createSession(tx: Transaction, now: number, identity: Identity): TopLevelSession {
  const counters = { epoch: 0, firstSeq: 0, nextSeq: 0, createdAt: now, activeAt: now };
  const session: Session = { ...identity, ...counters, id: '', state: 'idle', unrelayed: [] };
  startTranscript(tx, session);
  return session;
}

export function createSubAgent(tx: Transaction, now: number, identity: Identity, child: Child): SubAgentSession {
  const session = { ...createSession(tx, now, identity), child, totals: { usage: noUsage(), workedMs: 0 } };
  tx.sessions.put(session);
  return session;
}

/** The session of a conversation that is not bound, made on first use. */
export async function topLevelSession(tx: Transaction, now: number, agentId: string, place: Place): Promise<Session> {
  const key = topLevelKey(agentId, place);
  const known = await tx.sessions.get(key);
  if (known) return known;
  await tx.conversations.ensure(place, now);
  return createSession(tx, now, { key, agentId, treeId: place.id, origin: place });
}

export async function runOf(db: StoreReader, session: Session): Promise<Run | undefined> {
  return session.runId ? db.runs.get(session.runId) : undefined;
}

/** The `lineage` of a run that this session starts now. */
export async function lineageBelow(db: StoreReader, session: Session): Promise<RunId[]> {
  const run = await runOf(db, session);
  return run ? [run.id, ...run.lineage] : [];
}

/** Whether `delegate_task` started it. */
export const isDelegate = ({ child }: Session): boolean => child?.role === 'explore' || child?.role === 'plan';

/** Owns whatever a session's calls leave running. */
export const scopeOf = ({ workbench, runId, id }: Session): string => workbench ?? runId ?? id;

/** Where a run puts the files that are posted with its result, relative to the workspace. */
export function outputFolder({ child, runId: current }: Session, runId = current): string {
  return `${OWN_FOLDER}/outputs/${child?.number}-${runId?.slice(0, 6)}`;
}
