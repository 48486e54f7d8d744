// The tool calls of a turn that have no result yet. Touches no state.
import type { ToolCall } from '../../infra/models/types.js';
import type { CallRef, Entry, Session, Turn } from '../../infra/store/records.js';

export type Step = Extract<Entry, { type: 'assistant' }>;

export function callsOf({ parts, seq, callRefs }: Step): { call: ToolCall; callRef: CallRef }[] {
  const calls: { call: ToolCall; callRef: CallRef }[] = [];
  parts.forEach((call, index) => {
    if (call.type === 'call') calls.push({ call, callRef: callRefs?.[index] ?? `${seq}.${index}` });
  });
  return calls;
}

/** Whether a call can start now: it is not parked, and no earlier one that it must follow is still open. */
export function hasCallToRun({ calls, follows = {} }: Turn): boolean {
  return Object.entries(calls).some(([callRef, state]) => state !== 'parked' && !calls[follows[callRef] ?? '']);
}

/** The turn under way, and those that are set aside. */
export function turnsOf({ turn, setAside = [] }: Session): Turn[] {
  return turn ? [turn, ...setAside] : setAside;
}

/** The turn that waits for this call's result. */
export function turnParkedOn(session: Session, callRef: CallRef): Turn | undefined {
  return turnsOf(session).find(({ calls, answers }) => calls[callRef] === 'parked' && !answers?.[callRef]);
}
