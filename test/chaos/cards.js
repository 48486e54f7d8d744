// Reads cards as a person would.
import { setTimeout as delay } from 'node:timers/promises';
import { textOf } from '../../dist/src/stand-ins/discord/stand-in.js';

import { command } from './command.js';

const STATUS = /\*\*(Queued|Running|Waiting|Done|Answered|Failed|Timed out|Stopped|Lost)\*\*/;
const TOTALS = /[^·\n]+ · [^·\n]+ tokens?/;

/** One entry for each sub-agent that a card shows: its own, or those that share it. */
export function shownOn(message) {
  const [{ title = '', description = '', footer } = {}] = message.embeds;
  const isShared = /^\d+ sub-agents/.test(title);
  const rows = isShared ? description.split('\n') : [`${title} ${description}\n${footer?.text}`];
  const buttons = message.components.flatMap(({ components }) => components);
  return rows.flatMap((row) => {
    const [, number, id] = /#(\d+) (?:task-)?(m\d+[ab]?)\b/.exec(row) ?? [];
    if (!id) return [];
    const button = (name) => buttons.find(({ label }) => label === (isShared ? `${name} #${number}` : name))?.custom_id;
    return {
      id,
      number,
      message,
      status: STATUS.exec(row)?.[1],
      totals: TOTALS.exec(isShared ? row : (footer?.text ?? ''))?.[0].trim(),
      ownerId: /for <@(\d+)>/.exec(description)?.[1],
      stop: button('Stop'),
      resume: button('Resume'),
    };
  });
}

/** At rest, each card must come to show the time and spend that `/subagents info` gives. Returns the faults. */
export async function compareTotals({ discord, cards, patienceMs }) {
  const faults = [];
  const deadline = Date.now() + patienceMs;
  for (const { id, number, message } of cards) {
    for (;;) {
      const info = textOf(await command(discord, message.channel, 'subagents info', { target: `#${number}` }));
      const { totals } = shownOn(message).find((shown) => shown.id === id);
      if (totals?.split(' · ').every((total) => info.includes(`: ${total}`))) break;
      if (Date.now() > deadline) {
        faults.push(['untrue', `the card of ${id} shows "${totals}", and info says ${JSON.stringify(info)}`, id]);
        break;
      }
      await delay(200);
    }
  }
  return faults;
}
