import type { Config } from '../../infra/config/config.js';
import type { ConversationId, ModeChoice, Modes, Place, Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';
import { rulesFor } from '../bindings/routing.js';
import { topLevelKey } from '../sessions/create.js';
import { ancestorsOf } from './relatives.js';

/** As much of a session as decides its modes. One that does not exist yet has only an agent. */
export type ModeSubject = Pick<Session, 'agentId'> & Partial<Session>;

/** One limit on a mode, and where it comes from. */
export type ModeLimit = Pick<ModeChoice, 'kind' | 'value'> &
  ({ source: 'config' | 'spawn' } | { source: 'person'; choice: ModeChoice; where: ConversationId });

interface Parts {
  config: Config;
}

export const MODE_KINDS = ['work', 'permission'] as const;
export const LOOSEST: Modes = { work: 'build', permission: 'auto' };
/** From the strictest to the loosest. */
const ORDER = ['discuss', 'plan', 'build', 'ask', 'auto'];

export const isLooser = (mode: string, than: string): boolean => ORDER.indexOf(mode) > ORDER.indexOf(than);

/** The modes that hold now for a session's work in a place. */
export async function modesInForce(db: StoreReader, parts: Parts, session: ModeSubject, place: Place): Promise<Modes> {
  const limits = await limitsOn(db, parts, session, place);
  return {
    work: strictestOf(limits, 'work').value,
    permission: strictestOf(limits, 'permission').value,
  } as Modes;
}

/** Of limits that are equally strict, the first. */
export function strictestOf(limits: ModeLimit[], kind: keyof Modes): ModeLimit {
  const [first, ...others] = limits.filter((limit) => limit.kind === kind);
  if (!first) return { kind, value: LOOSEST[kind], source: 'config' };
  return others.reduce((strictest, limit) => (isLooser(strictest.value, limit.value) ? limit : strictest), first);
}

/** All that limits this work: the config, and what people have set wherever it or its ancestors are at home. */
export async function limitsOn(
  db: StoreReader,
  { config }: Parts,
  session: ModeSubject,
  place: Place,
): Promise<ModeLimit[]> {
  const line: ModeSubject[] = [session, ...(await ancestorsOf(db, session, { withTopLevel: false }))];
  const places = [place, ...line.flatMap(({ origin, thread, turn }) => [origin, thread, turn?.audience])];
  const ids = new Set([session.treeId, ...places.flatMap((one) => [one?.id, one?.parentId])]);
  const chosen: (ModeLimit & { source: 'person' })[] = [];
  // A set's loop also visits what is added on the way: the channel of the tree's own thread.
  for (const id of ids) {
    const conversation = id ? await db.conversations.get(id) : undefined;
    if (!conversation) continue;
    const { place: home, modes = [] } = conversation;
    ids.add(home.parentId);
    chosen.push(...modes.map((choice) => ({ ...choice, source: 'person' as const, choice, where: home.id })));
    if (!session.child || id !== session.treeId) continue;
    const { agentId } = rulesFor(config, home);
    line.push({ agentId, key: topLevelKey(agentId, home) });
  }
  const choices = chosen.map(({ choice }) => choice);
  return [...MODE_KINDS.flatMap((kind) => fixedLimits(config, line, kind, choices)), ...chosen];
}

/** The limits of each session of a line, up to the first for which an operator has lifted them. */
function fixedLimits(config: Config, line: ModeSubject[], kind: keyof Modes, choices: ModeChoice[]): ModeLimit[] {
  const limits: ModeLimit[] = [];
  for (const { key, agentId, child } of line) {
    if (key && choices.some((choice) => choice.kind === kind && choice.lifts === key)) break;
    const agent = config.agentsById.get(agentId);
    if (agent) limits.push({ kind, value: kind === 'work' ? agent.workMode : agent.permissionMode, source: 'config' });
    if (child?.modes) limits.push({ kind, value: child.modes[kind], source: 'spawn' });
  }
  return limits;
}
