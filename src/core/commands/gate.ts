// Who may use which command, for running it and for listing it in `/help`.
import { Refusal } from '../../base/errors.js';
import type { Caller } from '../policy/access.js';
import type { Command, Rank } from './command.js';
import type { CommandServices } from './command-context.js';

/** The caller may not use the bot here at all. */
export class ShutOut extends Refusal {}

/** Says why a command is not for this caller, if it is not. */
export type CommandGate = (command: Command) => Promise<Refusal | undefined>;

const HOLDERS: Record<Rank, string> = {
  moderator: 'a moderator',
  manager: 'somebody with Manage Server',
  operator: 'an operator',
};

export async function gateFor({ store, access }: CommandServices, caller: Caller): Promise<CommandGate> {
  const { person, place } = caller;
  const standing = await access.standing(store, person, place);
  let moderating: Promise<boolean> | undefined;
  let managing: Promise<boolean> | undefined;
  const moderates = (): Promise<boolean> => (moderating ??= access.moderates(caller, place));
  const manages = (): Promise<boolean> => (managing ??= caller.rightsIn(place).then((rights) => rights.manageServer));

  async function holds(rank: Rank): Promise<boolean> {
    if (access.isOperator(person)) return true;
    if (rank === 'operator') return false;
    return (rank === 'moderator' && (await moderates())) || manages();
  }

  return async ({ name, forModerators, forManagers, needsServer, rank }) => {
    if (standing.kind === 'barred') return new ShutOut(standing.reason);
    if (standing.kind === 'outsider') {
      const isExcused = (forModerators && (await moderates())) || (forManagers && (await manages()));
      if (!isExcused) return new ShutOut(standing.reason);
    }
    if (needsServer && !place.guildId) return new Refusal(`\`/${name}\` is about a server, so use it in one.`);
    return rank && !(await holds(rank)) ? new Refusal(`Only ${HOLDERS[rank]} can do that.`) : undefined;
  };
}
