import type { Usage } from './types.js';

export const noUsage = (): Usage => ({ input: 0, output: 0, cached: 0 });

/** Whether some of its tokens are of a model that has no price. */
export const hasUnpriced = ({ input, output, cached, usd, isPartlyPriced = false }: Usage): boolean =>
  usd === undefined ? input + output + cached > 0 : isPartlyPriced;

export function addUsage(total: Usage, usage: Usage): void {
  const isPartial = hasUnpriced(total) || hasUnpriced(usage);
  total.input += usage.input;
  total.output += usage.output;
  total.cached += usage.cached;
  if (usage.usd !== undefined) total.usd = (total.usd ?? 0) + usage.usd;
  if (isPartial && total.usd !== undefined) total.isPartlyPriced = true;
}
