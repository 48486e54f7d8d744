import { setImmediate as nextTick } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Clock } from '../config/clock.js';
import type { Deadline, DeadlineKind } from '../store/records.js';
import type { Store } from '../store/store.js';
import { deadlineKey } from '../store/tables.js';
import { Background } from './background.js';

/**
 * A plain function runs in the transaction that removes its deadline, so exactly once. `prepare` is for work that
 * must await something else: it runs first, perhaps more than once, and returns what to do in that transaction.
 */
export type DeadlineHandler =
  ((deadline: Deadline) => Promise<void>) | { prepare(deadline: Deadline): Promise<() => Promise<void> | void> };

const AT_ONCE = 16;
const RETRY_MS = 5000;
/** Timers stand still while a machine sleeps, and can't be set far ahead. */
const LONGEST_WAIT_MS = 30_000;

/** Acts on stored deadlines: at start-up, and whenever the next falls due. */
export class Reconciler {
  private readonly background: Background;
  private readonly handling = new Set<string>();
  private alarm?: { at: number; cancel(): void };

  constructor(
    private readonly parts: { store: Store; clock: Clock; log: Logger },
    private readonly handlers: Partial<Record<DeadlineKind, DeadlineHandler>>,
  ) {
    this.background = new Background(parts.log);
  }

  start(): void {
    this.parts.store.listen((signal) => {
      if (signal.kind === 'deadline') this.wakeAt(signal.dueAt);
      if (signal.kind === 'resync') this.wakeAt(0);
    });
    this.wakeAt(0);
  }

  stop(): Promise<void> {
    this.alarm?.cancel();
    return this.background.stop();
  }

  private wakeAt(at: number): void {
    if (this.background.signal.aborted || (this.alarm && this.alarm.at <= at)) return;
    const { clock } = this.parts;
    this.alarm?.cancel();
    const cancel = clock.after(Math.min(Math.max(0, at - clock.now()), LONGEST_WAIT_MS), () => {
      this.alarm = undefined;
      this.background.run(() => this.sweep());
    });
    this.alarm = { at, cancel };
  }

  private async sweep(): Promise<void> {
    const { store, clock } = this.parts;
    this.wakeAt(clock.now() + RETRY_MS);
    for (const deadline of await store.deadlines.earliest(AT_ONCE)) {
      if (deadline.dueAt > clock.now()) return this.wakeAt(deadline.dueAt);
      const key = deadlineKey(deadline);
      if (this.handling.has(key)) continue;
      this.handling.add(key);
      this.background.run(async () => {
        await this.handle(deadline).finally(() => this.handling.delete(key));
        this.wakeAt(0);
      });
      // People's messages go between the deadlines of a long backlog.
      await nextTick();
    }
  }

  private async handle(deadline: Deadline): Promise<void> {
    const { store, clock, log } = this.parts;
    const handler = this.handlers[deadline.kind];
    const unlessMoved = (work: () => Promise<void> | void): Promise<void> =>
      store.transaction(async () => {
        if ((await store.deadlines.get(deadlineKey(deadline)))?.dueAt !== deadline.dueAt) return;
        store.deadlines.clear(deadline.kind, deadline.subject);
        await work();
      });
    try {
      await unlessMoved(typeof handler === 'object' ? await handler.prepare(deadline) : () => handler?.(deadline));
    } catch (error) {
      log.error({ err: error, deadline: deadlineKey(deadline) }, 'a deadline could not be handled; trying again');
      await unlessMoved(() => store.deadlines.set({ ...deadline, dueAt: clock.now() + RETRY_MS }));
    }
  }
}
