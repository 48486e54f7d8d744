import { Refusal } from '../../base/errors.js';
import type { Place } from '../../infra/store/records.js';

/** The shards that one gateway holds, out of `count`. */
export interface Shards {
  ids: number[];
  count: number;
}

const MAX_SHARDS = 4096;

/** Reads `2/8`, `0-3/8` or `0,4-5/8`. */
export function parseShards(text: string): Shards {
  const [, list = '', total] = /^(\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*)\/(\d+)$/.exec(text) ?? [];
  const count = Number(total);
  const ranges = list.split(',').map((range) => range.split('-').map(Number));
  if (!(count <= MAX_SHARDS) || ranges.some(([from = 0, to = from]) => from > to || to >= count)) {
    throw new Refusal(
      `"${text}" names no shards. Write this gateway's shards, counted from 0, and then how many there are in all ` +
        `(${MAX_SHARDS} at most): 0/2, 0-3/8 or 4,6/8.`,
    );
  }
  const ids = ranges.flatMap(([from = 0, to = from]) => Array.from({ length: to - from + 1 }, (_, i) => from + i));
  return { ids: [...new Set(ids)], count };
}

/** Whether a place is these shards' to look after, by Discord's own rule. What has no server is shard 0's. */
export function servedBy(shards: Shards | undefined): (place?: Pick<Place, 'guildId'>) => boolean {
  if (!shards) return () => true;
  return (place) => shards.ids.includes(Number((BigInt(place?.guildId ?? 0) >> 22n) % BigInt(shards.count)));
}
