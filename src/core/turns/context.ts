import { hash } from 'node:crypto';
import type { Session, Turn } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { withoutMarkers } from '../sessions/markers.js';
import type { Transcript } from '../sessions/transcript.js';

/** Something that the model should know beside people's words. It may await only the transaction. */
export type ContextSource = (tx: Transaction, session: Session, turn: Turn) => Promise<string | undefined>;

/** Tells the model each source's text when that changes, as a transcript entry, so that a request only grows. */
export class Context {
  constructor(
    private readonly transcript: Transcript,
    private readonly sources: Record<string, ContextSource>,
  ) {}

  async refresh(tx: Transaction, session: Session, turn: Turn): Promise<void> {
    for (const [name, source] of Object.entries(this.sources)) {
      const text = await source(tx, session, turn);
      const digest = text && hash('sha1', text, 'base64url').slice(0, 12);
      if (digest === session.told?.[name]) continue;
      if (digest) session.told = { ...session.told, [name]: digest };
      else delete session.told?.[name];
      if (text) this.transcript.append(tx, session, { type: 'input', from: 'context', text });
    }
  }
}

/** Read from the store, so that no summary can forget a child. */
export async function liveChildren(tx: Transaction, session: Session): Promise<string | undefined> {
  if (session.child && session.child.role !== 'orchestrator') return undefined;
  const lines: string[] = [];
  for (const run of await tx.runs.liveUnder(session.key)) {
    const child = (await tx.sessions.get(run.sessionKey))?.child;
    if (child) lines.push(`#${child.number} ${withoutMarkers(JSON.stringify(child.label))}`);
  }
  return lines.length > 0 ? `[your sub-agents that have yet to report]\n${lines.join('\n')}` : undefined;
}
