import type { Agent, Config } from '../../infra/config/config.js';
import type { Modes, Place, Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { agentNamed } from '../bindings/routing.js';

/** From the strictest to the loosest. */
const ORDER = ['discuss', 'plan', 'build', 'ask', 'auto'];

export const isLooser = (mode: string, than: string): boolean => ORDER.indexOf(mode) > ORDER.indexOf(than);

const stricterOf = <Mode extends string>(one: Mode, other: Mode): Mode => (isLooser(one, other) ? other : one);

export function stricter(one: Modes, other = one): Modes {
  return { work: stricterOf(one.work, other.work), permission: stricterOf(one.permission, other.permission) };
}

/** The modes that hold now for a session's work in a place. */
export async function modesInForce(
  { config }: { store: Store; config: Config },
  session: Session,
  _place: Place,
): Promise<Modes> {
  return modesOf(session, agentNamed(config, session.agentId));
}

/** The strictest of the config's, the parent's at spawn, and each person's `/mode`. An operator's replaces the first two. */
export function modesOf({ chosenModes = [], child }: Pick<Session, 'chosenModes' | 'child'>, agent: Agent): Modes {
  const strictest = <Kind extends keyof Modes>(kind: Kind, configured: Modes[Kind]): Modes[Kind] => {
    const chosen = chosenModes.filter((choice) => choice.kind === kind);
    const ceilings = chosen.some(({ byOperator }) => byOperator)
      ? []
      : [configured, child?.modes?.[kind] ?? configured];
    const all = [...ceilings, ...chosen.map(({ value }) => value as Modes[Kind])];
    return all.reduce(stricterOf);
  };
  return { work: strictest('work', agent.workMode), permission: strictest('permission', agent.permissionMode) };
}
