import { hash } from 'node:crypto';

/** Seeded choices. Each part has dice of its own, so that its choices don't depend on how often another part rolled. */
export class Dice {
  #rolls = 0;

  constructor(seed, name) {
    this.name = `${seed} ${name}`;
  }

  /** From 0 up to, but not including, `limit`. */
  below(limit) {
    return hash('sha1', `${this.name} ${this.#rolls++}`, 'buffer').readUInt32BE() % limit;
  }

  percent(chance) {
    return this.below(1000) < chance * 10;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }

  /** One key of `{ name: weight }`. */
  weighted(weights) {
    return this.pick(Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name)));
  }
}
