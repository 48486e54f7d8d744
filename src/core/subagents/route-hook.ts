import { pathToFileURL } from 'node:url';
import type { Logger } from 'pino';
import type { Clock } from '../../base/clock.js';
import { messageOf, Refusal } from '../../base/errors.js';
import type { DeadlineHandler } from '../../infra/queue/reconciler.js';
import type { Place, Run, Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { ancestorsOf, descendantsOf } from '../policy/relatives.js';
import type { Reading } from '../reading/reading.js';
import type { Announcer } from './announcer.js';

interface Parts {
  store: Store;
  announcer: Announcer;
  reading: Reading;
  clock: Clock;
  log: Logger;
}

/** What the operator's `announceRoute` is given. It returns a channel or thread id, `{ channelId }`, or nothing. */
export interface RouteQuestion extends Pick<Run, 'source' | 'status'> {
  runId: string;
  sessionKey: string;
  agentId?: string;
  label?: string;
  requesterId: string;
  guildId?: string;
  channelId: string;
  threadId?: string;
}

type AnnounceRoute = (question: RouteQuestion) => unknown;

const PATIENCE_MS = 2000;

export async function loadRouteHook(file: string): Promise<AnnounceRoute> {
  const module = (await import(pathToFileURL(file).href).catch((error: unknown) => {
    throw new Refusal(`The hooks module ${file} could not be loaded: ${messageOf(error)}. Mend it, or remove "hooks".`);
  })) as { announceRoute?: unknown; default?: { announceRoute?: unknown } };
  const hook = module.announceRoute ?? module.default?.announceRoute;
  if (typeof hook !== 'function') throw new Refusal(`${file} must export a function named announceRoute.`);
  return hook as AnnounceRoute;
}

function questionFor(run: Run, session: Session | undefined): RouteQuestion {
  const { id: runId, sessionKey, source, status, requester, place } = run;
  const own = { agentId: session?.agentId, label: session?.child?.label, threadId: session?.thread?.id };
  return {
    runId,
    sessionKey,
    source,
    status,
    requesterId: requester.id,
    guildId: place.guildId,
    channelId: place.id,
    ...own,
  };
}

/** History was read for those who see the run's own place, so a result that may hold some goes only to such people. */
async function requireSameReaders({ store, reading }: Parts, run: Run, hooked: Place): Promise<void> {
  const session = await store.sessions.get(run.sessionKey);
  if (!session) return;
  const family = [session, ...(await ancestorsOf(store, session)), ...(await descendantsOf(store, session))];
  if (!family.some(({ hasReadHistory }) => hasReadHistory)) return;
  const readership = { personId: run.requester.id, here: hooked, audience: [hooked] };
  await reading.read({ channel: session.origin.id, limit: 1 }, readership).catch((cause: unknown) => {
    throw new Error(`the run has read messages that not everybody in ${hooked.id} may be able to read`, { cause });
  });
}

/** Announces an ended run once the hook has had its say. A hook that fails or is slow changes nothing. */
export function routeHandler(
  parts: Parts,
  hook: AnnounceRoute | undefined,
  placeOf: (id: string) => Promise<Place>,
): DeadlineHandler {
  const { store, announcer, clock, log } = parts;
  const ask = async (run: Run): Promise<Place | undefined> => {
    const answer = await hook?.(questionFor(run, await store.sessions.get(run.sessionKey)));
    const id = typeof answer === 'object' ? (answer as { channelId?: unknown } | null)?.channelId : answer;
    if (id === undefined || id === null) return undefined;
    if (typeof id !== 'string' || !/^\d{17,20}$/.test(id)) throw new Error('it must return a channel id, as a string');
    return placeOf(id);
  };
  const choose = async (run: Run | undefined): Promise<Place | undefined> => {
    if (!run) return undefined;
    const place = await new Promise<Place | undefined>((resolve, reject) => {
      const cancel = clock.after(PATIENCE_MS, () => reject(new Error('it took over 2 seconds')));
      ask(run).finally(cancel).then(resolve, reject);
    });
    if (place) await requireSameReaders(parts, run, place);
    return place;
  };
  return {
    async prepare({ subject }) {
      const hooked = await choose(await store.runs.get(subject)).catch((error: unknown) => {
        log.warn({ reason: messageOf(error) }, 'announceRoute failed; the usual address is used');
        return undefined;
      });
      return async (tx) => {
        const run = await tx.runs.get(subject);
        if (!run?.live) return;
        tx.include({ tree: run.treeId });
        await announcer.announce(tx, run, await tx.sessions.get(run.sessionKey), { hooked });
      };
    },
  };
}
