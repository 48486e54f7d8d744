// The few pieces of Discord's Markdown that the core writes. Other channels translate them.

import { literal } from '../../base/text/markdown.js';
import { compact } from '../../base/text/shorten.js';
import type { Usage } from '../../infra/models/types.js';
import type { Child, ConversationId, PersonId } from '../../infra/store/records.js';

/** Stands for whoever acts from the command line, and so has no Discord id. */
export const AT_THE_HOST = 'operator';

export const mention = (id: PersonId): string => (id === AT_THE_HOST ? 'an operator' : `<@${id}>`);
export const link = (id: ConversationId): string => `<#${id}>`;
/** `R` is relative ("in 5 minutes"), `f` a date and time. Each reader sees their own time zone. */
export const timestamp = (at: number, style: 'R' | 'f' = 'R'): string => `<t:${Math.floor(at / 1000)}:${style}>`;

export const titleOf = (child: Child | undefined): string =>
  child ? `**#${child.number} ${literal(child.label)}**` : 'this conversation';

export const tokensOf = ({ input, output }: Usage): number => input + output;
export const dollars = (usd: number): string => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;

/** Dollars that may be only a part of what was spent. */
export const costOf = (usd: number, isPartial = false): string => (isPartial ? 'at least ' : '') + dollars(usd);

export function spendOf(usage: Usage): string {
  return `${compact(tokensOf(usage))} tokens${usage.usd === undefined ? '' : ` · ${costOf(usage.usd, usage.isPartlyPriced)}`}`;
}
