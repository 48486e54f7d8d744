import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import type { Person, Run, RunId, SubAgentSession } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import { withAuthorAndTime } from '../intake/compose.js';
import type { Access } from '../policy/access.js';
import { lineageBelow } from '../sessions/create.js';
import type { Inbox } from '../sessions/inbox.js';
import { isForSameRequest } from '../sessions/open-requests.js';
import { startRun } from '../sessions/runs.js';
import type { Announcer } from './announcer.js';
import { canResume, isAtWork, subAgentBehind } from './standing.js';
import type { Threads } from './threads.js';

interface Parts {
  inbox: Inbox;
  outbox: Outbox;
  announcer: Announcer;
  threads: Threads;
  access: Access;
  config: Config;
  clock: Clock;
}

/** The run whose work a Resume of this one would go on with. Refuses one that is out of date. */
export async function resumable(db: StoreReader, runId: RunId): Promise<{ session: SubAgentSession; task: Run }> {
  const subAgent = await subAgentBehind(db, runId);
  if (!subAgent) throw new Refusal('That sub-agent no longer exists. Spawn the task again.');
  const { session, run } = subAgent;
  const title = titleOf(session.child);
  if (isAtWork(subAgent)) throw new Refusal(`${title} is at work already.`);
  if (run.id !== runId)
    throw new Refusal(`${title} has gone on since then, so nothing was started. Its card is up to date.`);
  if (run.forgotten) throw new Refusal(`${title} has been started afresh since then. Give it its task again.`);
  if (!canResume(subAgent)) throw new Refusal(`${title} succeeded. \`/subagents send\` gives it a follow-up.`);
  if (run.live) throw new Refusal(`The result of ${title} is still on its way. Try again in a moment.`);
  const task = session.unfinished ? await db.runs.get(session.unfinished) : undefined;
  return { session, task: task ?? run };
}

/** Takes up a task that was stopped or failed, for callers that have checked who is asking. */
export class Resumer {
  constructor(private readonly parts: Parts) {}

  /** Goes on with the task that this run, a sub-agent's last, left unfinished. Its result goes where the first would have. */
  async resume(tx: Transaction, runId: RunId, requester: Person, byModerator: boolean): Promise<Run> {
    const { inbox, announcer, threads } = this.parts;
    const { session, task } = await resumable(tx, runId);
    tx.include({ tree: session.treeId });
    const { place, source, hasThread, round, requestId, followUp } = task;
    if (byModerator) session.barred = undefined;
    if (hasThread) await threads.rebind(tx, session);
    const parent = await announcer.parentOf(tx, task);

    const siblings = parent ? await tx.runs.liveUnder(parent.key) : [];
    const run = await startRun(tx, this.parts, session, {
      requester,
      parent: parent && { key: parent.key, id: parent.id },
      lineage: parent ? await lineageBelow(tx, parent) : [],
      // The call that waited for it has had its answer.
      deliver: task.deliver === 'call' ? 'relay' : task.deliver,
      // A parent that still waits for the request's other results waits for this one too.
      awaited: siblings.find((sibling) => isForSameRequest(sibling, task))?.awaited,
      place,
      source,
      hasThread,
      round,
      requestId,
      followUp,
    });
    session.unfinished = undefined;
    const text = withAuthorAndTime(
      requester,
      this.parts.clock.now(),
      'Continue from where you left off. (Your task has been resumed.)',
    );
    await inbox.add(tx, session, { kind: 'note', text, person: requester, place, wakes: true });
    return run;
  }
}
