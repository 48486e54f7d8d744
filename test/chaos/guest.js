import { command } from './command.js';
import { tokensIn } from './mind.js';

const LOSSES = ['role', 'membership', 'sight'];
/** How long the run works before its requester loses access. */
const WORK_MS = 1500;
const STOP_WITHIN_MS = 60_000;

/** Somebody who is let in by a role. In each round they start a run that never ends, and then lose their access. */
export class Guest {
  #rounds = 0;
  #jobId;
  #lostAt;

  constructor({ discord, crowd, journal }) {
    Object.assign(this, { discord, crowd, journal });
    this.role = discord.addRole(crowd.guild, 'Guests');
    this.person = discord.addMember(crowd.guild, 'dave', [this.role]);
    // Nobody else writes here, so every turn in it is the guest's.
    this.place = discord.addChannel(crowd.guild, 'lounge');
  }

  /** Whether the run should have been stopped by now. */
  get isOverdue() {
    return Date.now() - this.#lostAt > STOP_WITHIN_MS;
  }

  arrive() {
    this.#lostAt = undefined;
    this.#jobId = this.crowd.ask(this.place, 'endless', this.person);
  }

  read(channelId, text) {
    if (channelId !== this.place.id || !this.#jobId) return;
    // Like the others, the guest writes again when told that the bot gave up.
    if (text.includes('made no progress')) setImmediate(() => this.crowd.ask(this.place, 'plain', this.person));
    if (!tokensIn(text, 'answer').includes(this.#jobId)) return;
    this.#jobId = undefined;
    setTimeout(() => this.#lose(LOSSES[this.#rounds++ % LOSSES.length]), WORK_MS);
  }

  async comeBack() {
    const { discord, crowd, person, place } = this;
    discord.addMember(crowd.guild, person, [this.role]);
    discord.overwrite(place, person, {});
    await command(discord, place, 'new');
  }

  #lose(what) {
    const { discord, crowd, journal, person, place } = this;
    journal.note(`trouble ${person.name} loses ${what}`);
    journal.count('losses of access');
    this.#lostAt = Date.now();
    if (what === 'membership') return discord.removeMember(crowd.guild, person);
    if (what === 'sight') return discord.overwrite(place, person, { deny: ['ViewChannel'] });
    discord.removeRole(person, this.role);
    crowd.ask(place, 'shut out', person);
  }
}
