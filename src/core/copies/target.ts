// Which sub-agent a command about a copy means, and who may use it.
import { Refusal } from '../../base/errors.js';
import { name } from '../commands/command.js';
import type { CommandContext } from '../commands/command-context.js';
import { offer } from '../commands/targets.js';
import { titleOf } from '../delivery/markup.js';
import { requireOpenTo } from '../policy/privacy.js';
import { type CopyOwner, ownsCopy, unlanded } from './record.js';

const CONSIDERED = 25;

export const copyTarget = name("A sub-agent's number or label. In its thread, leave it out", offer);

/** Whether any agent has a folder that could be a checkout. */
export const hasRepositories = ({ core }: CommandContext): boolean =>
  [...core.config.agentsById.values()].some(({ workspace }) => workspace);

/** The one that is named, or this thread's, or else the only one here that has a change. */
export async function ownerFor(context: CommandContext, target: string | undefined): Promise<CopyOwner> {
  if (!target) await context.requireView();
  const session = target ? await context.namedTarget(target) : (context.bound ?? (await onlyCandidate(context)));
  requireOpenTo(session, context.place);
  if (!ownsCopy(session)) {
    throw new Refusal(
      `${titleOf(session.child)} has no copy of a repository. A sub-agent gets one when its agent's \`workspace\` is a git checkout.`,
    );
  }
  // Any job but a landing is over in a moment.
  const { job } = session.copy;
  return job && job.kind !== 'land' ? context.core.copies.settled(session.key) : session;
}

async function onlyCandidate(context: CommandContext): Promise<CopyOwner> {
  const owners = (await context.listed(CONSIDERED)).filter(ownsCopy);
  const changed = owners.filter(({ copy }) => unlanded(copy));
  const candidates = changed.length > 0 ? changed : owners;
  const [only] = candidates;
  if (!only) throw new Refusal('No sub-agent here is working on a repository. For an archived one, give its number.');
  if (candidates.length === 1) return only;
  throw new Refusal(`Give the number of one: ${candidates.map(({ child }) => titleOf(child)).join(', ')}.`);
}

/** As `ownerFor`, for undoing, redoing and discarding, which not everybody who sees the change may do. */
export async function ownerToTakeBack(context: CommandContext, target: string | undefined): Promise<CopyOwner> {
  const session = await ownerFor(context, target);
  const { child, origin } = session;
  if (context.owns(child.owner) || (await context.moderates(origin))) return session;
  throw new Refusal(`Only the owner of ${titleOf(child)}, a moderator or an operator can take its work back.`);
}
