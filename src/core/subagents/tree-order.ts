import type { Session } from '../../infra/store/records.js';

/** Sessions in reading order, each after its parent, with how deep it stands among these. */
export function asTree<One extends Session>(sessions: One[]): { session: One; indent: string }[] {
  const ids = new Set(sessions.map(({ id }) => id));
  const byParent = new Map<string | undefined, One[]>();
  for (const session of sessions) {
    const parentId = session.child?.parentId;
    const listedUnder = parentId && ids.has(parentId) ? parentId : undefined;
    byParent.set(listedUnder, [...(byParent.get(listedUnder) ?? []), session]);
  }
  const below = (id: string | undefined, depth: number): { session: One; indent: string }[] =>
    (byParent.get(id) ?? []).flatMap((session) => [
      { session, indent: depth > 0 ? `${'\u2003'.repeat(depth - 1)}└ ` : '' },
      ...below(session.id, depth + 1),
    ]);
  return below(undefined, 0);
}
