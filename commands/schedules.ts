import { Refusal } from '../src/base/errors.js';
import { literal } from '../src/base/text/markdown.js';
import { oneLine } from '../src/base/text/shorten.js';
import { choice, defineCommand, name, SERVER_ROWS, slashOnly } from '../src/core/commands/command.js';
import { type CommandContext, filterAsync } from '../src/core/commands/command-context.js';
import { link, mention, timestamp } from '../src/core/delivery/markup.js';
import { isOpenTo } from '../src/core/policy/access.js';
import { describeTiming } from '../src/core/schedules/timing.js';
import type { Schedule } from '../src/infra/store/schedule-table.js';

const BUTTONS = 5;

const mayRemove = async (context: CommandContext, { person, place }: Schedule): Promise<boolean> =>
  context.owns(person) || context.moderates(place);

/** Whether the answer may name it: a public one is read by everybody here. */
const mayName = async (context: CommandContext, { place }: Schedule): Promise<boolean> =>
  context.isPrivate ? context.core.access.views(context.caller, place) : isOpenTo(place, context.place);

async function ofConversation(context: CommandContext): Promise<Schedule[]> {
  return filterAsync(await context.core.store.schedules.inConversation(context.tree), (one) => mayName(context, one));
}

/** The caller's own on this server, and those in the channels that they moderate: all of this one's, and some others. */
async function removable(context: CommandContext): Promise<{ found: Schedule[]; isCut?: boolean }> {
  const { schedules: table } = context.core.store;
  const { guildId } = context.place;
  if (!guildId) return { found: await filterAsync(await ofConversation(context), (one) => mayRemove(context, one)) };
  const own = await table.of(guildId, context.person.id);
  const here = await table.inConversation(context.tree);
  const others = await table.onServer(guildId, SERVER_ROWS);
  const byId = new Map([...own, ...here, ...others].map((one) => [one.id, one]));
  const found = await filterAsync([...byId.values()], (one) => mayRemove(context, one));
  return { found, isCut: others.length === SERVER_ROWS };
}

/** Whether one of the caller's lists would show it. Of any other they must not learn that it exists. */
async function isInReach(context: CommandContext, schedule: Schedule): Promise<boolean> {
  const { guildId } = context.place;
  if (schedule.treeId === context.tree && (await mayName(context, schedule))) return true;
  return guildId !== undefined && schedule.place.guildId === guildId && mayRemove(context, schedule);
}

async function remove(context: CommandContext, id: string): Promise<string> {
  const { store, schedules } = context.core;
  const schedule = await store.schedules.get(id.replaceAll('\0', ''));
  if (!schedule || !(await isInReach(context, schedule)))
    throw new Refusal(`There is no schedule "${literal(oneLine(id, 40))}" here. See \`/schedules\`.`);
  if (!(await mayRemove(context, schedule)))
    throw new Refusal(`Only ${mention(schedule.person.id)} or a moderator can remove that schedule.`);
  await store.transaction({ tree: schedule.treeId }, (tx) => schedules.remove(tx, schedule, context.person.id));
  return `🗑️ Removed the schedule${(await mayName(context, schedule)) ? ` **${literal(schedule.label)}**` : ''}.`;
}

async function howToMakeOne(context: CommandContext): Promise<string> {
  const { core, person, place } = context;
  const isServed = (await core.access.standing(core.store, person, place)).kind === 'member';
  if (isServed && !(await core.toolbox.ruleAgainst(await context.subject(), person, place, 'cron'))) {
    return 'To make one, tell me what to do and when.';
  }
  return `You can't make one here${isServed ? '; `/tools` says why' : ''}.`;
}

export const schedules = defineCommand({
  name: 'schedules',
  description: 'List scheduled runs, or remove one',
  options: {
    remove: name('The schedule to remove', async (typed, context) =>
      (await removable(context)).found
        .map(({ id, label, person }) => ({ name: oneLine(`${id} · ${label} · ${person.name}`, 100), value: id }))
        .filter((offer) => offer.name.toLowerCase().includes(typed.toLowerCase())),
    ),
    scope: choice('Here, or all that you can remove on this server', ['here', 'server']),
  },
  answer: 'private',
  forModerators: true,
  async run({ remove: named, scope }, context) {
    if (named) return remove(context, named.toLowerCase());
    if (scope === 'server' && !context.isPrivate) throw slashOnly('schedules');
    const { found, isCut } = scope === 'server' ? await removable(context) : { found: await ofConversation(context) };
    const footer = isCut
      ? "Some of other people's may be left out. `/schedules` in a channel lists all of its own."
      : undefined;
    if (found.length === 0) return { text: `No schedules here. ${await howToMakeOne(context)}`, footer };
    found.sort((a, b) => a.nextAt - b.nextAt);
    const lines = found.map(({ id, label, timing, nextAt, person, place }) => {
      const when = `${literal(describeTiming(timing))} · next ${timestamp(nextAt)}`;
      return `\`${id}\` **${literal(label)}** · ${when} · ${mention(person.id)} in ${link(place.id)}`;
    });
    const buttons = (await filterAsync(found, (one) => mayRemove(context, one)))
      .slice(0, BUTTONS)
      .map(({ id, label }) => ({
        label: `Remove ${id}: ${oneLine(label, 24)}`,
        command: `/schedules --remove ${id}`,
      }));
    return { text: '', lines, buttons, footer };
  },
});
