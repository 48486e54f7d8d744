import type { Logger } from 'pino';
import { Background } from '../../base/background.js';
import { type Clock, sleep } from '../../base/clock.js';
import type { Config } from '../config/config.js';
import type { SessionKey } from '../store/records.js';
import type { Store, StoreReader, Transaction } from '../store/store.js';
import { Lane } from './lane.js';
import { type Job, jobFor, type Runner, type Scheduler } from './scheduler.js';

const RETRY_MS = 2000;

/** The scheduler of a single process. Its queues are only a cache of the sessions that the store has awake. */
export class LocalScheduler implements Scheduler {
  private readonly lanes: Record<Job['lane'], Lane>;
  private readonly background: Background;
  private runner?: Runner;

  constructor(private readonly parts: { store: Store; config: Config; clock: Clock; log: Logger }) {
    const { maxConcurrent, subagents } = parts.config.agents.defaults;
    this.lanes = { main: new Lane(maxConcurrent), subagent: new Lane(subagents.maxConcurrent) };
    this.background = new Background(parts.log);
  }

  async enqueue(tx: Transaction, job: Job): Promise<void> {
    tx.afterCommit(() => this.add(job));
  }

  async start(runner: Runner): Promise<void> {
    this.runner = runner;
    this.parts.store.listen(({ kind }) => kind === 'resync' && this.background.run(() => this.wakeStored()));
    await this.wakeStored();
  }

  stop(): Promise<void> {
    return this.background.stop();
  }

  othersWait(_tx: Transaction, { lane, personId }: Job): boolean {
    return this.lanes[lane].othersWait(personId);
  }

  position(_db: StoreReader, sessionKey: SessionKey): number | undefined {
    return this.lanes.main.position(sessionKey) ?? this.lanes.subagent.position(sessionKey);
  }

  private async wakeStored(): Promise<void> {
    const sessions = await this.parts.store.sessions.awake();
    for (const session of sessions.sort((a, b) => Number(!a.turn) - Number(!b.turn) || a.activeAt - b.activeAt)) {
      this.add(jobFor(session, (session.turn?.requester ?? session.child?.owner)?.id ?? ''));
    }
  }

  private add(job: Job): void {
    this.lanes[job.lane].add(job);
    this.fill(job.lane);
  }

  private fill(name: Job['lane']): void {
    const { runner, background, parts } = this;
    const lane = this.lanes[name];
    while (runner && !background.signal.aborted) {
      const job = lane.take();
      if (!job) return;
      background.run(async () => {
        try {
          await runner(job.sessionKey);
        } catch (error) {
          parts.log.error({ err: error, sessionKey: job.sessionKey }, 'a turn could not be stored; trying again');
          await sleep(parts.clock, RETRY_MS, background.signal);
          lane.add({ ...job, lane: name });
        } finally {
          lane.running.delete(job.sessionKey);
          this.fill(name);
        }
      });
    }
  }
}
