import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';

/** Owns work that nobody awaits: logs its faults, and waits for it at shutdown. */
export class Background {
  private readonly tasks = new Set<Promise<void>>();
  private readonly stopping = new AbortController();
  /** Aborted by `stop`. */
  readonly signal = this.stopping.signal;

  constructor(private readonly log: Logger) {
    setMaxListeners(0, this.signal);
  }

  run(work: () => Promise<unknown>): void {
    if (this.signal.aborted) return;
    const task: Promise<void> = work()
      .then(
        () => {},
        (error: unknown) => {
          if (!this.signal.aborted) this.log.error({ err: error }, 'background work failed');
        },
      )
      .finally(() => this.tasks.delete(task));
    this.tasks.add(task);
  }

  /** Resolves when nothing is under way. */
  async settled(): Promise<void> {
    while (this.tasks.size > 0) await Promise.all(this.tasks);
  }

  stop(): Promise<void> {
    this.stopping.abort();
    return this.settled();
  }
}
