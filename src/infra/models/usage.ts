import type { Usage } from './types.js';

export const noUsage = (): Usage => ({ input: 0, output: 0, cached: 0 });

export function addUsage(total: Usage, usage: Usage): void {
  total.input += usage.input;
  total.output += usage.output;
  total.cached += usage.cached;
  if (usage.usd !== undefined) total.usd = (total.usd ?? 0) + usage.usd;
}
