import { hash } from 'node:crypto';
import type { Session, Turn } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Transcript } from '../sessions/transcript.js';

/** Something that the model should know beside people's words. It may await only the store. */
export type ContextSource = (session: Session, turn: Turn) => Promise<string | undefined>;

/** Tells the model each source's text when that changes, as a transcript entry, so that a request only grows. */
export class Context {
  constructor(
    private readonly transcript: Transcript,
    private readonly sources: Record<string, ContextSource>,
  ) {}

  /** Needs a transaction. */
  async refresh(session: Session, turn: Turn): Promise<void> {
    for (const [name, source] of Object.entries(this.sources)) {
      const text = await source(session, turn);
      const digest = text && hash('sha1', text, 'base64url').slice(0, 12);
      if (digest === session.told?.[name]) continue;
      if (digest) session.told = { ...session.told, [name]: digest };
      else delete session.told?.[name];
      if (text) this.transcript.append(session, { type: 'input', from: 'context', text });
    }
  }
}

/** Read from the store, so that no summary can forget a child. */
export function liveChildren(store: Store): ContextSource {
  return async (session) => {
    if (session.child && session.child.role !== 'orchestrator') return undefined;
    const lines: string[] = [];
    for (const run of await store.runs.liveUnder(session.key)) {
      const child = (await store.sessions.get(run.sessionKey))?.child;
      if (child) lines.push(`#${child.number} ${JSON.stringify(child.label)}`);
    }
    return lines.length > 0 ? `[your sub-agents that have yet to report]\n${lines.join('\n')}` : undefined;
  };
}
