import { Refusal } from '../src/base/errors.js';
import { literal } from '../src/base/text/markdown.js';
import { oneLine } from '../src/base/text/shorten.js';
import { choice, defineCommand, name } from '../src/core/commands/command.js';
import { filterAsync, type Here } from '../src/core/commands/here.js';
import { link, mention, timestamp } from '../src/core/delivery/markup.js';
import { isOpenTo } from '../src/core/policy/access.js';
import { describeTiming } from '../src/core/schedules/timing.js';
import type { Schedule } from '../src/infra/store/schedule-table.js';

const BUTTONS = 5;

const mayRemove = async (here: Here, { person, place }: Schedule): Promise<boolean> =>
  here.owns(person) || here.moderates(place);

/** Whether the answer may name it: a public one is read by everybody here. */
const mayName = async (here: Here, { place }: Schedule): Promise<boolean> =>
  here.isPrivate ? here.core.access.views(here.caller, place) : isOpenTo(place, here.place);

async function ofConversation(here: Here): Promise<Schedule[]> {
  return filterAsync(await here.core.store.schedules.inConversation(here.tree), (one) => mayName(here, one));
}

/** The caller's own on this server, and those in the channels that they moderate. */
async function removable(here: Here): Promise<Schedule[]> {
  const { guildId } = here.place;
  const all = guildId ? await here.core.store.schedules.onServer(guildId) : await ofConversation(here);
  return filterAsync(all, (one) => mayRemove(here, one));
}

async function remove(here: Here, id: string): Promise<string> {
  const { store, schedules } = here.core;
  const schedule = [...(await removable(here)), ...(await ofConversation(here))].find((one) => one.id === id);
  if (!schedule) throw new Refusal(`There is no schedule "${literal(oneLine(id, 40))}" here. See \`/schedules\`.`);
  if (!(await mayRemove(here, schedule)))
    throw new Refusal(`Only ${mention(schedule.person.id)} or a moderator can remove that schedule.`);
  await store.transaction({ tree: schedule.conversationId }, (tx) => schedules.remove(tx, schedule, here.person.id));
  return `🗑️ Removed the schedule${(await mayName(here, schedule)) ? ` **${literal(schedule.label)}**` : ''}.`;
}

export const schedules = defineCommand({
  name: 'schedules',
  description: 'List scheduled runs, or remove one',
  options: {
    remove: name('The schedule to remove', async (typed, here) =>
      (await removable(here))
        .map(({ id, label, person }) => ({ name: oneLine(`${id} · ${label} · ${person.name}`, 100), value: id }))
        .filter((offer) => offer.name.toLowerCase().includes(typed.toLowerCase())),
    ),
    scope: choice('Here, or all that you can remove on this server', ['here', 'server']),
  },
  answer: 'private',
  forModerators: true,
  async run({ remove: named, scope }, here) {
    // Typed, the option's name comes as the first word of its value.
    if (named) return remove(here, named.toLowerCase().replace(/^remove /, ''));
    if (scope === 'server' && !here.isPrivate)
      throw new Refusal('That answer is private. Pick `/schedules` from the slash menu.');
    const found = await (scope === 'server' ? removable(here) : ofConversation(here));
    if (found.length === 0) return 'No schedules here. To make one, tell me what to do and when.';
    found.sort((a, b) => a.nextAt - b.nextAt);
    const lines = found.map(({ id, label, timing, nextAt, person, place }) => {
      const when = `${literal(describeTiming(timing))} · next ${timestamp(nextAt)}`;
      return `\`${id}\` **${literal(label)}** · ${when} · ${mention(person.id)} in ${link(place.id)}`;
    });
    const buttons = (await filterAsync(found, (one) => mayRemove(here, one)))
      .slice(0, BUTTONS)
      .map(({ id, label }) => ({
        label: `Remove ${id}: ${oneLine(label, 24)}`,
        command: `/schedules --remove ${id}`,
      }));
    return { text: '', lines, buttons };
  },
});
