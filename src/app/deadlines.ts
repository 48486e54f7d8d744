import { type Shards, servedBy } from '../channels/discord/shards.js';
import type { ChannelAdapter } from '../core/delivery/adapter.js';
import { AccessWatch } from '../core/policy/access-watch.js';
import { Firings } from '../core/schedules/firings.js';
import { loadRouteHook, routeHandler } from '../core/subagents/route-hook.js';
import type { DeadlineHandler } from '../infra/queue/reconciler.js';
import { Reconciler } from '../infra/queue/reconciler.js';
import type { DeadlineKind, Place } from '../infra/store/records.js';
import { housekeeping } from './upkeep/housekeeping.js';
import type { Core } from './wiring.js';

/** A place that Discord's rule gives to a gateway's first shard. Shard 0 needs none: it has what has no place. */
function placeOn(shards: Shards | undefined): Place | undefined {
  const [shard] = shards?.ids ?? [];
  return shard ? { id: '', kind: 'channel', guildId: String(BigInt(shard) << 22n) } : undefined;
}

/** Wires each kind of deadline to the part that acts on it. A kind without a handler does not compile. */
export async function reconcilerFor(
  core: Core,
  adapter: ChannelAdapter,
  shards: Shards | undefined,
): Promise<Reconciler> {
  const { archive, asks, bindings, files, inbox, intake, lifecycle, threads, waiting, config, clock } = core;
  const serves = servedBy(shards);
  const hook = config.hooks ? await loadRouteHook(config.hooks) : undefined;
  const handlers: Record<DeadlineKind, DeadlineHandler> = {
    access: await AccessWatch.start({ ...core, serves }, adapter, placeOn(shards)),
    archive: (tx, { subject }) => archive.archiveIfDone(tx, subject),
    ask: (tx, { subject }) => asks.expire(tx, subject),
    binding: {
      // A message that was missed may have kept the thread alive.
      async prepare({ subject, place }) {
        if (place) await adapter.catchUp(place);
        return async (tx) => {
          await bindings.review(tx, subject, clock.now());
        };
      },
    },
    command: (tx, deadline) => intake.typedCommands.reportLost(tx, deadline),
    copy: core.copyJobs,
    export: { prepare: ({ subject }) => files.write(subject).then(() => () => {}) },
    housekeeping: await housekeeping(core),
    landing: core.copyJobs,
    read: core.parkedReads,
    // Left by a command line, whose own signals don't reach the bot.
    release: async (tx, { subject }) => {
      const [sessionKey = '', scope = ''] = subject.split(' ');
      tx.signal({ kind: 'release', sessionKey, scope });
    },
    route: routeHandler(core, hook, (id) => adapter.placeOf(id)),
    schedule: new Firings(core, adapter),
    thread: (tx, { subject }) => threads.expire(tx, subject),
    timeout: (tx, { subject }) => lifecycle.timeOut(tx, subject),
    voice: { prepare: (deadline) => core.voiceNotes.finish(deadline).then(() => () => {}) },
    wait: (tx, deadline) => waiting.explain(tx, deadline),
    workbench: (tx, { subject }) => core.workbenches.expire(tx, subject),
    wake: (tx, { subject }) => inbox.wake(tx, subject),
  };
  return new Reconciler({ ...core, serves }, handlers);
}
