import { type REST, RESTEvents } from 'discord.js';
import type { Clock } from '../../base/clock.js';

/** A smaller difference may be only the header's whole seconds and the time on the way. */
const SAME_MS = 5000;

/**
 * Discord's own time, from the Date header of its answers. Ids hold that time, so they must never be compared with
 * this machine's clock, which may be hours off.
 */
export class DiscordTime {
  private last?: { date: string; heardAt: number };

  constructor(
    rest: REST,
    private readonly clock: Clock,
  ) {
    rest.on(RESTEvents.Response, (_, { ok, headers }) => {
      const date = headers.get('date');
      if (ok && date) this.last = { date, heardAt: performance.now() };
    });
  }

  /** How far this machine's clock is ahead of Discord's. Negative if it is behind. */
  aheadMs(): number {
    if (!this.last) return 0;
    const aheadMs = this.clock.now() - (Date.parse(this.last.date) + performance.now() - this.last.heardAt);
    return Math.abs(aheadMs) > SAME_MS ? Math.round(aheadMs) : 0;
  }

  now(): number {
    return this.clock.now() - this.aheadMs();
  }
}
