import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import type { Config } from '../../infra/config/config.js';
import type { Deadline, Person } from '../../infra/store/records.js';
import type { Schedule } from '../../infra/store/schedule-table.js';
import type { Store, Transaction, TransactionWork } from '../../infra/store/store.js';
import { agentNamed } from '../bindings/routing.js';
import { type ChannelAdapter, DeliveryFault } from '../delivery/adapter.js';
import { mention } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import { authorAndTime } from '../intake/compose.js';
import type { Access } from '../policy/access.js';
import type { Budgets } from '../policy/budgets.js';
import { ruleAgainst, stagesFor } from '../policy/tool-policy.js';
import type { Spawner } from '../subagents/spawner.js';
import type { Schedules } from './schedules.js';
import { nextAfter } from './timing.js';

interface Parts {
  store: Store;
  schedules: Schedules;
  spawner: Spawner;
  outbox: Outbox;
  access: Access;
  budgets: Budgets;
  config: Config;
  clock: Clock;
}

const DAY_MS = 86_400_000;

/** Turns a schedule that falls due into a run. The run and the next deadline are one commit, so it fires once. */
export class Firings {
  constructor(
    private readonly parts: Parts,
    private readonly adapter: ChannelAdapter,
  ) {}

  async prepare({ subject }: Deadline): Promise<TransactionWork<void>> {
    const { schedules, clock } = this.parts;
    const due = await this.parts.store.schedules.get(subject);
    if (!due) return () => {};
    const [fault, person] = await Promise.all([this.faultOfPlace(due), this.personNow(due)]);
    const views = !fault && (await this.adapter.isViewedBy(due.place, person));
    const nextAt = await nextAfter(due.timing, Math.max(clock.now(), due.nextAt));
    return async (tx) => {
      const schedule = await tx.schedules.get(subject);
      if (!schedule) return;
      tx.include({ tree: schedule.treeId });
      if (!fault)
        await this.fire(tx, schedule, person, views).catch((error: unknown) =>
          this.reportSkip(tx, schedule, error, nextAt),
        );
      schedules.plan(tx, schedule, fault === 'gone' ? undefined : nextAt);
    };
  }

  /** Nothing is spent on a result that has nowhere to go. */
  private async faultOfPlace({ place }: Schedule): Promise<DeliveryFault['kind'] | undefined> {
    try {
      if (place.guildId) await this.adapter.placeOf(place.id);
      return undefined;
    } catch (error) {
      if (error instanceof DeliveryFault && error.kind !== 'passing') return error.kind;
      throw error;
    }
  }

  private async personNow({ person, place }: Schedule): Promise<Person> {
    const roles = place.guildId ? await this.adapter.rolesOf(place.guildId, person.id) : [];
    const owner =
      place.kind === 'terminal' || (await this.parts.access.operatorIds(this.parts.store)).includes(person.id);
    return { ...person, roles, owner, absent: true };
  }

  private async fire(tx: Transaction, schedule: Schedule, person: Person, views: boolean): Promise<void> {
    const { spawner, access, clock } = this.parts;
    const { place, label, modes, told } = schedule;
    const parent = await tx.sessions.get(schedule.sessionKey);
    if (!parent) throw new Refusal('The session that made it is gone. Remove it, and make it again.');
    await this.requireRights(tx, person, schedule, parent.agentId);
    if (!views && !access.isOperator(person))
      throw new Refusal(`${mention(person.id)} can no longer view this channel.`);
    if (schedule.lastRunId && (await tx.runs.get(schedule.lastRunId))?.live)
      throw new Refusal('Its last run is still at work.');
    const task = `${schedule.task}\nA schedule has fired. Nobody is there to ask.`;
    const stamp = authorAndTime(person, clock.now());
    const { run } = await spawner.spawn(tx, { parent, person, place, task, stamp, label, modes, source: 'cron' });
    schedule.lastRunId = run.id;
    if (told && clock.now() - told.at > DAY_MS) schedule.told = undefined;
  }

  /** The person must still be one who could make this schedule, and have something left to spend. */
  private async requireRights(tx: Transaction, person: Person, { place }: Schedule, agentId: string): Promise<void> {
    const { access, budgets, config } = this.parts;
    const agent = agentNamed(config, agentId);
    const isOperator = access.isOperator(person);
    // Everybody in a server has its @everyone role.
    if (place.guildId && person.roles.length === 0) throw new Refusal(`${mention(person.id)} has left this server.`);
    const reason = await access.refusal(tx, person, place, agent);
    if (reason) throw new Refusal(`${mention(person.id)} may not use me here now: "${reason}"`);
    // A work mode narrows the run, and does not stop it.
    const stages = stagesFor(config, { agent, models: agent.model, place, isOperator, workMode: 'build' });
    const rule = ruleAgainst(stages, { name: 'cron' });
    if (rule) throw new Refusal(`For ${mention(person.id)}, the cron tool is now ${rule}.`);
    const spent = await budgets.spentToday(tx, person, place);
    if (spent) throw new Refusal(`Today's budget is used up (${spent.key}).`);
  }

  private async reportSkip(
    tx: Transaction,
    schedule: Schedule,
    error: unknown,
    nextAt: number | undefined,
  ): Promise<void> {
    const { outbox, clock } = this.parts;
    if (!(error instanceof Refusal)) throw error;
    if (schedule.told?.reason === error.message) return;
    schedule.told = { reason: error.message, at: clock.now() };
    const text = `⏰ The schedule **${literal(schedule.label)}** did not run. ${error.message}`;
    const rest = nextAt !== undefined && {
      footer: 'It will try again at its next time, without repeating this notice.',
      buttons: [{ label: 'Remove it', command: `/schedules --remove ${schedule.id}` }],
    };
    await outbox.say(tx, schedule.place, { text, ...rest }, { personId: schedule.person.id });
  }
}
