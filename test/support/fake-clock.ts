import type { Clock } from '../../src/base/clock.js';

/** Runs at the speed of real time, and can also jump ahead, firing the timers that it passes. */
export class FakeClock implements Clock {
  private offsetMs = 0;
  private readonly timers = new Set<{ dueAt: number; callback: () => void; handle?: NodeJS.Timeout }>();

  now() {
    return Date.now() + this.offsetMs;
  }

  after(delayMs: number, callback: () => void) {
    const timer = { dueAt: this.now() + delayMs, callback, handle: undefined };
    this.timers.add(timer);
    this.arm(timer);
    return () => {
      clearTimeout(timer.handle);
      this.timers.delete(timer);
    };
  }

  advance(ms: number) {
    this.offsetMs += ms;
    for (const timer of [...this.timers].sort((a, b) => a.dueAt - b.dueAt)) this.arm(timer);
  }

  private arm(timer: { dueAt: number; callback: () => void; handle?: NodeJS.Timeout }) {
    clearTimeout(timer.handle);
    timer.handle = setTimeout(
      () => {
        this.timers.delete(timer);
        timer.callback();
      },
      Math.max(0, timer.dueAt - this.now()),
    );
  }
}
