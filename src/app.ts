import { setTimeout as delay } from 'node:timers/promises';
import { type Logger, pino } from 'pino';
import { type Clock, systemClock } from './config/clock.js';
import type { Config } from './config/config.js';
import { Refusal } from './config/errors.js';
import { type Core, wireCore } from './core.js';
import { reconcilerFor } from './deadlines.js';
import type { ChannelAdapter } from './delivery/adapter.js';
import { Courier, type DeliveryHooks } from './delivery/courier.js';
import { Dispatcher } from './delivery/dispatcher.js';
import type { Channel, ChannelParts } from './intake/channel.js';
import { unknownToolNames } from './policy/tool-policy.js';
import { Background } from './scheduler/background.js';
import { LocalScheduler } from './scheduler/local.js';
import { lockStateDir, SqliteDriver, storeFile } from './store/sqlite.js';
import { Store } from './store/store.js';
import { redact } from './text/clean.js';

export interface AppOptions {
  config: Config;
  clock?: Clock;
  log?: Logger;
  /** Discord, unless another is given. */
  channel?: (parts: ChannelParts) => Channel | Promise<Channel>;
}

export interface App {
  core: Core;
  channel: Channel;
  dispatcher: Dispatcher;
  /** Resolves if the bot can't go on, and should be stopped. */
  failed: Promise<Refusal>;
  /** Lets work under way finish for `graceMs`, and parks the rest for the next start. */
  stop(graceMs?: number): Promise<void>;
}

const GRACE_MS = 5000;
/** For what is still to be said, and again for requests in flight. */
const LINGER_MS = 1500;

export function createLog({ logLevel, secrets }: Config): Logger {
  return pino({ level: logLevel, base: undefined, hooks: { streamWrite: (line) => redact(line, secrets) } });
}

async function openDiscord(parts: ChannelParts): Promise<Channel> {
  const { DiscordChannel } = await import('./discord/channel.js');
  return new DiscordChannel(parts);
}

async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  const done = new AbortController();
  await Promise.race([work, delay(ms, undefined, { signal: done.signal })]).finally(() => done.abort());
}

/** The core on the configured store, with nothing running. */
export async function openCore(config: Config, clock: Clock, log: Logger): Promise<Core> {
  const store = await Store.open(await SqliteDriver.open(storeFile(config.stateDir)));
  try {
    return await wireCore({ config, store, scheduler: new LocalScheduler({ store, config, clock, log }), clock, log });
  } catch (error) {
    await store.close();
    throw error;
  }
}

function dispatcherFor(core: Core, adapter: ChannelAdapter): Dispatcher {
  const { cards, threads } = core;
  const hooks: DeliveryHooks = {
    drawCard: (runId) => cards.draw(runId),
    threadOpened: (order, thread) => threads.opened(order, thread),
    threadRefused: (order, reason) => threads.refused(order, reason),
    placeGone: (id, reason) => threads.gone(id, reason),
  };
  return new Dispatcher({ ...core, adapter, courier: new Courier({ ...core, adapter, hooks }) });
}

async function checkModel({ config, models }: Core): Promise<void> {
  const main = config.agentsById.get('main');
  const [model] = main?.model ?? [];
  if (main?.runtime) return;
  if (!model) {
    throw new Refusal(
      'No model is set. Set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or HEDDLE_MODEL, or run `heddle init`.',
    );
  }
  await Promise.all([models.verify('main', model), models.warm(model)]);
}

/** Starts the bot. After a crash this is all the recovery there is: whatever the store holds goes on. */
export async function startApp(options: AppOptions): Promise<App> {
  const { config, clock = systemClock, log = createLog(config), channel: openChannel = openDiscord } = options;
  /** What `stop` does, last first. */
  const undo: ((graceMs: number) => Promise<unknown> | void)[] = [];
  let stopping: Promise<void> | undefined;
  const stop = (graceMs = GRACE_MS): Promise<void> =>
    (stopping ??= (async () => {
      for (const step of undo.reverse())
        await Promise.resolve(step(graceMs)).catch((err: unknown) => log.error({ err }, 'stopping'));
    })());

  try {
    for (const name of unknownToolNames(config)) log.warn(`The config names a tool "${name}", and there is none.`);
    undo.push(await lockStateDir(config.stateDir));
    const core = await openCore(config, clock, log);
    const { store, scheduler, turns, threads, toolbox, harnesses, models } = core;
    const releases = new Background(log);
    undo.push(
      () => store.close(),
      () => models.close(),
    );
    undo.push(() => atMost(LINGER_MS, Promise.all([toolbox.close(), harnesses.close(), releases.stop()])));
    store.listen((signal) => {
      if (signal.kind === 'release')
        releases.run(() => Promise.all([toolbox.release(signal.scope), harnesses.release(signal.sessionKey)]));
    });

    let fail: (reason: Refusal) => void = () => {};
    const failed = new Promise<Refusal>((resolve) => (fail = resolve));
    const placeGone = (id: string, reason: string): Promise<void> => store.transaction(() => threads.gone(id, reason));
    const channel = await openChannel({ ...core, fail, placeGone });
    const [dispatcher, reconciler] = [dispatcherFor(core, channel.adapter), await reconcilerFor(core, channel.adapter)];
    undo.push(() => channel.close());
    undo.push(async (graceMs) => {
      const [listening, running] = [Promise.all([channel.stopListening(), reconciler.stop()]), scheduler.stop()];
      await atMost(graceMs, Promise.all([listening, running]));
      turns.suspendAll();
      await running;
      await atMost(Math.min(graceMs, LINGER_MS), dispatcher.drained());
      await atMost(LINGER_MS, Promise.all([dispatcher.stop(), listening]));
    });

    // Both are awaited to their end, so that a login is not left running behind a refusal.
    for (const result of await Promise.allSettled([channel.start(), checkModel(core)])) {
      if (result.status === 'rejected') throw result.reason;
    }
    await dispatcher.start();
    reconciler.start();
    await scheduler.start((key) => turns.run(key));
    return { core, channel, dispatcher, failed, stop };
  } catch (error) {
    await stop(0);
    throw error;
  }
}
