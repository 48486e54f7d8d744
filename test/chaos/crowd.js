import { command } from './command.js';
import { tokensIn } from './mind.js';

const KINDS = { plain: 6, long: 1, effect: 3, relay: 2, direct: 1, thread: 3, nested: 1, trio: 1, delegate: 1 };
const IN_DIRECT = { ...KINDS, thread: 0 };
const IN_BOUND = { plain: 3, long: 1, effect: 2 };
/** People wait when this many of their messages are unanswered, so that no backlog builds up. */
const MOST_WAITING = 10;

/** What happens to a sub-agent, in turn, before it succeeds. Each is followed by Resume. */
const SETBACKS = [['fail'], ['stop'], ['fail', 'fail'], ['fail', 'stop'], ['stop', 'fail']];
const WITH_SETBACKS = ['relay', 'direct', 'thread', 'trio'];

export const SPAWNING = ['relay', 'direct', 'thread', 'nested', 'trio', 'delegate', 'endless'];

export const jobOf = (text) => /\bm\d+\b/.exec(text)?.[0];

/** The people, their conversations, and every job that they have handed out in this round. */
export class Crowd {
  jobs = new Map();
  #waiting = new Set();
  #numbered = 0;

  constructor({ discord, dice, journal }) {
    Object.assign(this, { discord, dice, journal });
    this.guild = discord.addGuild();
    this.people = ['alice', 'bob', 'carol'].map((name) => discord.addMember(this.guild, name));
    const [general, other] = ['general', 'other'].map((name) => discord.addChannel(this.guild, name));
    const post = discord.addThread(discord.addChannel(this.guild, 'forum', { type: 'forum' }), 'post');
    discord.say(discord.owner, post, 'The first message of a post.');
    const secret = discord.addThread(other, 'secret', { private: true, members: [...this.people, discord.bot] });
    this.places = [general, other, discord.addThread(general, 'chat'), secret, post];
    this.places.push(...this.people.slice(0, 2).map((person) => discord.dm(person)));
  }

  /** The threads that the bot has made and that are still open. */
  get threads() {
    return [...this.guild.channels].filter(({ owner, archived }) => owner === this.discord.bot && !archived);
  }

  act() {
    const { dice } = this;
    if (this.#waiting.size >= MOST_WAITING) return;
    const threads = this.threads.slice(-3);
    if (threads.length > 0 && dice.percent(30)) return this.#followUp(dice.pick(threads));
    const place = dice.pick(this.places);
    this.ask(place, dice.weighted(place.type === 'dm' ? IN_DIRECT : KINDS));
  }

  #followUp(thread) {
    const job = this.jobs.get(jobOf(thread.name));
    if (!job?.setbacks.length) return this.ask(thread, this.dice.weighted(IN_BOUND));
    // A follow-up that changes something would take up the task, and leave nothing to resume. One person writes here,
    // because a stop turns its owner's waiting messages into context, which may be read ahead of other people's.
    job.talker ??= this.#somebodyIn(thread);
    this.ask(thread, 'plain', job.talker);
  }

  #somebodyIn(place) {
    const isOpen = place.type !== 'dm' && place.type !== 'privateThread';
    return this.dice.pick(this.people.filter((each) => isOpen || place.members.has(each)));
  }

  /** Returns the job's id. */
  ask(place, kind, asker) {
    const { discord, dice } = this;
    const id = `m${++this.#numbered}`;
    const person = asker ?? this.#somebodyIn(place);
    if (!person) return;
    const mention = place.type !== 'dm' && place.owner !== discord.bot ? `<@${discord.botId}> ` : '';
    const setbacks = WITH_SETBACKS.includes(kind) && dice.percent(30) ? dice.pick(SETBACKS) : [];
    if (kind !== 'shut out') this.#waiting.add(id);
    this.journal.note(`${person.name} in ${place.name} (${place.id}): ask-${id} ${kind} ${setbacks}`);
    const message = discord.say(person, place, `${mention}ask-${id}`);
    this.jobs.set(id, { id, kind, place, message, setbacks, resumes: new Set(), stops: 0 });
    return id;
  }

  /** Somebody who is told that the bot gave up writes again, and the model then answers what is still open. */
  read(channelId, text) {
    for (const id of tokensIn(text, 'answer')) this.#waiting.delete(id);
    const place = this.discord.channels.get(channelId);
    if (!place || place.archived || !text.includes('made no progress')) return;
    const isTheirs = this.places.includes(place) || place.owner === this.discord.bot;
    if (isTheirs) setImmediate(() => this.ask(place, 'plain'));
  }

  /** Starts every conversation afresh and archives the threads, so that a late round costs what an early one does. */
  async tidy() {
    const { discord } = this;
    for (const thread of this.threads) discord.archiveThread(thread);
    for (const place of this.places) await command(discord, place, 'new');
    this.jobs.clear();
    this.#waiting.clear();
  }
}
