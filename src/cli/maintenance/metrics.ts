import { Counter, collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { rowsOf } from '../../app/upkeep/rows.js';
import type { Core } from '../../app/wiring.js';
import type { DailyUsage } from '../../infra/store/records.js';

export interface Metrics {
  contentType: string;
  read(): Promise<string>;
  stop(): void;
}

/** Each figure is read by index from what is under way, so what is merely stored costs nothing. */
export function watchMetrics({ store, config, clock }: Core): Metrics {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name: `heddle_${name}`, help, labelNames, registers });
  const runs = gauge('runs', 'Runs that have not ended.', 'status');
  const turns = gauge('lane_turns', 'Turns that have a slot (running) or wait for one (ready).', 'lane', 'state');
  const slots = gauge('lane_slots', 'Turns that can run at once.', 'lane');
  const backlog = gauge('outbox_pending', 'Posts that wait to be sent, apart from previews and card updates.');
  const age = gauge('outbox_oldest_seconds', 'How long the oldest of them has waited.');
  const failed = gauge('outbox_failed', 'Posts that were given up.');
  const tokens = gauge('tokens_today', 'Tokens used since midnight UTC, without cached input.');
  const usd = gauge('usd_today', 'What priced models have cost since midnight UTC.');
  const help = 'Runs that ended since this process started.';
  const ended = new Counter({ name: 'heddle_runs_ended_total', help, labelNames: ['status'], registers });
  for (const status of ['success', 'error', 'timeout', 'killed', 'unknown']) ended.inc({ status }, 0);
  slots.set({ lane: 'main' }, config.agents.defaults.maxConcurrent);
  slots.set({ lane: 'subagent' }, config.agents.defaults.subagents.maxConcurrent);

  async function measureWork(): Promise<void> {
    const [live, awake] = [await store.runs.live(), await store.sessions.awake()];
    for (const status of ['queued', 'running', 'waiting']) {
      runs.set({ status }, live.filter((run) => run.status === status).length);
    }
    for (const lane of ['main', 'subagent']) {
      const inLane = awake.filter(({ child }) => (child ? 'subagent' : 'main') === lane);
      for (const state of ['ready', 'running'])
        turns.set({ lane, state }, inLane.filter((s) => s.state === state).length);
    }
  }

  const givenUp = store.sql.selectFrom('outbox').select(({ fn }) => fn.countAll().as('count'));
  const countGivenUp = store.prepare(() => givenUp.where('failed', 'is not', null));
  async function measureOutbox(): Promise<void> {
    const pending = (await store.outbox.pending()).filter(({ provisional }) => !provisional);
    const now = clock.now();
    backlog.set(pending.length);
    age.set(pending.reduce((longest, { queuedAt = now }) => Math.max(longest, now - queuedAt), 0) / 1000);
    failed.set(Number((await countGivenUp())[0]?.count));
  }

  async function measureSpend(): Promise<void> {
    const today: DailyUsage[] = [];
    const day = new Date(clock.now()).toISOString().slice(0, 10);
    for await (const usage of rowsOf(store, store.usage, { prefix: `${day}:person:` })) today.push(usage);
    tokens.set(today.reduce((sum, usage) => sum + usage.tokens, 0));
    usd.set(today.reduce((sum, usage) => sum + usage.usd, 0));
  }

  return {
    contentType: registry.contentType,
    read: () => Promise.all([measureWork(), measureOutbox(), measureSpend()]).then(() => registry.metrics()),
    stop: store.listen((signal) => signal.kind === 'run-ended' && ended.inc({ status: signal.status })),
  };
}
