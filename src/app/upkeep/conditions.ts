// Tests of a stored record's JSON that the database can make, for the walks of `rows.ts`.

import { type RawBuilder, type SqlBool, sql } from 'kysely';
import type { Store } from '../../infra/store/store.js';

export type Condition = RawBuilder<SqlBool>;

export const anyOf = (...conditions: Condition[]): Condition => sql`(${sql.join(conditions, sql` or `)})`;

export const not = (condition: Condition): Condition => sql`not (${condition})`;

/** Its JSON has this text. Quotation marks in people's words are escaped, so `"name":` finds a field alone. */
export const holds = (text: string): Condition => sql`data like ${`%${text}%`}`;

/** The text of a field, such as `place.id`. */
function field({ driver }: Store, path: string): RawBuilder<string> {
  if (driver.dialect === 'sqlite') return sql`(data ->> ${sql.lit(`$.${path}`)})`;
  // Postgres refuses JSON with `\u0000` or half a surrogate pair anywhere in it. No id has such an escape.
  return sql`(replace(data, '\\u', '\\n')::json #>> ${sql.lit(`{${path.replaceAll('.', ',')}}`)})`;
}

export function fieldIn(store: Store, path: string, values: Iterable<string>): Condition {
  if (store.driver.dialect === 'postgres') return sql`${field(store, path)} = any(${[...values]})`;
  return sql`${field(store, path)} in (select value from json_each(${JSON.stringify([...values])}))`;
}

/** A field names a session, by its key or its id, that does not exist. */
export function lacksSession(store: Store, by: 'sessionKey' | 'sessionId'): Condition {
  const column = sql.ref(by === 'sessionKey' ? 'sessions.key' : 'sessions.id');
  // In a query of sessions, `data` would be the session's own.
  const names = sql`(select ${column} as name from sessions) names`;
  return sql`(${field(store, by)} is not null and not exists (select 1 from ${names} where name = ${field(store, by)}))`;
}
