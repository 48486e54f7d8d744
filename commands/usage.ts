import { compact } from '../src/base/text/shorten.js';
import { defineCommand } from '../src/core/commands/command.js';
import { dollars, timestamp } from '../src/core/delivery/markup.js';
import { amountOf } from '../src/core/policy/budgets.js';

export const usage = defineCommand({
  name: 'usage',
  description: "Today's spend, and what is left",
  options: {},
  answer: 'private',
  async run(_, { core: { store, budgets }, person, place, isOperator }) {
    const { tokens, usd, input = 0, cached = 0 } = await budgets.today(store, `person:${person.id}`);
    const meters = await budgets.dailyMeters(store, person, place);
    const lines = meters.flatMap((meter) => {
      const isOwn = meter.key.startsWith('budget.user');
      if (isOwn && isOperator) return [];
      const [used, limit, left] = [meter.used, meter.limit, Math.max(meter.limit - meter.used, 0)].map((n) =>
        amountOf(meter, n),
      );
      return `${isOwn ? 'Your budget' : "This server's budget"}: ${used} used of ${limit}, **${left} left**`;
    });
    const spent = `You have used **${compact(tokens)} tokens**${usd > 0 ? ` (${dollars(usd)})` : ''} today.`;
    const exempt = isOperator ? ' Operators have no daily limit.' : '';
    const share = `${Math.round((100 * cached) / (input + cached))}% of your input came from the provider's cache.`;
    return {
      text: [spent + exempt, ...(input + cached > 0 ? [share] : []), ...lines].join('\n'),
      footer: `The day starts over ${timestamp(budgets.dayEnd())}.`,
    };
  },
});
