import { setImmediate as nextTick } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Background } from '../../base/background.js';
import type { Clock } from '../../base/clock.js';
import type { Deadline, DeadlineKind, Place } from '../store/records.js';
import type { Store, Transaction, TransactionWork } from '../store/store.js';
import { deadlineKey, endOf } from '../store/tables.js';

/**
 * A plain function runs in the transaction that removes its deadline, so exactly once. `prepare` is for work that
 * must await something else: it runs first, perhaps more than once, and returns what to do in that transaction.
 * Its scope starts as `'shared'`, and the handler includes the tree that it finds the deadline to be about.
 */
export type DeadlineHandler =
  | ((tx: Transaction, deadline: Deadline) => Promise<void>)
  | { prepare(deadline: Deadline): Promise<TransactionWork<void>> };

interface Parts {
  store: Store;
  /** Whether a deadline with this place is this process's to handle. Without it, all are. */
  serves?: (place?: Place) => boolean;
  clock: Clock;
  log: Logger;
}

const AT_ONCE = 16;
/** A deadline that takes longer is waiting for something, such as Discord, and the others go past it. */
const SLOW_MS = 1000;
const RETRY_MS = 5000;
/** Timers stand still while a machine sleeps, and can't be set far ahead. */
const LONGEST_WAIT_MS = 30_000;

/** These are waits of seconds, and not times of day, so a clock that is set back must not prolong them. */
const SHORT_KINDS: DeadlineKind[] = ['access', 'command', 'export', 'route', 'thread', 'wait', 'wake'];
const LONGEST_SHORT_MS = 60_000;

/** Acts on stored deadlines: at start-up, and whenever the next falls due. */
export class Reconciler {
  private readonly background: Background;
  private readonly handling = new Map<string, { kind: DeadlineKind; since: number }>();
  private alarm?: { at: number; cancel(): void };
  /** At start-up, nothing is known of what the clock showed before. */
  private sweptAt = Infinity;

  constructor(
    private readonly parts: Parts,
    private readonly handlers: Record<DeadlineKind, DeadlineHandler>,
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

  private async sweep(limit = AT_ONCE): Promise<void> {
    const { store, clock, serves = () => true } = this.parts;
    this.wakeAt(clock.now() + RETRY_MS);
    if (clock.now() < this.sweptAt) await this.bringForward();
    this.sweptAt = clock.now();
    const deadlines = await store.deadlines.earliest(limit);
    const isStalled = this.stalled();
    const own = deadlines.filter((deadline) => serves(deadline.place) && !isStalled(deadline));
    for (const deadline of own.slice(0, AT_ONCE)) {
      if (deadline.dueAt > clock.now()) return this.wakeAt(deadline.dueAt);
      const key = deadlineKey(deadline);
      if (this.handling.has(key)) continue;
      this.handling.set(key, { kind: deadline.kind, since: clock.now() });
      this.background.run(async () => {
        await this.handle(deadline).finally(() => this.handling.delete(key));
        this.wakeAt(0);
      });
      // People's messages go between the deadlines of a long backlog.
      await nextTick();
    }
    const last = deadlines[limit - 1];
    if (own.length >= AT_ONCE) return this.wakeAt(clock.now() + SLOW_MS);
    if (!last) return;
    // Neither stalled ones nor those of another gateway, which may be down, must hide the rest.
    if (last.dueAt > clock.now()) this.wakeAt(last.dueAt);
    else await this.sweep(limit * 2);
  }

  /** A short wait that ends further off than it can was noted before the clock was set back, and is nearly over. */
  private async bringForward(): Promise<void> {
    const { store, clock } = this.parts;
    await store.transaction('shared', async (tx) => {
      const now = clock.now();
      for (const kind of SHORT_KINDS) {
        const late = await tx.deadlines.dueAfter(`${kind}:`, endOf(`${kind}:`), Math.ceil(now + LONGEST_SHORT_MS));
        for (const deadline of late) tx.deadlines.set({ ...deadline, dueAt: now + RETRY_MS });
      }
    });
  }

  /** Picks the deadlines that are slow, and all of a kind that has `AT_ONCE` slow ones already. */
  private stalled(): (deadline: Deadline) => boolean {
    const slow = [...this.handling].filter(([, { since }]) => since <= this.parts.clock.now() - SLOW_MS);
    const keys = new Set(slow.map(([key]) => key));
    return (deadline) =>
      keys.has(deadlineKey(deadline)) || slow.filter(([, { kind }]) => kind === deadline.kind).length >= AT_ONCE;
  }

  private async handle(deadline: Deadline): Promise<void> {
    const { store, clock, log } = this.parts;
    const handler = this.handlers[deadline.kind];
    const unlessMoved = (work: TransactionWork<void>): Promise<void> =>
      store.transaction('shared', async (tx) => {
        if ((await tx.deadlines.get(deadlineKey(deadline)))?.dueAt !== deadline.dueAt) return;
        tx.deadlines.clear(deadline.kind, deadline.subject);
        await work(tx);
      });
    try {
      await unlessMoved(typeof handler === 'object' ? await handler.prepare(deadline) : (tx) => handler(tx, deadline));
    } catch (error) {
      this.background.signal.throwIfAborted();
      log.error({ err: error, deadline: deadlineKey(deadline) }, 'a deadline could not be handled; trying again');
      await unlessMoved((tx) => tx.deadlines.set({ ...deadline, dueAt: clock.now() + RETRY_MS }));
    }
  }
}
