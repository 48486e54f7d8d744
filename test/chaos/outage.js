import { setTimeout as delay } from 'node:timers/promises';

const BACK_WITHIN_MS = 30_000;
const STATUSES = [529, 503, 429];

/** A time in which every model call fails, while the kills go on. */
export class Outage {
  /** What the model answers with, while it is down. */
  status;
  #count = 0;
  #over;
  #wasCalled = false;
  #late;

  constructor({ seconds, journal }) {
    Object.assign(this, { seconds, journal });
  }

  begin() {
    const { journal } = this;
    this.status = STATUSES[this.#count++ % STATUSES.length];
    this.#wasCalled = false;
    journal.note(`trouble the model answers ${this.status} for ${this.seconds} s`);
    journal.count('model outages');
    this.#over = delay(this.seconds * 1000).then(() => {
      this.status = undefined;
      journal.note('trouble the model is back');
      const fault = () => journal.fault('stuck', 'no work went on within 30 s of the end of an outage');
      if (this.#wasCalled) this.#late = setTimeout(fault, BACK_WITHIN_MS).unref();
    });
  }

  modelCalled() {
    this.#wasCalled = true;
    clearTimeout(this.#late);
  }

  async over() {
    await this.#over;
  }
}
