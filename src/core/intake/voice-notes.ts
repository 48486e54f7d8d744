import { type Clock, unlessAborted } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import type { Models } from '../../infra/models/models.js';
import type { Transcription } from '../../infra/models/transcriber.js';
import type { Deadline, MessageId } from '../../infra/store/records.js';
import type { Store, StoreReader, Transaction } from '../../infra/store/store.js';
import { deadlineKey } from '../../infra/store/tables.js';
import type { Workspaces } from '../../infra/workspace/workspaces.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Budgets } from '../policy/budgets.js';
import { discardAttachments } from '../sessions/admission.js';
import { type Arrival, quote, type SavedRecording } from './compose.js';

interface Parts {
  store: Store;
  outbox: Outbox;
  budgets: Budgets;
  models: Models;
  workspaces: Workspaces;
  config: Config;
  clock: Clock;
  /** Commits a message as if it had just come, provided that `claim` says yes in the same transaction. */
  deliver(arrival: Arrival, claim: (tx: Transaction) => Promise<boolean>): Promise<void>;
}

/** The message is kept in its deadline, so that a crash loses nothing. */
type HeldMessage = Deadline & { arrival: Arrival };

interface Job {
  /** The message as it is now, after any edits. */
  arrival: Arrival;
  abort: AbortController;
  /** It is on its way into an inbox, and can only be changed there. */
  isLeaving?: boolean;
  done: Promise<void>;
}

const TRANSCRIBE_MS = 180_000;
const QUOTED_CHARS = 1500;

/** `heddle forget` finds a deadline by the ids in its subject. */
const subjectOf = ({ message, person }: Arrival): string => `${message.place.id}:${person.id}:${message.id}`;

const storedIn = (db: StoreReader, arrival: Arrival): Promise<Deadline | undefined> =>
  db.deadlines.get(deadlineKey({ kind: 'voice', subject: subjectOf(arrival) }));

/** A person's own note becomes their message. One that they reply to or forward is only quoted. */
function withWords(arrival: Arrival, wordsByPath: Map<string, string | undefined>): Arrival {
  const { message, content } = structuredClone(arrival);
  for (const { path, isOwn } of content.recordings ?? []) {
    const words = wordsByPath.get(path);
    if (words && isOwn) {
      message.text = [words, message.text].filter(Boolean).join('\n');
      content.text = `[voice note] ${words}\n${content.text}`.trim();
    } else {
      const heard = words
        ? `[the voice note in it says]\n${quote(words)}`
        : "[it has a voice note, which you can't hear]";
      content.heard = `${content.heard ?? ''}\n${heard}`;
    }
  }
  return { ...arrival, message, content };
}

const isSameSpeaker = (a: Arrival, b: Arrival): boolean =>
  a.person.id === b.person.id && a.message.place.id === b.message.place.id;

/** Holds a message while its voice note is transcribed, so that the rest of its channel goes on meanwhile. */
export class VoiceNotes {
  /** By subject, oldest first. */
  private readonly jobs = new Map<string, Job>();
  private readonly closing = new AbortController();

  constructor(private readonly parts: Parts) {}

  /** What somebody writes after a voice note waits too, so that it is read after it. */
  mustHold(arrival: Arrival): boolean {
    return Boolean(arrival.content.recordings?.length) || this.jobsOf(arrival).length > 0;
  }

  hold(tx: Transaction, arrival: Arrival): void {
    const { place } = arrival.message;
    const held: HeldMessage = {
      kind: 'voice',
      subject: subjectOf(arrival),
      place,
      dueAt: this.parts.clock.now(),
      arrival,
    };
    tx.deadlines.set(held);
    // If this fails, the deadline is still there, and its handler tries again.
    tx.afterCommit(() => void this.finish(held).catch(() => {}));
  }

  /** Resolves once the held message has been delivered or dropped. */
  finish(deadline: Deadline): Promise<void> {
    const { subject, arrival } = deadline as HeldMessage;
    const known = this.jobs.get(subject);
    if (known) return known.done;
    const earlier = Promise.allSettled(this.jobsOf(arrival).map(({ done }) => done));
    const job: Job = {
      arrival,
      abort: new AbortController(),
      // A message that was dropped may be held again before its old job has ended.
      done: earlier
        .then(() => this.run(job))
        .finally(() => this.jobs.get(subject) === job && this.jobs.delete(subject)),
    };
    this.jobs.set(subject, job);
    return job.done;
  }

  find(id: MessageId): Arrival | undefined {
    return [...this.jobs.values()].find(({ arrival }) => arrival.message.id === id)?.arrival;
  }

  /** Changes the held messages that are picked. One that is already leaving is in its inbox when this resolves. */
  async change(isMeant: (arrival: Arrival) => boolean, change: (arrival: Arrival) => void): Promise<void> {
    await this.eachHeld(isMeant, async (job) => {
      const arrival = structuredClone(job.arrival);
      change(arrival);
      job.arrival = arrival;
      await this.parts.store.transaction('shared', async (tx) => {
        const held = (await storedIn(tx, arrival)) as HeldMessage | undefined;
        if (held) held.arrival = arrival;
      });
    });
  }

  /** Drops the held messages that are picked, and returns how many that was. */
  stop(isMeant: (arrival: Arrival) => boolean | Promise<boolean>): Promise<number> {
    return this.eachHeld(isMeant, async ({ arrival, abort }) => {
      abort.abort();
      await this.parts.store.transaction('shared', (tx) => tx.deadlines.clear('voice', subjectOf(arrival)));
      this.jobs.delete(subjectOf(arrival));
      await discardAttachments(arrival.folders);
    });
  }

  /** Leaves what is under way for the next start. */
  close(): void {
    this.closing.abort();
  }

  private jobsOf(arrival: Arrival): Job[] {
    return [...this.jobs.values()].filter((job) => isSameSpeaker(job.arrival, arrival));
  }

  /** Returns how many it acted on. The newest go first, since the end of a job lets the next one leave. */
  private async eachHeld(
    isMeant: (arrival: Arrival) => boolean | Promise<boolean>,
    act: (job: Job) => Promise<void>,
  ): Promise<number> {
    let count = 0;
    for (const job of [...this.jobs.values()].reverse()) {
      if (!(await isMeant(job.arrival))) continue;
      await (job.isLeaving ? job.done : act(job));
      if (!job.isLeaving) count += 1;
    }
    return count;
  }

  private async run(job: Job): Promise<void> {
    const { store, outbox } = this.parts;
    const { place } = job.arrival.message;
    const signal = AbortSignal.any([job.abort.signal, this.closing.signal]);
    this.closing.signal.throwIfAborted();
    if (!(await storedIn(store, job.arrival))) return;
    const claimSaying = async (tx: Transaction, lines: string[]): Promise<boolean> => {
      if (!(await storedIn(tx, job.arrival))) return false;
      tx.deadlines.clear('voice', subjectOf(job.arrival));
      if (lines.length > 0) await outbox.say(tx, place, { text: lines.join('\n') });
      return true;
    };
    const toPost: string[] = [];
    try {
      const words = await this.listenTo(job.arrival, toPost, signal);
      signal.throwIfAborted();
      job.isLeaving = true;
      await this.parts.deliver(withWords(job.arrival, words), (tx) => claimSaying(tx, toPost));
    } catch (error) {
      if (job.abort.signal.aborted) return;
      if (!(error instanceof Refusal)) throw error;
      await store.transaction({ outbox: place.id }, (tx) => claimSaying(tx, [...toPost, `⚠️ ${error.message}`]));
      await discardAttachments(job.arrival.folders);
    }
  }

  /** Gives each recording's words by its path, and adds to `toPost` what its sender is to be told. */
  private async listenTo(
    arrival: Arrival,
    toPost: string[],
    signal: AbortSignal,
  ): Promise<Map<string, string | undefined>> {
    const wordsByPath = new Map<string, string | undefined>();
    for (const recording of arrival.content.recordings ?? []) {
      const words = await this.transcribe(arrival, recording, signal).catch((error: unknown): undefined => {
        if (recording.isOwn || !(error instanceof Refusal)) throw error;
        toPost.push(`⚠️ ${error.message}`);
      });
      wordsByPath.set(recording.path, words);
      if (words && recording.isOwn) {
        toPost.push(`🎙️ **${literal(arrival.person.name)}** said:\n> ${literal(oneLine(words, QUOTED_CHARS))}`);
      }
    }
    return wordsByPath;
  }

  private async transcribe(arrival: Arrival, recording: SavedRecording, signal: AbortSignal): Promise<string> {
    const { store, budgets, models, workspaces, config, clock } = this.parts;
    const { person, message, agentId, tree } = arrival;
    const spent = await budgets.dailyRefusal(store, person, message.place);
    if (spent) throw new Refusal(`I could not listen to that. ${spent}`);
    const workspace = await workspaces.managed(recording.savedFor);
    const data = await workspace.read(recording.path, config.limits.attachmentBytes);
    const { text, usage } = await unlessAborted<Transcription>(signal, (resolve, reject) => {
      const request = new AbortController();
      models.transcriber.transcribe(agentId, { ...recording, data }, request.signal).then(resolve, reject);
      const late = new Refusal(
        `That voice note took over ${TRANSCRIBE_MS / 60_000} minutes to transcribe. Try again, or type it.`,
      );
      const cancel = clock.after(TRANSCRIBE_MS, () => reject(late));
      return () => {
        cancel();
        request.abort();
      };
    });
    await store.transaction({ tree }, (tx) => budgets.chargeDaily(tx, person, message.place, usage));
    if (!text) throw new Refusal('I heard no words in that voice note. Record it again, or type it.');
    return text;
  }
}
