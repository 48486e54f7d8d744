// Who and what has spent the most on a server. It reads a fixed number of rows for each day, however many there are.
import type { DailyUsage } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';

export type Spend = Required<Pick<DailyUsage, 'tokens' | 'usd' | 'input' | 'cached' | 'unpriced'>>;

export interface Spender extends Spend {
  /** A person's id, or a session's key. */
  id: string;
}

/** Somebody who was not among this many on any one day is missing from a longer period's list. */
const CANDIDATES_PER_DAY = 25;

function sum(rows: (DailyUsage | undefined)[]): Spend {
  const total = (field: keyof Spend): number => rows.reduce((so, row) => so + (row?.[field] ?? 0), 0);
  return {
    tokens: total('tokens'),
    usd: total('usd'),
    input: total('input'),
    cached: total('cached'),
    unpriced: total('unpriced'),
  };
}

const mostFirst = (a: Spend, b: Spend): number => b.tokens - a.tokens;

/** What these subjects have spent on these days, together. */
export async function spendOn(db: StoreReader, days: string[], subjects: string[]): Promise<Spend> {
  return sum(await Promise.all(days.flatMap((day) => subjects.map((subject) => db.usage.get(`${day}:${subject}`)))));
}

/** The biggest spenders of a board, which is `member:<server>` or `session:<server>`, with their exact totals. */
export async function topSpenders(db: StoreReader, days: string[], board: string, limit: number): Promise<Spender[]> {
  const tops = await Promise.all(days.map((day) => db.usage.topOf(`${day}:${board}`, CANDIDATES_PER_DAY)));
  const seen = new Map<string, DailyUsage[]>();
  for (const row of tops.flat()) seen.set(row.subject, [...(seen.get(row.subject) ?? []), row]);
  const leaders = [...seen].sort(([, a], [, b]) => mostFirst(sum(a), sum(b))).slice(0, CANDIDATES_PER_DAY);

  const crowdedDays = days.filter((_, i) => tops[i]?.length === CANDIDATES_PER_DAY);
  const spenders = leaders.map(async ([subject, rows]) => {
    const unseenDays = crowdedDays.filter((day) => !rows.some((row) => row.day === day));
    const rest = await Promise.all(unseenDays.map((day) => db.usage.get(`${day}:${subject}`)));
    return { id: subject.slice(board.length + 1), ...sum([...rows, ...rest]) };
  });
  return (await Promise.all(spenders)).sort(mostFirst).slice(0, limit);
}
