import { setTimeout as delay } from 'node:timers/promises';
import { type Logger, pino } from 'pino';
import { Background } from '../base/background.js';
import { type Clock, systemClock } from '../base/clock.js';
import { Refusal } from '../base/errors.js';
import { redact } from '../base/text/clean.js';
import { type Shards, servedBy } from '../channels/discord/shards.js';
import type { ChannelAdapter } from '../core/delivery/adapter.js';
import { Courier } from '../core/delivery/courier.js';
import type { DeliveryHooks } from '../core/delivery/delivery-step.js';
import { Dispatcher } from '../core/delivery/dispatcher.js';
import type { Channel, ChannelParts } from '../core/intake/channel.js';
import { unknownToolNames } from '../core/policy/tool-policy.js';
import type { Config } from '../infra/config/config.js';
import { LocalScheduler } from '../infra/queue/local.js';
import { lockStateDir, SqliteDriver, storeFile } from '../infra/store/sqlite/driver.js';
import { openStore } from '../infra/store/store.js';
import { checkModel } from './config-check.js';
import { reconcilerFor } from './deadlines.js';
import { type Core, type Infrastructure, wireCore } from './wiring.js';

export interface AppOptions {
  config: Config;
  /** Reads the config afresh. Without it, there is no `/reload`. */
  readConfig?: () => Config;
  clock?: Clock;
  log?: Logger;
  /** Discord, unless another is given. */
  channel?: (parts: ChannelParts) => Channel | Promise<Channel>;
  /** A gateway talks to the channel and acts on deadlines; a worker runs turns. One alone needs Postgres. */
  roles?: ('gateway' | 'worker')[];
  /** A gateway's share of the servers. All of them, unless given. */
  shards?: Shards;
  /** The most turns of each lane that a worker on Postgres runs at once. The lane's cap, unless given. */
  slots?: number;
  /** For tests: runs each transaction twice, and refuses a use of the store from inside one. */
  strictTransactions?: boolean;
}

export interface App {
  core: Core;
  /** A worker has neither. */
  channel?: Channel;
  dispatcher?: Dispatcher;
  isHealthy(): boolean;
  /** Resolves if the bot can't go on, and should be stopped. */
  failed: Promise<Refusal>;
  /** Lets work under way finish for `graceMs`, and parks the rest for the next start. */
  stop(graceMs?: number): Promise<void>;
}

/** What `stop` does, last first. */
type StopSteps = ((graceMs: number) => Promise<unknown> | void)[];
type StartUp = Omit<Infrastructure, 'store' | 'scheduler'> &
  Pick<AppOptions, 'slots' | 'strictTransactions'> &
  Pick<ChannelParts, 'fail'>;

const GRACE_MS = 5000;
/** How long a stop waits for pending posts, and then again for requests in flight. */
const LINGER_MS = 1500;
/** A database that has gone silent may hold up any step. To leave then is as safe as a crash. */
const STOP_MS = 9800;

export function createLog({ logLevel, secrets }: Config): Logger {
  const hooks = { streamWrite: (line: string): string => redact(line, secrets) };
  // pino's own destination writes later, which reorders lines and loses the last at exit.
  return pino({ level: logLevel, base: undefined, hooks }, process.stdout);
}

async function openDiscord(parts: ChannelParts): Promise<Channel> {
  const { DiscordChannel } = await import('../channels/discord/channel.js');
  return new DiscordChannel(parts);
}

async function atMost(ms: number, work?: Promise<unknown>): Promise<void> {
  const done = new AbortController();
  await Promise.race([work, delay(ms, undefined, { signal: done.signal })]).finally(() => done.abort());
}

async function openInfrastructure(startUp: StartUp): Promise<Pick<Infrastructure, 'store' | 'scheduler'>> {
  const { database, stateDir } = startUp.config;
  if (database) return (await import('./cluster.js')).openCluster(database, startUp);
  const store = await openStore(await SqliteDriver.open(storeFile(stateDir)), startUp);
  return { store, scheduler: new LocalScheduler({ ...startUp, store }) };
}

/** The core on the configured store, with nothing running. Closing its store closes it. */
export async function openCore(config: Config, clock: Clock, log: Logger, more?: Partial<StartUp>): Promise<Core> {
  const { store, scheduler } = await openInfrastructure({ config, clock, log, fail: () => {}, ...more });
  try {
    return wireCore({ config, store, scheduler, clock, log });
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** Refuses a process that would do another's work a second time. Returns how to let go. */
async function acquireInstanceLock(
  { config, roles, shards }: AppOptions,
  fail: StartUp['fail'],
): Promise<StopSteps[number]> {
  if (config.database) {
    if (roles && !roles.includes('gateway')) return () => {};
    return (await import('./cluster.js')).holdShards(config.database, shards, fail);
  }
  if (roles?.length !== 1 && !shards) return lockStateDir(config.stateDir);
  throw new Refusal('Gateways and workers need Postgres. Set `database` to its address, or run `heddle start`.');
}

function dispatcherFor(core: Core, adapter: ChannelAdapter, serves: ReturnType<typeof servedBy>): Dispatcher {
  const { store, outbox, cards, threads, audit, secrets, clock, log } = core;
  const hooks: DeliveryHooks = {
    drawCard: (tx, order) => cards.draw(tx, order),
    threadOpened: (tx, order, thread) => threads.opened(tx, order, thread),
    threadRefused: (tx, order, reason) => threads.refused(tx, order, reason),
    placeGone: (tx, id, reason) => threads.gone(tx, id, reason),
    postFailed: (tx, post) => audit.reportFailedPost(tx, post),
  };
  const courier = new Courier({ store, outbox, adapter, hooks, secrets, clock, log });
  return new Dispatcher({ store, courier, adapter, serves, clock, log });
}

/** Starts the bot. After a crash this is all the recovery there is: whatever the store holds goes on. */
export async function startApp(options: AppOptions): Promise<App> {
  const { config, clock = systemClock, log = createLog(config), channel: openChannel = openDiscord } = options;
  const { roles = ['gateway', 'worker'], shards, slots, strictTransactions } = options;
  const undo: StopSteps = [];
  let fail: StartUp['fail'] = () => {};
  const failed = new Promise<Refusal>((resolve) => (fail = resolve));
  let stopping: Promise<void> | undefined;
  const unwind = async (graceMs: number): Promise<void> => {
    for (const step of undo.reverse())
      await Promise.resolve(step(graceMs)).catch((err: unknown) => log.error({ err }, 'stopping'));
  };
  const stop = (graceMs = GRACE_MS): Promise<void> =>
    (stopping ??= new Promise((resolve, reject) => {
      const cancel = clock.after(STOP_MS, resolve);
      unwind(graceMs).finally(cancel).then(resolve, reject);
    }));

  try {
    undo.push(await acquireInstanceLock(options, fail));
    const core = await openCore(config, clock, log, { slots, strictTransactions, fail });
    const { store, scheduler, intake, commands, turns, threads, toolbox, harnesses, models } = core;
    for (const name of unknownToolNames(config, toolbox.builtInNames))
      log.warn(`The config names a tool "${name}", and there is none.`);
    const releases = new Background(log);
    undo.push(
      () => store.close(),
      () => models.close(),
    );
    undo.push(() => atMost(LINGER_MS, Promise.all([toolbox.close(), harnesses.close(), releases.stop()])));
    store.listen((signal) => {
      if (signal.kind === 'moved')
        releases.run(() => Promise.all(core.toolsets.map(async (set) => set.leave?.(signal.scope))));
      if (signal.kind === 'release')
        releases.run(() => Promise.all([toolbox.release(signal.scope), harnesses.release(signal.sessionKey)]));
    });

    const placeGone = (id: string, reason: string): Promise<void> =>
      store.transaction({ outbox: id }, (tx) => threads.gone(tx, id, reason));
    const serves = servedBy(shards);
    const channelParts = { intake, commands, placeGone, fail, shards, store, config, clock, log };
    const channel = roles.includes('gateway') ? await openChannel(channelParts) : undefined;
    core.reading.connect(channel?.history);
    const dispatcher = channel && dispatcherFor(core, channel.adapter, serves);
    const reconciler = channel && (await reconcilerFor(core, channel.adapter, shards));
    undo.push(() => channel?.close());
    undo.push(async (graceMs) => {
      const [listening, running] = [Promise.all([channel?.stopListening(), reconciler?.stop()]), scheduler.stop()];
      await atMost(graceMs, Promise.all([listening, running]));
      turns.suspendAll();
      core.voiceNotes.close();
      core.copyJobs.close();
      // A database that is out of reach must not keep the process alive.
      await (store.driver.isOut ? atMost(LINGER_MS, running) : running);
      await atMost(Math.min(graceMs, LINGER_MS), dispatcher?.drained());
      await atMost(LINGER_MS, Promise.all([dispatcher?.stop(), listening]));
    });

    const works = roles.includes('worker');
    const { readConfig } = options;
    if (readConfig) undo.push(await core.reloader.start({ readConfig, runsTurns: works }));
    // Both are awaited to their end, so that a login is not left running behind a refusal.
    for (const result of await Promise.allSettled([channel?.start(), works ? checkModel(core) : undefined])) {
      if (result.status === 'rejected') throw result.reason;
    }
    await dispatcher?.start();
    reconciler?.start();
    if (works) await scheduler.start((key, tree) => turns.run(key, tree));
    if (!channel) log.info('taking turns');
    const isHealthy = (): boolean => !store.driver.isOut && (channel?.isHealthy() ?? true);
    return { core, channel, dispatcher, isHealthy, failed, stop };
  } catch (error) {
    await stop(0);
    throw error;
  }
}
