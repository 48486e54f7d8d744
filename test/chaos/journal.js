import { appendFileSync, renameSync, writeFileSync } from 'node:fs';

const SHOWN_LINES = 40;
const SHOWN_FAULTS = 10;

/** The timeline of the current round, the faults, and the counts for the summary. */
export class Journal {
  faults = [];
  counts = {};
  #lines = [];
  #startedAt = Date.now();

  constructor(file) {
    this.file = file;
  }

  get seconds() {
    return (Date.now() - this.#startedAt) / 1000;
  }

  note(line) {
    this.#lines.push(`${this.seconds.toFixed(3)} ${line}`);
  }

  count(name, more = 1) {
    this.counts[name] = (this.counts[name] ?? 0) + more;
  }

  /** With a job's id, also prints what happened to that job, among the kills. */
  fault(kind, text, id) {
    this.faults.push(kind);
    if (this.faults.length <= SHOWN_FAULTS) {
      const about = new RegExp(`\\b${id}[ab]?\\b`);
      const [first, last] = [
        this.#lines.findIndex((l) => about.test(l)),
        this.#lines.findLastIndex((l) => about.test(l)),
      ];
      const story = id
        ? this.#lines.slice(first, last + 1).filter((l) => about.test(l) || /^\S+ (kill|trouble) /.test(l))
        : [];
      console.log(
        [`FAULT ${kind}: ${text}`, ...story.slice(0, SHOWN_LINES).map((l) => l.slice(0, 220))].join('\n    '),
      );
    }
    this.note(`FAULT ${kind}: ${text}`);
  }

  /** Keeps this round and the one before it on disk, and nothing in memory. */
  endRound() {
    appendFileSync(this.file, '');
    renameSync(this.file, `${this.file}.before`);
    writeFileSync(this.file, `${this.#lines.splice(0).join('\n')}\n`);
  }
}
