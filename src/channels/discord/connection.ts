import {
  type APIGatewayBotInfo,
  type APIGatewaySessionStartLimit,
  type Client,
  type IShardingStrategy,
  Routes,
  SimpleShardingStrategy,
  Status,
  type WebSocketOptions,
  WebSocketShardStatus,
} from 'discord.js';
import type { Logger } from 'pino';
import { type Clock, msLeft, sleep } from '../../base/clock.js';
import { messageOf, Refusal } from '../../base/errors.js';
import { backoffMs, retry } from '../../base/retry.js';
import { formatDuration } from '../../base/text/duration.js';
import type { Config } from '../../infra/config/config.js';
import type { Store } from '../../infra/store/store.js';
import { faultOf } from './faults.js';
import { GatewayRelay } from './gateway-relay.js';

type Manager = ConstructorParameters<typeof SimpleShardingStrategy>[0];

const BRIEF_TRIES = 3;
/** A resume, and a login if that is refused. */
const PROMPT_RECONNECTS = 2;
const LONGEST_RECONNECT_MS = 60_000;
/** A connection that lasts this long ends the backoff. */
const STEADY_MS = 60_000;
const LOGIN_BUCKET_MS = 5200;
/** Shares of the day's logins: those that may be used at any pace, and those that are never used. */
const FREE_SHARE = 0.2;
const RESERVED_SHARE = 0.01;

/** Gives discord.js's gateway connections what they lack: backoff, thrift with logins, and patience at start-up. */
export class Connection {
  private readonly closing = new AbortController();
  private readonly attempts = new Map<number, { inARow: number; at: number }>();
  /** Shards whose heartbeats went unanswered, until one is answered again. */
  private readonly deaf = new Set<number>();
  private readonly bucketsFreeAt = new Map<number, number>();
  /** Known before the first connection is made. */
  private limit?: APIGatewaySessionStartLimit;

  private readonly relay: GatewayRelay;

  constructor(private readonly parts: { store: Store; config: Config; clock: Clock; log: Logger }) {
    this.relay = new GatewayRelay(parts.config.env, parts.log, this.closing.signal);
  }

  readonly options: WebSocketOptions = {
    buildStrategy: (manager) => this.supervise(manager),
    buildIdentifyThrottler: (manager) => ({ waitForIdentify: (shard, signal) => this.pace(manager, shard, signal) }),
  };

  /** Silence is no sign of trouble, as long as heartbeats are answered. */
  isHealthy(client: Client): boolean {
    return client.isReady() && this.deaf.size === 0 && client.ws.shards.every(({ status }) => status === Status.Ready);
  }

  /** Repeats a request of the start-up for as long as Discord is out of order. */
  retry<T>(request: () => Promise<T>, { briefly = false } = {}): Promise<T> {
    const { store, clock, log } = this.parts;
    return retry({ clock, signal: this.closing.signal }, request, async (error, failures) => {
      const cause = error instanceof Refusal ? error.cause : error;
      if (!cause || faultOf(cause).kind !== 'passing' || (cause as { status?: number }).status === 401) throw error;
      // Until a first login has shown that the settings are right, the fault is more likely theirs than Discord's.
      if (failures >= BRIEF_TRIES && (briefly || !(await store.settings.get('owners')))) throw error;
      log.warn({ reason: messageOf(error) }, 'Discord does not answer; trying again');
    });
  }

  close(): void {
    this.closing.abort();
  }

  private supervise(manager: Manager): IShardingStrategy {
    const strategy = new SimpleShardingStrategy(manager);
    const connect = strategy.connect.bind(strategy);
    // A first connection that fails is tried again like any other. A close that is final comes as an event.
    strategy.connect = () => connect().catch(() => {});

    let information: Promise<APIGatewayBotInfo> | undefined;
    manager.fetchGatewayInformation = () => (information ??= this.retry(() => this.describe(manager)));

    // There is no hook for connecting, but a shard asks for its session while it is idle only when it is about to.
    const retrieveSessionInfo = manager.options.retrieveSessionInfo.bind(manager.options);
    manager.options.retrieveSessionInfo = (shard) =>
      (strategy['shards'].get(shard)?.status ?? WebSocketShardStatus.Idle) === WebSocketShardStatus.Idle
        ? this.backOff(shard).then(async () => {
            const session = await retrieveSessionInfo(shard);
            return session && { ...session, resumeURL: await this.relay.addressOf(session.resumeURL) };
          })
        : retrieveSessionInfo(shard);

    // discord.js exports another enum under the name that these events have.
    const events = manager as unknown as NodeJS.EventEmitter<Record<string, [{ shardId: number; message: string }]>>;
    events.on('debug', ({ shardId, message }) => message.includes('Zombie connection') && this.deaf.add(shardId));
    events.on('heartbeat', ({ shardId }) => this.deaf.delete(shardId));
    return strategy;
  }

  private async describe({ options }: Manager): Promise<APIGatewayBotInfo> {
    const information = (await options.rest.get(Routes.gatewayBot())) as APIGatewayBotInfo;
    this.limit = information.session_start_limit;
    return { ...information, url: await this.relay.addressOf(information.url) };
  }

  /** Never resolves after `close`, because discord.js would connect again if it was destroyed between two tries. */
  private async backOff(shard: number): Promise<void> {
    const { clock, log } = this.parts;
    const last = this.attempts.get(shard);
    const inARow = !last ? 0 : Math.abs(clock.now() - last.at) > STEADY_MS ? 1 : last.inARow + 1;
    const waitMs = inARow > PROMPT_RECONNECTS ? backoffMs(inARow, LONGEST_RECONNECT_MS) : 0;
    this.attempts.set(shard, { inARow, at: clock.now() + waitMs });
    if (waitMs > 0) {
      log.warn({ shard, waitMs }, 'the gateway connection keeps failing; waiting before the next try');
      await sleep(clock, waitMs, this.closing.signal).catch(() => {});
    }
    if (this.closing.signal.aborted) await new Promise(() => {});
  }

  /**
   * Discord resets the token of a bot that uses up its daily logins. Once they run low, the rest are spread over what
   * is left of the day. Discord keeps the count and the store keeps the last login, so a crash forgets neither.
   */
  private async pace(manager: Manager, shard: number, signal: AbortSignal): Promise<void> {
    const { store, clock, log } = this.parts;
    // Without a fresh count it goes by its own, so that a login can still find out that the token was reset.
    if (this.attempts.get(shard)?.inARow) await this.describe(manager).catch(() => {});
    const limit = this.limit as APIGatewaySessionStartLimit;
    const key = `login:${shard}`;
    const last = await store.settings.get(key).catch(() => undefined);
    const turns = Math.floor((limit.remaining - limit.total * RESERVED_SHARE) / (await manager.getShardCount()));
    const gapMs = limit.remaining > limit.total * (1 - FREE_SHARE) ? 0 : limit.reset_after / turns;
    const waitMs = turns < 1 ? limit.reset_after : Math.min(gapMs, Number(last?.value ?? 0) + gapMs - clock.now());
    if (waitMs > 0) {
      log.warn({ shard, left: limit.remaining }, `today's logins run low; the next is in ${formatDuration(waitMs)}`);
      await sleep(clock, waitMs, signal);
    }

    const bucket = shard % limit.max_concurrency;
    const bucketMs = (): number => msLeft(clock, this.bucketsFreeAt.get(bucket) ?? 0, LOGIN_BUCKET_MS);
    while (bucketMs() > 0) await sleep(clock, bucketMs(), signal);
    this.bucketsFreeAt.set(bucket, clock.now() + LOGIN_BUCKET_MS);
    limit.remaining--;
    // discord.js logs in at once if this method fails for any reason but its own signal.
    await store
      .transaction('shared', (tx) => tx.settings.put({ key, value: String(clock.now()) }))
      .catch((err: unknown) => log.warn({ err }, 'the time of this login could not be stored'));
    signal.throwIfAborted();
  }
}
