import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { compact } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import type { Usage } from '../../infra/models/types.js';
import { addUsage, hasUnpriced } from '../../infra/models/usage.js';
import type { DailyUsage, Person, Place, Run, Session, SessionKey, Turn } from '../../infra/store/records.js';
import type { Store, StoreReader, Transaction } from '../../infra/store/store.js';
import { directTo } from '../bindings/routing.js';
import { dollars, link, timestamp, tokensOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from './access.js';
import type { Audit } from './audit.js';
import { ancestorsOf } from './relatives.js';

/** What has been spent against a limit. */
export interface Meter {
  /** The config key or the parameter that sets the limit. */
  key: string;
  used: number;
  limit: number;
}

interface Parts {
  store: Store;
  access: Access;
  outbox: Outbox;
  audit: Audit;
  config: Config;
  clock: Clock;
}

const DAY_MS = 86_400_000;
const WARN_AT_SHARES = [1, 0.8];

export const amountOf = ({ key }: Meter, amount: number): string =>
  key.endsWith('Usd') ? dollars(amount) : `${compact(amount)} tokens`;

const isSpent = ({ used, limit }: Meter): boolean => used >= limit;

const usedUp = (meter: Meter): string => `The budget of ${amountOf(meter, meter.limit)} (${meter.key}) is used up.`;

const dayOf = (at: number): string => new Date(at).toISOString().slice(0, 10);

function addToDay(day: DailyUsage, usage: Usage): DailyUsage {
  day.tokens += tokensOf(usage);
  day.usd += usage.usd ?? 0;
  if (hasUnpriced(usage)) day.unpriced = (day.unpriced ?? 0) + 1;
  day.input = (day.input ?? 0) + usage.input;
  day.cached = (day.cached ?? 0) + usage.cached;
  return day;
}

/** Counts spend in the commit that stores each model reply, and refuses the next call once a limit is reached. */
export class Budgets {
  constructor(private readonly parts: Parts) {}

  async require(session: Session, turn: Turn): Promise<void> {
    const { config } = this.parts;
    const ownSteps = session.child?.maxSteps ?? Infinity;
    const maxSteps = Math.min(ownSteps, config.budget.maxSteps);
    if (turn.steps >= maxSteps) {
      const key = ownSteps === maxSteps ? 'maxSteps' : 'budget.maxSteps';
      throw new Refusal(`It reached the limit of ${maxSteps} steps in one turn (${key}). Send a message to continue.`);
    }
    const daily = await this.dailyRefusal(this.parts.store, turn.requester, turn.place);
    if (daily) throw new Refusal(daily);
    const spent = (await this.runsAbove(this.parts.store, session)).flatMap((run) => this.runMeters(run)).find(isSpent);
    if (spent) throw new Refusal(`${usedUp(spent)} Send a message to continue.`);
  }

  /** Why this person can spend no more here today, if they can't. */
  async dailyRefusal(db: StoreReader, person: Person, place: Place): Promise<string | undefined> {
    const spent = await this.spentToday(db, person, place);
    return spent && `${usedUp(spent)} It starts over ${timestamp(this.dayEnd())}.`;
  }

  /** The daily budget that stops this person here, if one does. */
  async spentToday(db: StoreReader, person: Person, place: Place): Promise<Meter | undefined> {
    return this.parts.access.isOperator(person) ? undefined : (await this.dailyMeters(db, person, place)).find(isSpent);
  }

  async charge(tx: Transaction, session: Session, { requester, place }: Turn, usage: Usage): Promise<void> {
    for (const run of await this.runsAbove(tx, session)) {
      if (run.id === session.runId) addUsage(run.usage, usage);
      addUsage(run.treeUsage, usage);
    }
    const own = session.child && (await tx.sessions.get(session.key));
    for (const spender of own ? [own, ...(await ancestorsOf(tx, own, { withTopLevel: false }))] : []) {
      if (spender.child) addUsage(spender.totals.usage, usage);
    }
    await this.chargeDaily(tx, requester, place, usage, session.key);
  }

  /** Counts against the person's and the server's day. Spend outside any turn has no session. */
  async chargeDaily(tx: Transaction, requester: Person, place: Place, usage: Usage, key?: SessionKey): Promise<void> {
    const { guildId } = place;
    const payer = `${this.parts.access.isOperator(requester) ? 'operators' : 'guild'}:${guildId}`;
    // Always in this order, so that two transactions can't wait for each other's rows.
    const subjects = [`person:${requester.id}`];
    if (guildId) subjects.push(payer, `member:${guildId}:${requester.id}`);
    if (guildId && key) subjects.push(`session:${guildId}:${key}`);
    const rows = await Promise.all(subjects.map((subject) => this.today(tx, subject)));
    const guild = rows.find(({ subject }) => subject.startsWith('guild:'));
    const before = guild ? this.meters('guildDaily', guild) : [];
    for (const row of rows) tx.usage.put(addToDay(row, usage));
    if (!guild) return;
    for (const [i, meter] of this.meters('guildDaily', guild).entries()) {
      const passed = (share: number): boolean =>
        (before[i]?.used ?? 0) < meter.limit * share && meter.used >= meter.limit * share;
      const total = meter.key.endsWith('Usd') ? 'usd' : 'tokens';
      for (const mark of WARN_AT_SHARES) tx.usage.watch(guild, total, meter.limit * mark);
      const share = WARN_AT_SHARES.find(passed);
      if (share) await this.warn(tx, place, meter, share);
    }
  }

  async dailyMeters(db: StoreReader, person: Person, { guildId }: Place): Promise<Meter[]> {
    const own = this.meters('userDaily', await this.today(db, `person:${person.id}`));
    return guildId ? [...own, ...this.meters('guildDaily', await this.today(db, `guild:${guildId}`))] : own;
  }

  async today(db: StoreReader, subject: string): Promise<DailyUsage> {
    const day = dayOf(this.parts.clock.now());
    return (await db.usage.get(`${day}:${subject}`)) ?? { day, subject, tokens: 0, usd: 0 };
  }

  /** Today, and then the days before it. */
  lastDays(count: number): string[] {
    return Array.from({ length: count }, (_, ago) => dayOf(this.parts.clock.now() - ago * DAY_MS));
  }

  dayEnd(): number {
    return (Math.floor(this.parts.clock.now() / DAY_MS) + 1) * DAY_MS;
  }

  private runMeters({ treeUsage, maxTokens }: Run): Meter[] {
    const tokens = tokensOf(treeUsage);
    const own = maxTokens ? [{ key: 'maxTokens', used: tokens, limit: maxTokens }] : [];
    return [...own, ...this.meters('run', { tokens, usd: treeUsage.usd ?? 0 })];
  }

  private meters(scope: 'run' | 'userDaily' | 'guildDaily', spent: { tokens: number; usd: number }): Meter[] {
    const { budget } = this.parts.config;
    const tokens = { key: `budget.${scope}Tokens`, used: spent.tokens, limit: budget[`${scope}Tokens`] };
    const limit = budget[`${scope}Usd`];
    return limit ? [tokens, { key: `budget.${scope}Usd`, used: spent.usd, limit }] : [tokens];
  }

  /** The session's run, and those that share its spend. */
  private async runsAbove(db: StoreReader, { runId }: Session): Promise<Run[]> {
    const { runs } = db;
    const run = runId ? await runs.get(runId) : undefined;
    const above = await Promise.all((run?.lineage ?? []).map((id) => runs.get(id)));
    return [run, ...above].filter((found) => found !== undefined);
  }

  /** Tells the server's log channel and every operator. */
  private async warn(tx: Transaction, place: Place, meter: Meter, share: number): Promise<void> {
    const { access, outbox, audit } = this.parts;
    const news =
      `has used ${share * 100}% of its daily budget of ${amountOf(meter, meter.limit)} (${meter.key}). ` +
      `It starts over ${timestamp(this.dayEnd())}.`;
    const entry = { action: 'budget warning', guildId: place.guildId, key: meter.key, share };
    await audit.report(tx, entry, { place, text: `📊 This server ${news}` });
    const text = `📊 The server of ${link(place.parentId ?? place.id)} ${news}`;
    for (const personId of await access.operatorIds(tx)) {
      await outbox.say(tx, directTo(personId), { text });
    }
  }
}
