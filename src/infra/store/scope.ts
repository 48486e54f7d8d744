import type { ConversationId, SessionKey } from './records.js';

/**
 * What a transaction may write.
 *
 * - `{ tree }`: the sessions of one conversation, with their runs, inboxes, transcripts, asks, notes and schedules.
 *   A tree may also post to any conversation, since its results go to threads, to other channels and to operators.
 * - `{ outbox }`: the posts of one conversation.
 * - `'shared'`: only the rows that have no owner, which every scope may write: conversations, bindings, deadlines,
 *   receipts, usage, access rules and settings.
 * - `'everything'`: for migrations, maintenance and whatever acts on a whole server.
 */
export type TransactionScope = { tree: ConversationId } | { outbox: ConversationId } | 'shared' | 'everything';

/** Whom a row belongs to. A session stands for its tree. */
export type RowOwner = { tree: ConversationId } | { outbox: ConversationId } | { session: SessionKey };

/** A transaction wrote a row that its scope does not cover, and was rolled back. */
export class OutOfScope extends Error {
  override name = 'OutOfScope';
}

/** A transaction has included a scope whose lock it lacks. What it has read may be stale, so it starts again. */
export class ScopeGrew extends Error {
  override name = 'ScopeGrew';
  constructor(readonly scopes: TransactionScope[]) {
    super('The transaction needs another lock.');
  }
}

/** Postgres has room for about 64 locks for each connection. */
const MAX_LOCKS = 50;

/** The locks that let a transaction write these scopes. A tree's posts are guarded row by row, and need none. */
export function locksFor(scopes: TransactionScope[]): string[] | 'all' {
  if (scopes.includes('everything') || scopes.length > MAX_LOCKS) return 'all';
  const owned = scopes.filter((scope) => typeof scope !== 'string');
  return owned.map((scope) => ('tree' in scope ? `tree ${scope.tree}` : `outbox ${scope.outbox}`));
}

export function covers(scope: TransactionScope, owner: Exclude<RowOwner, { session: SessionKey }>): boolean {
  if (typeof scope === 'string') return scope === 'everything';
  if ('tree' in owner) return 'tree' in scope && scope.tree === owner.tree;
  return 'tree' in scope || scope.outbox === owner.outbox;
}
