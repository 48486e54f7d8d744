import { compact } from '../src/base/text/shorten.js';
import { choice, defineCommand, type Reply, slashOnly } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { costOf, link, mention, timestamp, titleOf } from '../src/core/delivery/markup.js';
import { amountOf, type Meter } from '../src/core/policy/budgets.js';
import { type Spend, spendOn, topSpenders } from '../src/core/policy/spend-report.js';

const PERIODS = { Today: 1, 'Last 30 days': 30 };
const LISTED = 8;

const amountIn = ({ tokens, usd, unpriced }: Spend): string =>
  `${compact(tokens)} tokens${usd > 0 ? ` (${costOf(usd, unpriced > 0)})` : ''}`;

function cachedShare({ input, cached }: Spend, whose: 'your' | 'the'): string[] {
  if (input + cached === 0) return [];
  return [`${Math.round((100 * cached) / (input + cached))}% of ${whose} input came from the provider's cache.`];
}

const isOwn = ({ key }: Meter): boolean => key.startsWith('budget.user');

function budgetLine(meter: Meter): string {
  const left = amountOf(meter, Math.max(meter.limit - meter.used, 0));
  const whose = isOwn(meter) ? 'Your budget' : "This server's budget";
  return `${whose}: ${amountOf(meter, meter.used)} used of ${amountOf(meter, meter.limit)}, **${left} left**`;
}

async function ownUsage({ core: { store, budgets }, person, place, isOperator }: CommandContext): Promise<string> {
  const spend = await spendOn(store, budgets.lastDays(1), [`person:${person.id}`]);
  const meters = (await budgets.dailyMeters(store, person, place)).filter((meter) => !isOperator || !isOwn(meter));
  const spent = `You have used **${amountIn(spend)}** today.${isOperator ? ' Operators have no daily limit.' : ''}`;
  return [spent, ...meters.map(budgetLine), ...cachedShare(spend, 'your')].join('\n');
}

async function sessionName(context: CommandContext, key: string): Promise<string> {
  const session = await context.core.store.sessions.get(key);
  if (!session) return 'Work that has been erased';
  if (!(await context.mayName(session))) return "Work in a place that you can't view";
  const where = link(session.origin.id);
  const { child } = session;
  return child ? `${titleOf(child)} of ${mention(child.owner.id)} in ${where}` : `The conversation in ${where}`;
}

/** A period's total with its people, and then its runs. Neither is split by the end of a page. */
async function period(context: CommandContext, guildId: string, title: string, length: number): Promise<string[]> {
  const { store, budgets } = context.core;
  const days = budgets.lastDays(length);
  const total = await spendOn(store, days, [`guild:${guildId}`, `operators:${guildId}`]);
  const people = (await topSpenders(store, days, `member:${guildId}`, LISTED)).map(
    (spender) => `- ${mention(spender.id)} · ${amountIn(spender)}`,
  );
  const runs = await Promise.all(
    (await topSpenders(store, days, `session:${guildId}`, LISTED)).map(
      async (spender) => `- ${await sessionName(context, spender.id)} · ${amountIn(spender)}`,
    ),
  );
  const listOf = (heading: string, rows: string[]): string[] => (rows.length > 0 ? [heading, ...rows] : []);
  return [
    [`### ${title}: ${amountIn(total)}`, ...cachedShare(total, 'the'), ...listOf('**Who spent most**', people)],
    listOf('**On what**', runs),
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'));
}

async function serverUsage(context: CommandContext): Promise<string[]> {
  const { core, person, place } = context;
  const guildId = await context.moderatedServer();
  if (!context.isPrivate) throw slashOnly('usage');
  const meters = (await core.budgets.dailyMeters(core.store, person, place)).filter((meter) => !isOwn(meter));
  const lines = [...meters.map(budgetLine), "-# Operators' spend is listed below, and does not count against it."];
  for (const [title, length] of Object.entries(PERIODS)) lines.push(...(await period(context, guildId, title, length)));
  return lines;
}

export const usage = defineCommand({
  name: 'usage',
  description: "Your spend today and what is left, or for moderators the server's",
  options: { scope: choice('Your own, or who and what spent the most on this server', ['me', 'server']) },
  answer: 'private',
  forModerators: true,
  async run({ scope }, context): Promise<Reply> {
    const footer = `The day starts over ${timestamp(context.core.budgets.dayEnd())}.`;
    if (scope === 'server') return { text: '', lines: await serverUsage(context), footer };
    return { text: await ownUsage(context), footer };
  },
});
