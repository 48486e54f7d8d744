// A turn that waits for a person or a delegation steps aside, so that its conversation goes on. It comes back later.

import type { InboxItem, Session, Turn } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { callsOf, hasCallToRun } from './open-calls.js';
import { setState } from './states.js';
import type { Transcript } from './transcript.js';

/** The follow-ups that a turn has sent, and that wait behind a run under way. */
export async function queuedSendsOf(tx: Transaction, { key, treeId }: Session, { calls }: Turn): Promise<InboxItem[]> {
  const items: InboxItem[] = [];
  for (const { sessionKey } of await tx.runs.liveIn(treeId)) items.push(...(await tx.inbox.of(sessionKey)));
  return items.filter(({ caller }) => caller?.key === key && calls[caller.callRef]);
}

/** Any other wait, such as for a new thread, is over in seconds. */
export async function mayWaitLong(tx: Transaction, session: Session, turn: Turn): Promise<boolean> {
  const awaited = [...(await tx.asks.of(session.key)), ...(await tx.runs.liveUnder(session.key))];
  if (awaited.some(({ callRef }) => callRef && turn.calls[callRef])) return true;
  return (await queuedSendsOf(tx, session, turn)).length > 0;
}

/** Providers want a result for each call before anything else is said, so each gets one that says to wait. */
export function setAside(tx: Transaction, transcript: Transcript, session: Session, turn: Turn): void {
  const text =
    `Not done yet: this call for ${turn.requester.name} is still waiting, and goes on by itself when it can. ` +
    'Do not repeat it. Attend to what follows.';
  for (const callRef of Object.keys(turn.calls)) {
    transcript.append(tx, session, { type: 'result', callRef, text, isError: false });
  }
  session.setAside = [...(session.setAside ?? []), turn];
  session.turn = undefined;
  setState(session, 'idle');
}

export function removeSetAside(session: Session, turn: Turn): void {
  const others = session.setAside?.filter(({ id }) => id !== turn.id);
  session.setAside = others?.length ? others : undefined;
}

export function canComeBack(turn: Turn): boolean {
  const open = Object.entries(turn.calls).filter(([callRef]) => !turn.answers?.[callRef]);
  return open.length === 0 || hasCallToRun({ ...turn, calls: Object.fromEntries(open) });
}

/** Writes the turn's open calls again at the end of the transcript, where their real results can follow them. */
export async function bringBack(tx: Transaction, transcript: Transcript, session: Session, turn: Turn): Promise<void> {
  const [anyRef = ''] = Object.keys(turn.calls);
  const [step] = await tx.transcript.from(session.id, Number.parseInt(anyRef), 1);
  if (step?.type !== 'assistant') throw new Error('The step of a turn that was set aside is missing.');
  const open = callsOf(step).filter(({ callRef }) => turn.calls[callRef]);
  const text = `[system] The waiting is over. You are back at the earlier request of ${turn.requester.name}.`;
  transcript.append(tx, session, { type: 'input', from: 'note', text });
  const parts = open.map(({ call }) => call);
  const callRefs = open.map(({ callRef }) => callRef);
  transcript.append(tx, session, { type: 'assistant', parts, callRefs, model: step.model }, turn.requester.id);
  for (const [callRef, result] of Object.entries(turn.answers ?? {})) {
    delete turn.calls[callRef];
    transcript.append(tx, session, { type: 'result', callRef, ...result });
  }
  turn.answers = undefined;
  if (turn.interim) turn.interim.closed = true;
  removeSetAside(session, turn);
  session.turn = turn;
}
