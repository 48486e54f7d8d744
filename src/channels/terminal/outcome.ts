import type { Usage } from '../../infra/models/types.js';
import type { RunStatus, Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { printable, readable } from './text.js';

/** `partial`: it answered, but a sub-agent failed. */
export type Status = 'success' | 'partial' | 'error' | 'stopped';

interface RunReport {
  number?: number;
  label: string;
  status: RunStatus;
  result?: string;
  reason?: string;
  usage: Usage;
}

/** How a task went, from what its store holds and never from the model's words. */
export async function outcomeOf(
  store: Store,
  session: Session | undefined,
): Promise<{ status: Status; runs: RunReport[] }> {
  const found: { createdAt: number; report: RunReport }[] = [];
  for await (const { sessionKey, createdAt, status, result, reason, usage } of store.runs.all()) {
    const { number, label = '' } = (await store.sessions.get(sessionKey))?.child ?? {};
    const words = { result: result && printable(result), reason: reason && readable(reason) };
    found.push({ createdAt, report: { number, label: printable(label), status, ...words, usage } });
  }
  found.sort((a, b) => a.createdAt - b.createdAt || (a.report.number ?? 0) - (b.report.number ?? 0));
  const runs = found.map(({ report }) => report);
  const entries = session ? await store.transcript.from(session.id, 0) : [];
  if (entries.some((entry) => entry.type === 'input' && entry.from === 'fault')) return { status: 'error', runs };
  // A parent that kills a child has no more use for it, which is no failure.
  const failed = runs.some(({ status }) => status !== 'success' && status !== 'killed');
  return { status: failed ? 'partial' : 'success', runs };
}
