import { shownOn } from './cards.js';

const LOOK_EVERY_MS = 100;
/** A press is lost if the bot is down, so people press again until the card changes. */
const PRESS_EVERY_MS = 700;

/** Presses Stop and Resume for the owners of jobs with setbacks: twice at a time, and on cards that are out of date too. */
export class Presser {
  /** By job: the Resume buttons that its card has had, each with the card as it then was. */
  #seen = new Map();
  #pressedAt = new Map();
  #timer;

  constructor({ discord, crowd, dice, journal }) {
    Object.assign(this, { discord, crowd, dice, journal });
    this.#timer = setInterval(() => this.#look(), LOOK_EVERY_MS);
  }

  forget() {
    this.#seen.clear();
    this.#pressedAt.clear();
  }

  close() {
    clearInterval(this.#timer);
  }

  #look() {
    if (!this.discord.online) return;
    for (const job of this.crowd.jobs.values()) {
      if (job.setbacks.length === 0 || Date.now() - this.#pressedAt.get(job) < PRESS_EVERY_MS) continue;
      const { history } = job.place;
      const since = history.slice(history.lastIndexOf(job.message)).filter(({ ephemeral }) => !ephemeral);
      const card = since.flatMap(shownOn).find(({ id }) => id === job.id);
      if (card) this.#attend(job, card);
    }
  }

  #attend(job, card) {
    const seen = this.#seen.get(job) ?? new Map();
    this.#seen.set(job, seen);
    const isNew = card.resume && !seen.has(card.resume);
    if (isNew) {
      // The work that was to be stopped has ended.
      job.endedAt = job.hangsAt;
      // An old button gets its chance first, while there is something that it could wrongly start.
      for (const [button, asItWas] of seen) this.#press(job, card, asItWas, button, 'stale Resumes');
      seen.set(card.resume, { ...card.message, components: structuredClone(card.message.components) });
    } else if (card.resume) {
      job.resumes.add(card.resume);
      this.#press(job, card, card.message, card.resume, 'Resumes');
      if (this.dice.percent(50)) this.#press(job, card, card.message, card.resume, 'Resumes');
    } else if (card.stop && job.hangsAt !== job.endedAt) this.#press(job, card, card.message, card.stop, 'Stops');
  }

  #press(job, { ownerId }, message, button, what) {
    const owner = this.crowd.people.find(({ id }) => id === ownerId);
    this.#pressedAt.set(job, Date.now());
    this.journal.note(`${owner.name} presses ${button} of ${job.id} (${what})`);
    this.journal.count(what);
    this.discord.click(owner, message, button);
  }
}
