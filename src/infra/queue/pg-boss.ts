import { setTimeout as delay } from 'node:timers/promises';
import { type Job as BossJob, PgBoss, type Queue } from 'pg-boss';
import type { Logger } from 'pino';
import { Background } from '../../base/background.js';
import { messageOf } from '../../base/errors.js';
import type { Config } from '../config/config.js';
import type { Query } from '../store/driver.js';
import { LOCKS, type PostgresPool } from '../store/postgres/pool.js';
import type { SessionKey } from '../store/records.js';
import type { Store, StoreReader, Transaction } from '../store/store.js';
import { Affinity } from './affinity.js';
import { type Job, jobFor, type Runner, type Scheduler } from './scheduler.js';

type LaneName = Job['lane'];
interface Parts {
  store: Store;
  pool: PostgresPool;
  processId: number;
  config: Config;
  log: Logger;
  /** The most turns of each lane that this process runs at once. */
  slots?: number;
}

const LANES = ['main', 'subagent'] as const;
const TICK_MS = 1000;
const RETRY_MS = 2000;
/** After an outage every heartbeat is late. Nobody is taken for dead until the living have had this long to beat. */
const CALM_MS = 4000;
/** One active job for each session. A job ends by being deleted, so it never fails for good. */
const QUEUE: Omit<Queue, 'name'> = {
  policy: 'singleton',
  heartbeatSeconds: 10,
  retryLimit: 1_000_000,
  expireInSeconds: 14 * 86_400,
  // A job that waits must outlast any downtime.
  retentionSeconds: 10 * 365 * 86_400,
};
const WAITING = `pgboss.job where state < 'active' and not blocked`;
/** Priorities count rounds downwards. A job joins the round being served, or the one after its person's last. */
const NEXT_ROUND = `select least(coalesce(max(priority), 0), min(priority) filter (where data->>'personId' = $2) - 1)
  as priority from ${WAITING} and name = $1`;
/** A younger job is about to be taken by some worker. */
const OTHERS_WAIT = `select 1 from ${WAITING} and name = $1 and data->>'personId' <> $2
  and created_on < now() - interval '250 milliseconds' limit 1`;
const POSITION = `with own as (select name, priority, created_on from ${WAITING} and singleton_key = $1 limit 1)
  select name, (select count(*)::int from pgboss.job where name = own.name and state = 'active') as active,
    (select count(*)::int from ${WAITING} and name = own.name
      and (-priority, created_on) <= (-own.priority, own.created_on)) as position from own`;

const through = (query: Query): { executeSql(sql: string, values?: unknown[]): Promise<{ rows: unknown[] }> } => ({
  executeSql: async (sql, values = []) => ({ rows: await query(sql, values) }),
});

/** The scheduler of a cluster. pg-boss holds the jobs, watches their heartbeats, and hands on those of the dead. */
export class BossScheduler implements Scheduler {
  private readonly caps: Record<LaneName, number>;
  private readonly held = { main: new Set<BossJob<Job>>(), subagent: new Set<BossJob<Job>>() };
  private readonly turns = new Map<SessionKey, Promise<unknown>>();
  private readonly filling = new Set<LaneName>();
  /** The lanes that had news while they were being filled. */
  private readonly toFillAgain = new Set<LaneName>();
  private readonly background: Background;
  private readonly upkeep: Background;
  private readonly affinity: Affinity;
  private runner?: Runner;

  private constructor(
    private readonly boss: PgBoss,
    private readonly parts: Parts,
  ) {
    const { maxConcurrent, subagents } = parts.config.agents.defaults;
    this.caps = { main: maxConcurrent, subagent: subagents.maxConcurrent };
    this.background = new Background(parts.log);
    this.upkeep = new Background(parts.log);
    this.affinity = new Affinity(parts.store, parts.processId);
  }

  /** It lasts until the store is closed. */
  static async open(parts: Parts): Promise<BossScheduler> {
    const { pool, log } = parts;
    const unused = { supervise: false, schedule: false, registerInstance: false };
    const boss = new PgBoss({ db: { executeSql: pool.execute }, monitorIntervalSeconds: 1, ...unused });
    boss.on('error', (error) => log.warn({ reason: messageOf(error) }, 'the job queue had a fault'));
    pool.closed.addEventListener('abort', () => void boss.stop({ graceful: false }).catch(() => {}));
    // Two processes that make its tables at once would collide.
    await pool.exclusively(LOCKS.setUp, async () => {
      await boss.start();
      for (const lane of LANES) await boss.createQueue(lane, QUEUE);
    });
    // Fills its cache of queues, which it would otherwise do in the middle of a transaction.
    for (const lane of LANES) await boss.findJobs(lane, { key: '-' });
    return new BossScheduler(boss, parts);
  }

  async enqueue(tx: Transaction, job: Job): Promise<void> {
    const { lane, personId, sessionKey: singletonKey } = job;
    const priority = (await tx.query(NEXT_ROUND, [lane, personId]))[0]?.priority as number;
    await this.boss.send(lane, job, { singletonKey, priority, group: { id: lane }, db: through(tx.query) });
    tx.signal({ kind: 'job', lane });
  }

  async start(runner: Runner): Promise<void> {
    const { store } = this.parts;
    await store.transaction('shared', (tx) => this.enqueueStored(tx));
    this.runner = runner;
    store.listen((signal) => {
      if (signal.kind === 'job') this.fill(signal.lane);
      if (signal.kind === 'hand-over' && signal.worker === this.parts.processId) {
        this.accept(signal.lane, signal.job as BossJob<Job>);
      }
      if (signal.kind === 'resync')
        this.background.run(() => store.transaction('shared', (tx) => this.enqueueStored(tx)));
    });
    this.everyTick(() => this.beat());
    this.everyTick(() => this.takeOver());
  }

  async stop(): Promise<void> {
    await this.background.stop();
    await this.upkeep.stop();
  }

  async othersWait(tx: Transaction, { lane, personId }: Job): Promise<boolean> {
    return (await tx.query(OTHERS_WAIT, [lane, personId])).length > 0;
  }

  /** Only while its lane is full: otherwise a worker is about to take it. */
  async position(db: StoreReader, sessionKey: SessionKey): Promise<number | undefined> {
    const rows = await db.query(POSITION, [sessionKey]);
    const [found] = rows as { name: LaneName; active: number; position: number }[];
    return found && found.active + found.position > this.caps[found.name] ? found.position : undefined;
  }

  /** A store that was moved here, or restored, has sessions that are awake and have no job. */
  private async enqueueStored(tx: Transaction): Promise<void> {
    const jobs = await tx.query(`select singleton_key from pgboss.job where state <= 'active'`, []);
    const queued = new Set(jobs.map((job) => job.singleton_key));
    for (const session of await tx.sessions.awake()) {
      if (!queued.has(session.key)) await this.enqueue(tx, jobFor(session, session.turn?.requester.id ?? ''));
    }
  }

  private everyTick(work: () => Promise<void>): void {
    const { pool, log } = this.parts;
    const { signal } = this.upkeep;
    this.upkeep.run(async () => {
      while (!pool.closed.aborted) {
        await work().catch((err: unknown) => {
          pool.troubledAt = performance.now();
          log.debug({ err }, 'the job queue could not be looked after');
        });
        await delay(TICK_MS, undefined, { signal });
      }
    });
  }

  private async beat(): Promise<void> {
    for (const lane of LANES) if (this.held[lane].size > 0) await this.boss.touch(lane, [...this.held[lane]]);
  }

  private async takeOver(): Promise<void> {
    if (performance.now() - this.parts.pool.troubledAt > CALM_MS) await this.boss.supervise();
    for (const lane of LANES) this.fill(lane);
  }

  /** pg-boss's own workers poll a backlog, and count a cap without a lock. So jobs are fetched here, under one. */
  private fill(lane: LaneName): void {
    if (this.filling.has(lane)) return void this.toFillAgain.add(lane);
    const { pool, slots = Infinity } = this.parts;
    const groupConcurrency = this.caps[lane];
    const batchSize = Math.min(slots, groupConcurrency) - this.held[lane].size;
    if (batchSize <= 0) return;
    this.background.run(async () => {
      this.filling.add(lane);
      try {
        const jobs = await pool.exclusively(LOCKS.queue, (query) =>
          this.boss.fetch<Job>(lane, { batchSize, groupConcurrency, db: through(query) }),
        );
        if (this.background.signal.aborted && jobs.length > 0) return await this.giveBack(lane, jobs);
        for (const job of jobs) this.background.run(() => this.hold(lane, job));
      } finally {
        this.filling.delete(lane);
        if (this.toFillAgain.delete(lane)) this.fill(lane);
      }
    });
  }

  /** It has a slot in its lane already, so it runs here even beyond this worker's own slots. */
  private accept(lane: LaneName, job: BossJob<Job>): void {
    if (!this.background.signal.aborted) return this.background.run(() => this.hold(lane, job));
    // If this fails too, the job's heartbeat is missed, which comes to the same.
    this.giveBack(lane, [job]).catch(() => {});
  }

  private async hold(lane: LaneName, job: BossJob<Job>): Promise<void> {
    const { store, pool, log } = this.parts;
    const { signal } = this.background;
    const { sessionKey } = job.data;
    this.held[lane].add(job);
    const turn = this.run(job, this.turns.get(sessionKey));
    const settled = turn.catch(() => {});
    this.turns.set(sessionKey, settled);
    try {
      const worker = await turn;
      if (worker !== undefined) {
        const { id, retryCount, data } = job;
        return store.signal({ kind: 'hand-over', worker, lane, job: { id, retryCount, data } });
      }
      await pool.retry(() => this.boss.deleteJob(lane, job));
      // What it suspended is queued behind this job, and is for the others now.
      if (signal.aborted) store.signal({ kind: 'job', lane });
    } catch (error) {
      log.error({ err: error, sessionKey }, 'a turn could not be stored; trying again');
      await delay(RETRY_MS, undefined, { signal }).catch(() => {});
      await this.giveBack(lane, [job]);
    } finally {
      if (this.turns.get(sessionKey) === settled) this.turns.delete(sessionKey);
      this.held[lane].delete(job);
      this.fill(lane);
    }
  }

  /** Runs a job's turn, or returns the worker that should. */
  private async run({ data, retryCount }: BossJob<Job>, earlier?: Promise<unknown>): Promise<number | undefined> {
    const { store } = this.parts;
    const { sessionKey } = data;
    const session = await store.sessions.get(sessionKey);
    // A job that has come back was not taken by that worker, or not finished.
    const worker = session && retryCount === 0 ? await this.affinity.homeOf(session) : undefined;
    if (worker !== undefined) return worker;
    if (session?.turn)
      store.driver.broadcast({ kind: 'moved', scope: session.workbench ?? session.runId ?? session.id });
    // Whoever had it before may only have been paused, and may be this very process.
    if (session?.state === 'running') store.signal({ kind: 'abort', sessionKey, epoch: session.epoch });
    await earlier;
    await this.runner?.(sessionKey, session?.treeId);
    if (session?.child) await this.affinity.noteTurn(sessionKey);
    return undefined;
  }

  private async giveBack(lane: LaneName, jobs: BossJob<Job>[]): Promise<void> {
    await this.parts.pool.retry(() => this.boss.fail(lane, jobs));
    this.parts.store.signal({ kind: 'job', lane });
  }
}
