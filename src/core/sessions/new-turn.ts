// What a turn starts with, given the inbox item that begins it. Touches no state.
import { randomUUID } from 'node:crypto';
import type { InboxItem, Run, Session, Turn } from '../../infra/store/records.js';
import type { Access } from '../policy/access.js';
import { isBarred } from '../policy/barred.js';
import { outputFolder } from './create.js';

const TASK_IS_BARRED =
  '\n\n(A moderator stopped your task. You may answer questions about it, but do not go on with it, even if asked. ' +
  'Only a moderator can resume it, with the Resume button on your card.)';
const TASK_IS_UNFINISHED =
  '\n\n(Your task was stopped or failed before its end. Answer this message, and do not go on with that task ' +
  'unless this message asks you to.)';

/** Whose turn it is, and where: a message's author's, or else the run's requester's. */
function addressOfTurn(
  session: Session,
  run: Run | undefined,
  first: InboxItem,
): Pick<Turn, 'requester' | 'place' | 'audience'> {
  if (!run || first.kind === 'message') return { requester: first.person, place: first.place, audience: first.place };
  const { requester, place, deliver } = run;
  if (deliver === 'send') return { requester, place };
  return { requester, place, audience: deliver === 'reply' ? place : (session.thread ?? session.privateTo) };
}

export function newTurn(session: Session, run: Run | undefined, first: InboxItem, now: number): Turn {
  const id = randomUUID();
  return {
    id,
    requestId: first.requestId ?? id,
    ...addressOfTurn(session, run, first),
    opener: first.key,
    steps: 0,
    round: first.round,
    calls: {},
    changes: [],
    resumes: 0,
    aliveAt: now,
  };
}

/** Where the answer to a follow-up goes. */
export function deliveryOf({ kind, caller }: InboxItem): Run['deliver'] {
  if (caller) return 'call';
  return kind === 'send' ? 'send' : 'reply';
}

/** What a sub-agent is told after the message that starts a run. */
export function remindersFor(access: Access, session: Session, run: Run): string {
  if (run.status !== 'queued') return '';
  let text = '';
  if (run.followUp !== undefined) {
    if (isBarred(access, session, run.requester)) text = TASK_IS_BARRED;
    else if (session.unfinished) text = TASK_IS_UNFINISHED;
  }
  if (run.startedAt !== undefined || session.child?.role === 'explore') return text;
  return `${text}\n\n(Files that you put in ${outputFolder(session)}/ are delivered with your answer.)`;
}
