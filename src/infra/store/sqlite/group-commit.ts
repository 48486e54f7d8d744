import { setImmediate as nextTick } from 'node:timers/promises';
import type { DriverTransaction } from '../driver.js';

type Work<T> = (transaction: DriverTransaction) => Promise<T>;
type Commit = <T>(work: Work<T>, durable: boolean) => Promise<T>;

interface WaitingTransaction {
  work: Work<unknown>;
  durable: boolean;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** Keeps a group to a few milliseconds, after which sockets and timers get their turn. */
const MAX_JOBS = 50;

/**
 * Runs transactions in order, and has those that wait together share one commit, which costs more than all the rest
 * of a transaction. Each still takes effect whole or not at all, and learns of it only after the commit.
 */
export class GroupCommit {
  private readonly waiting: WaitingTransaction[] = [];
  private isDraining = false;

  constructor(private readonly commit: Commit) {}

  run<T>(work: Work<T>, durable: boolean): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.waiting.push({ work, durable, resolve, reject });
      if (!this.isDraining) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.isDraining = true;
    while (this.waiting.length > 0) {
      await nextTick();
      const jobs = this.waiting.splice(0, MAX_JOBS);
      try {
        const durable = jobs.some((job) => job.durable);
        for (const settle of await this.commit((shared) => runEach(jobs, shared), durable)) settle();
      } catch (error) {
        for (const job of jobs) job.reject(error);
      }
    }
    this.isDraining = false;
  }
}

async function runEach(jobs: WaitingTransaction[], shared: DriverTransaction): Promise<(() => void)[]> {
  const outcomes: (() => void)[] = [];
  for (const job of jobs) {
    if (jobs.length > 1) shared.send('savepoint job', []);
    try {
      const value = await job.work(shared);
      outcomes.push(() => job.resolve(value));
    } catch (error) {
      if (jobs.length === 1) throw error;
      // A full disk or a lost connection has ended the whole transaction, and is the fault worth reporting.
      await shared.query('rollback to savepoint job', []).catch(() => Promise.reject(error));
      outcomes.push(() => job.reject(error));
    }
    if (jobs.length > 1) shared.send('release savepoint job', []);
  }
  return outcomes;
}
