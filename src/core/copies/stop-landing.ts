// A stop is noted in the landing's job, so that it reaches the process that runs the check, and outlasts a restart.
import { Refusal } from '../../base/errors.js';
import { plural } from '../../base/text/shorten.js';
import type { LandJob } from '../../infra/store/copy-record.js';
import type { Session, SessionKey } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { endOf } from '../../infra/store/tables.js';
import type { CommandContext } from '../commands/command-context.js';
import { mention } from '../delivery/markup.js';
import { type CopyOwner, ownsCopy } from './record.js';

function landingOf(session: Session | undefined): LandJob | undefined {
  const job = session?.copy?.job;
  return job?.kind === 'land' ? job : undefined;
}

/** Stops those of the landings that `isMeant` picks which the caller may stop, and says how many others stay. */
export async function stopLandings(
  context: CommandContext,
  isMeant: (session: CopyOwner, job: LandJob) => boolean,
): Promise<{ stopped: number; others: string }> {
  const { store } = context.core;
  let stopped = 0;
  let left = 0;
  for (const { subject: key } of await store.deadlines.dueAfter('landing:', endOf('landing:'), -1)) {
    const session = await store.sessions.get(key);
    const job = landingOf(session);
    if (!ownsCopy(session) || !job || !isMeant(session, job)) continue;
    const mayStop =
      context.owns(job.by) || context.owns(session.child.owner) || (await context.moderates(session.origin));
    if (!mayStop) left += 1;
    else if (await markStopped(context, session)) stopped += 1;
  }
  return { stopped, others: left > 0 ? ` ${plural(left, 'landing was', 'landings were')} not yours to stop.` : '' };
}

function markStopped({ core, person }: CommandContext, { key, treeId }: Session): Promise<boolean> {
  return core.store.transaction({ tree: treeId }, async (tx) => {
    const job = landingOf(await tx.sessions.get(key));
    if (!job) return false;
    job.stoppedBy = person.id;
    tx.signal({ kind: 'release', sessionKey: key, scope: job.id });
    core.audit.record(tx, { action: 'stop', by: person.id, sessionKey: key });
    return true;
  });
}

/** Does a landing, with a signal that is aborted once somebody has stopped it, or with `closing`. */
export async function untilStopped<T>(
  store: Store,
  key: SessionKey,
  closing: AbortSignal,
  land: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const look = async (): Promise<void> => {
    const by = landingOf(await store.sessions.get(key))?.stoppedBy;
    if (by) stop.abort(new Refusal(`${mention(by)} stopped it.`));
  };
  const stopListening = store.listen((signal) => {
    if (signal.kind === 'resync' || (signal.kind === 'release' && signal.sessionKey === key)) look().catch(() => {});
  });
  try {
    await look();
    return await land(AbortSignal.any([closing, stop.signal]));
  } finally {
    stopListening();
  }
}
