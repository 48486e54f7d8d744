import type { ModeSubject } from '../policy/modes.js';
import { topLevelKey } from '../sessions/create.js';
import type { CommandContext } from './command-context.js';

/** The session that a message here goes to, or as much of it as is known before it exists. */
export async function subjectOf(context: CommandContext): Promise<ModeSubject> {
  const { agentId, place } = context;
  return (await context.session()) ?? { agentId, key: topLevelKey(agentId, place) };
}
