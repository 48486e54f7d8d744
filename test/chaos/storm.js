import { hash } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { watch } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';

/** The instant of a kill: any, during start-up, or just after something has happened that the bot can't know of yet. */
const INSTANTS = {
  random: 30,
  'start-up': 8,
  post: 20,
  preview: 6,
  edit: 8,
  press: 6,
  thread: 12,
  effect: 10,
  model: 6,
  SIGTERM: 8,
};
const TROUBLES = { none: 80, drop: 5, close: 2, 'failed resume': 3, replay: 5, duplicates: 5 };
const APPLIED = {
  'POST /channels/:id/messages': 'post',
  'PATCH /channels/:id/messages/:id': 'edit',
  'DELETE /channels/:id/messages/:id': 'edit',
  'POST /channels/:id/messages/:id/threads': 'thread',
  'POST /channels/:id/threads': 'thread',
  'POST /interactions/:id/:token/callback': 'press',
};
const instantOf = ({ method, route, body }) =>
  method === 'POST' && /^thinking(?! thought)/.test(body?.content)
    ? 'preview'
    : (APPLIED[`${method} ${route}`] ?? 'none');
const REQUEST_FAULTS = [
  { status: 429, retryAfterMs: 100 },
  { status: 500 },
  { status: 503 },
  { status: 502, applied: true },
  { cut: 'before' },
  { cut: 'after' },
  { delayMs: 150 },
];
/** How long a kill waits for its instant before it takes any. */
const INSTANT_MS = 1500;

/** Everything that goes wrong: kills, and faults of Discord's. */
export class Storm {
  raging = false;

  #events = new EventEmitter();
  /** Nonces are remembered within one era. */
  #era = 0;

  constructor({ discord, fleet, crowd, guest, ledger, dice, requestDice, journal }) {
    Object.assign(this, { discord, fleet, crowd, guest, dice, journal });
    discord.inject('*', { when: (request) => this.#observe(request) });
    const sharp = discord.inject('*', {
      when: (request) => this.#events.listenerCount(instantOf(request)) > 0,
      afterApply: (request) => this.#events.emit(instantOf(request)),
      cut: 'after',
    });
    const strikes = (options, { path }) => {
      if (!this.raging || !requestDice.percent(1)) return false;
      journal.note(`fault on ${path}: ${JSON.stringify(options)}`);
      journal.count('Discord faults');
      return true;
    };
    const faults = REQUEST_FAULTS.map((options) =>
      discord.inject('*', { ...options, when: (request) => strikes(options, request) }),
    );
    this.logs = [discord.requests, ...[sharp, ...faults].map(({ hits }) => hits)];
    watch(ledger, () => this.#events.emit('effect')).unref();
  }

  modelCalled() {
    this.#events.emit('model');
    this.#events.emit('work');
  }

  /** Lets the bot work a while, kills one process, and starts it again. */
  async strike() {
    const { dice, fleet, discord, journal } = this;
    const instant = dice.weighted(INSTANTS);
    // Counted in requests and not in time, so that a slow machine makes the same progress between kills.
    const work = instant === 'start-up' ? 0 : dice.below(20) + 1;
    const [trouble, lateMs, expires] = [dice.weighted(TROUBLES), dice.below(work ? 30 : 400), dice.percent(40)];
    const victim = ['preview', ...Object.values(APPLIED)].includes(instant) ? 0 : dice.below(fleet.commands.length);

    if (work > 0) await discord.waitFor(() => discord.online || fleet.hasFailed, 60_000);

    if (work > 0) await this.#cause(trouble);
    for (let done = 0; done < work && (await this.#next('work', done > 0 ? INSTANT_MS : 10_000)); ) done++;
    if (instant === 'thread') this.crowd.ask(dice.pick(this.crowd.places.filter(({ guild }) => guild)), 'thread');
    const deaths = [];
    const kill = (how) => {
      deaths[0] ??= fleet
        .kill(victim, how === 'SIGTERM' ? how : 'SIGKILL')
        .then(() => journal.count(how === 'SIGTERM' ? 'SIGTERMs' : 'kills'));
      journal.note(`kill ${fleet.commands[victim]}:${victim} at ${how}`);
      journal.count(`at ${how}`);
    };
    if (['random', 'start-up', 'SIGTERM'].includes(instant)) await delay(lateMs).then(() => kill(instant));
    else {
      this.#events.once(instant, () => kill(instant));
      if (!(await this.#next(instant, INSTANT_MS)) && deaths.length === 0) kill('random');
      this.#events.removeAllListeners(instant);
    }
    await Promise.all(deaths);

    Object.assign(discord.gateway, { duplicateEvents: false, identifies: 0 });
    if (expires) await this.#expireNonces();
    fleet.start(victim);
  }

  #next(event, patienceMs) {
    return once(this.#events, event, { signal: AbortSignal.timeout(patienceMs) }).catch(() => false);
  }

  /** As after an outage of some minutes, by when no request is still on its way. */
  async #expireNonces() {
    await delay(5);
    await this.discord.waitFor(() => this.discord.requests.slice(-50).every(({ status }) => status !== undefined));
    this.#era++;
    this.journal.note('trouble nonces expire');
    this.journal.count('nonce expiries');
  }

  async #cause(trouble) {
    const { discord, journal } = this;
    const { gateway } = discord;
    if (trouble === 'none') return;
    await this.#next('work', INSTANT_MS);
    journal.note(`trouble ${trouble}`);
    journal.count('gateway faults');
    if (trouble === 'replay') gateway.replay(5);
    else if (trouble === 'duplicates') gateway.duplicateEvents = true;
    else if (trouble === 'close') gateway.closeWith(4000);
    else gateway.drop();
    gateway.refuseResume = trouble === 'failed resume';
    await discord.waitFor(() => discord.online || this.fleet.hasFailed, 60_000);
    gateway.refuseResume = false;
  }

  #observe({ method, path, channelId, body }) {
    const text = body?.content || body?.name || [body?.embeds?.[0]?.title, body?.embeds?.[0]?.description].join(' ');
    this.journal.note(`${method} ${path} ${JSON.stringify(text.replace(/(and so on\s*)+/g, '…'))}`);
    if (body?.nonce) body.nonce = hash('sha1', `${this.#era} ${body.nonce}`).slice(0, 25);
    if (body?.content) for (const reader of [this.crowd, this.guest]) reader.read(channelId, body.content);
    if (channelId && method !== 'GET') this.#events.emit('work');
    return false;
  }
}
