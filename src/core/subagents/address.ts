// Decides who gets a run's result, and where. Touches no state.
import type { Place, Run, Session, Turn } from '../../infra/store/records.js';
import { keptFrom } from '../policy/privacy.js';
import { turnParkedOn } from '../sessions/open-calls.js';
import { ANNOUNCED_CHARS } from './wording.js';

/** `quiet` wakes no top-level session. `none` tells no session, because the one that waited has ended too. */
export type ParentNotification = 'usual' | 'quiet' | 'none';

export interface AnnounceOptions {
  /** The turn that ended the run. People may be watching its preview. */
  turn?: Turn;
  /** What the `announceRoute` hook chose. */
  hooked?: Place;
  notification?: ParentNotification;
}

export interface Address {
  /**
   * `call`: it is the result of a call that the parent has parked. `parent`: it is for the parent alone.
   * `relay`: the parent is to tell people. `direct`: people get it as it is.
   */
  way: 'call' | 'parent' | 'relay' | 'direct';
  place: Place;
  inOwnThread: boolean;
  /** Code posts it in that place. */
  posted: boolean;
}

function wayFor(run: Run, parent: Session | undefined, inOwnThread: boolean): Address['way'] {
  if (!parent) return 'direct';
  if (run.deliver === 'call' && turnParkedOn(parent, run.callRef ?? '')) return 'call';
  if (parent.child || run.deliver === 'parent') return 'parent';
  const tooLongToRelay = (run.result?.length ?? 0) > ANNOUNCED_CHARS;
  return run.deliver === 'direct' || inOwnThread || tooLongToRelay || run.status === 'killed' ? 'direct' : 'relay';
}

/** Whoever stopped a run in plain sight has had the command's answer, and the card shows it. */
function isNews(run: Run, inOwnThread: boolean): boolean {
  if (run.status !== 'killed') return !run.silent || Boolean(run.files?.length);
  return run.stoppedBy !== undefined && (inOwnThread || run.stoppedBy !== run.requester.id);
}

export function addressOf(
  run: Run,
  session: Session | undefined,
  parent: Session | undefined,
  options: AnnounceOptions,
): Address {
  const thread = run.deliver === 'send' ? undefined : (options.turn?.audience ?? session?.thread);
  const way = options.notification === 'none' ? 'parent' : wayFor(run, parent, Boolean(thread && !options.hooked));
  const hooked = way === 'direct' || way === 'relay' ? options.hooked : undefined;
  const place = run.deliver === 'reply' ? run.place : (hooked ?? thread ?? run.place);
  const home = session && keptFrom(session, place);
  if (home) return { way: way === 'relay' ? 'direct' : way, place: home, inOwnThread: true, posted: isNews(run, true) };
  const inOwnThread = place.id === thread?.id;
  const isShown = way === 'direct' || (way !== 'relay' && inOwnThread);
  return { way, place, inOwnThread, posted: isShown && isNews(run, inOwnThread) };
}
