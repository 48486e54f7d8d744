import type { Agent } from '../config/config.js';
import type { Modes, Session } from '../store/records.js';

/** From the strictest to the loosest. */
const ORDER = ['discuss', 'plan', 'build', 'ask', 'auto'];

export const isLooser = (mode: string, than: string): boolean => ORDER.indexOf(mode) > ORDER.indexOf(than);

function stricter<Mode extends string>(one: Mode, other: Mode | undefined): Mode {
  return other && isLooser(one, other) ? other : one;
}

export const configuredModes = (agent: Agent): Modes => ({ work: agent.workMode, permission: agent.permissionMode });

/** The strictest of the config's, the parent's at spawn, and `/mode`. Only an operator's choice beats the others. */
export function modesOf({ chosenModes, child }: Pick<Session, 'chosenModes' | 'child'>, agent: Agent): Modes {
  const of = <Kind extends keyof Modes>(kind: Kind): Modes[Kind] => {
    const chosen = chosenModes?.[kind];
    const ceiling = stricter(configuredModes(agent)[kind], child?.modes[kind]);
    return chosen?.byOperator ? (chosen.value as Modes[Kind]) : stricter(ceiling, chosen?.value as Modes[Kind]);
  };
  return { work: of('work'), permission: of('permission') };
}
