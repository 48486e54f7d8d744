import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { ConversationId, Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';
import { endOf } from '../../infra/store/tables.js';
import { link, titleOf } from '../delivery/markup.js';

/** A child, with the ids of its runs that a target may mean. */
export interface Candidate {
  session: Session;
  runIds: string[];
}

/** A shorter start of an id would match by accident. */
const SHORTEST_ID_PREFIX = 4;
const UUID_CHARS = 36;
const LISTED = 10;

/** `#2 Big one`, as the bot prints it, means `#2`. */
function normal(target: string): string {
  const text = target.trim().toLowerCase();
  return /^[^\p{L}\p{N}#]*(#\d{1,9})(?:\*\*)?(?:[\s:]|$)/u.exec(text)?.[1] ?? text;
}
const numberIn = (target: string): number | undefined =>
  /^#?\d{1,9}$/.test(target) ? Number(target.replace('#', '')) : undefined;

export const asCandidate = (session: Session): Candidate => ({ session, runIds: [session.lastRunId ?? ''] });

/** The children of a conversation that a target may mean, found by index. A whole id or key reaches any conversation. */
export async function candidatesIn(db: StoreReader, tree: ConversationId, target: string): Promise<Candidate[]> {
  const text = normal(target).replaceAll('\0', '');
  const number = numberIn(text);
  const found = [
    ...(number === undefined ? [] : await db.sessions.numbered(tree, number)),
    ...(await db.sessions.labelledBetween(tree, text, endOf(text))),
  ].map(asCandidate);
  if (text.length < SHORTEST_ID_PREFIX) return found;
  const byId = [
    ...(await db.sessions.idsBetween(text, endOf(text))),
    ...(await db.sessions.keysBetween(text, endOf(text))),
  ].map(asCandidate);
  for (const run of await db.runs.idsBetween(text, endOf(text))) {
    const session = await db.sessions.get(run.sessionKey);
    if (session) byId.push({ session, runIds: [run.id] });
  }
  return [
    ...found,
    ...byId.filter(({ session }) => session.child && (session.treeId === tree || text.length >= UUID_CHARS)),
  ];
}

/** The one child that a target means: by number, else by a whole name, else by a unique start of one. */
export function pick(
  candidates: Candidate[],
  target: string,
  others: Session[],
  mayName: (session: Session) => boolean = () => true,
): Session {
  const text = normal(target);
  const number = numberIn(text);
  const idsOf = ({ session, runIds }: Candidate): string[] => [session.id, session.key, ...runIds];
  const labelOf = ({ session }: Candidate): string => session.child?.label.toLowerCase() ?? '';
  const tests: ((candidate: Candidate) => boolean)[] = [
    ({ session }) => session.child?.number === number,
    (candidate) => labelOf(candidate) === text || idsOf(candidate).includes(text),
    (candidate) => number === undefined && text !== '' && labelOf(candidate).startsWith(text),
    (candidate) => text.length >= SHORTEST_ID_PREFIX && idsOf(candidate).some((id) => id.startsWith(text)),
  ];
  const isWide = new Set(candidates.map(({ session }) => session.treeId)).size > 1;
  const list = (sessions: Session[]): string =>
    sessions
      .slice(0, LISTED)
      .map(({ child, origin, id }) => `\n- ${titleOf(child)}${isWide ? ` in ${link(origin.id)}: \`${id}\`` : ''}`)
      .join('');
  const quoted = `"${literal(oneLine(target, 80))}"`;
  for (const test of tests) {
    const matches = [...new Map(candidates.filter(test).map(({ session }) => [session.key, session])).values()];
    if (matches[0] && matches.length === 1) return matches[0];
    if (matches.length > 1)
      throw new Refusal(
        `${quoted} fits more than one run, so nothing was done. Use ${isWide ? 'its id' : 'the number or the whole label'}:${list(matches.filter(mayName))}`,
      );
  }
  const choices = others.length > 0 ? `Use a number or a label:${list(others)}` : 'There are no runs here.';
  throw new Refusal(`No run matches ${quoted}. ${choices}`);
}
