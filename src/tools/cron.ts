import { z } from 'zod';
import type { Clock } from '../base/clock.js';
import { Refusal } from '../base/errors.js';
import { cleanHistory } from '../base/text/clean.js';
import { literal } from '../base/text/markdown.js';
import { oneLine } from '../base/text/shorten.js';
import { timestamp } from '../core/delivery/markup.js';
import type { Access } from '../core/policy/access.js';
import { modesInForce } from '../core/policy/modes.js';
import type { Schedules } from '../core/schedules/schedules.js';
import { describeTiming, parseTiming } from '../core/schedules/timing.js';
import { defineTool, type Tool, type ToolContext } from '../core/turns/tool.js';
import type { Config } from '../infra/config/config.js';
import type { Schedule } from '../infra/store/schedule-table.js';
import type { Store, Transaction } from '../infra/store/store.js';

interface Parts {
  store: Store;
  config: Config;
  schedules: Schedules;
  access: Access;
  secrets: readonly string[];
  clock: Clock;
}

const TASK_CHARS = 4000;
const text = z.string().optional();
const schema = z.object({
  action: z.enum(['add', 'list', 'remove']).describe('add needs task, and one of at, every and cron'),
  task: text.describe('Must stand alone'),
  at: text.describe('Once: an ISO time, or a delay such as 20m'),
  every: text.describe('An interval such as 2h'),
  cron: text.describe('Five fields'),
  tz: text.describe('IANA time zone'),
  id: text.describe('For remove'),
});
type Args = z.output<typeof schema>;

const rowOf = ({ id, timing, nextAt, person, task }: Schedule): string =>
  JSON.stringify({
    id,
    when: describeTiming(timing),
    next: new Date(nextAt),
    for: person.name,
    task: oneLine(task, 500),
  });

export function cronTool({ store, config, schedules, access, secrets, clock }: Parts): Tool {
  /** Checked before anybody is asked, and again when they have said yes. */
  async function draft(args: Args, { session, turn }: ToolContext): Promise<Omit<Schedule, 'id'>> {
    const task = args.task?.trim();
    const person = turn.requester;
    const place = turn.audience ?? turn.place;
    if (!task || task.length > TASK_CHARS) throw new Refusal(`add needs a task of 1 to ${TASK_CHARS} characters.`);
    const { timing, firstAt: nextAt } = await parseTiming(args, clock.now());
    const { treeId, key: sessionKey } = session;
    await schedules.requireRoom(store, treeId, place, person);
    const label = oneLine(cleanHistory(task, secrets), 60);
    const modes = await modesInForce(store, { config }, session, place);
    return { treeId, sessionKey, place, person, task, label, timing, nextAt, modes };
  }

  async function remove(tx: Transaction, id: string, { session, turn: { requester } }: ToolContext): Promise<string> {
    const schedule = await tx.schedules.get(id);
    if (schedule?.treeId !== session.treeId)
      throw new Refusal('This conversation has no schedule with that id. Use list.');
    if (schedule.person.id !== requester.id && !access.isOperator(requester))
      throw new Refusal("That schedule is somebody else's. A moderator can remove it with /schedules.");
    schedules.remove(tx, schedule, requester.id);
    return 'Removed.';
  }

  return defineTool({
    name: 'cron',
    description: 'Schedule a reminder or a task, which a sub-agent will do and post here. The requester confirms it.',
    schema,
    effect: 'change',
    async needs(args, context) {
      if (args.action !== 'add') return undefined;
      const { timing, nextAt } = await draft(args, context);
      const when = `${literal(describeTiming(timing))}, starting ${timestamp(nextAt, 'f')}`;
      return { from: 'requester', reason: `it adds a schedule: ${when}` };
    },
    async run(args, context) {
      switch (args.action) {
        case 'add': {
          const fields = await draft(args, context);
          return `Added ${rowOf(await context.commit((tx) => schedules.add(tx, fields)))}`;
        }
        case 'list':
          return (await store.schedules.inConversation(context.session.treeId)).map(rowOf).join('\n') || 'None.';
        case 'remove':
          return context.commit((tx) => remove(tx, args.id ?? '', context));
      }
    },
  });
}
