import { type Clock, unlessAborted } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import type { Models } from '../../infra/models/models.js';
import type { Transcription } from '../../infra/models/transcriber.js';
import type { Deadline } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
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

interface NoteInProgress {
  arrival: Arrival;
  abort: AbortController;
  done: Promise<void>;
}

const TRANSCRIBE_MS = 180_000;
const QUOTED_CHARS = 1500;
const STOPPED = new Error('The voice note was stopped.');

const isSameSpeaker = (a: Arrival, b: Arrival): boolean =>
  a.person.id === b.person.id && a.message.place.id === b.message.place.id;

/** Holds a message while its voice note is transcribed, so that the rest of its channel goes on meanwhile. */
export class VoiceNotes {
  /** By subject, oldest first. */
  private readonly jobs = new Map<string, NoteInProgress>();
  private readonly closing = new AbortController();

  constructor(private readonly parts: Parts) {}

  /** What somebody writes after a voice note waits too, so that it is read after it. */
  mustHold(arrival: Arrival): boolean {
    return Boolean(arrival.content.recordings?.length) || this.jobsOf(arrival).length > 0;
  }

  hold(tx: Transaction, arrival: Arrival): void {
    const { id, place } = arrival.message;
    // `heddle forget` finds a deadline by the ids in its subject.
    const subject = `${place.id}:${arrival.person.id}:${id}`;
    const held: HeldMessage = { kind: 'voice', subject, place, dueAt: this.parts.clock.now(), arrival };
    tx.deadlines.set(held);
    // If this fails, the deadline is still there, and its handler tries again.
    tx.afterCommit(() => void this.finish(held).catch(() => {}));
  }

  /** Resolves once the held message has been delivered or dropped. */
  finish(deadline: Deadline): Promise<void> {
    const held = deadline as HeldMessage;
    const { subject, arrival } = held;
    const known = this.jobs.get(subject);
    if (known) return known.done;
    const abort = new AbortController();
    const earlier = Promise.allSettled(this.jobsOf(arrival).map(({ done }) => done));
    const done = earlier.then(() => this.run(held, abort)).finally(() => this.jobs.delete(subject));
    this.jobs.set(subject, { arrival, abort, done });
    return done;
  }

  /** Drops the held messages that are picked, and returns how many that was. */
  async stop(isMeant: (arrival: Arrival) => boolean | Promise<boolean>): Promise<number> {
    const meant: NoteInProgress[] = [];
    for (const job of this.jobs.values()) if (await isMeant(job.arrival)) meant.push(job);
    for (const { abort } of meant) abort.abort(STOPPED);
    return meant.length;
  }

  /** Leaves what is under way for the next start. */
  close(): void {
    this.closing.abort();
  }

  private jobsOf(arrival: Arrival): NoteInProgress[] {
    return [...this.jobs.values()].filter((job) => isSameSpeaker(job.arrival, arrival));
  }

  private async run(held: HeldMessage, abort: AbortController): Promise<void> {
    const { store, outbox } = this.parts;
    const { place } = held.arrival.message;
    const signal = AbortSignal.any([abort.signal, this.closing.signal]);
    this.closing.signal.throwIfAborted();
    if (!(await store.deadlines.get(deadlineKey(held)))) return;
    const claimSaying = async (tx: Transaction, lines: string[]): Promise<boolean> => {
      if (!(await tx.deadlines.get(deadlineKey(held)))) return false;
      tx.deadlines.clear('voice', held.subject);
      if (lines.length > 0) await outbox.say(tx, place, { text: lines.join('\n') });
      return true;
    };
    const toPost: string[] = [];
    try {
      const arrival = await this.withWords(held.arrival, toPost, signal);
      signal.throwIfAborted();
      await this.parts.deliver(arrival, (tx) => claimSaying(tx, toPost));
    } catch (error) {
      if (error !== STOPPED && !(error instanceof Refusal)) throw error;
      const lines = error instanceof Refusal ? [...toPost, `⚠️ ${error.message}`] : [];
      await store.transaction({ outbox: place.id }, (tx) => claimSaying(tx, lines));
      await discardAttachments(held.arrival.folders);
    }
  }

  /** A person's own note becomes their message. One that they reply to or forward is only quoted. */
  private async withWords(arrival: Arrival, toPost: string[], signal: AbortSignal): Promise<Arrival> {
    const { message, content, person } = structuredClone(arrival);
    for (const recording of content.recordings ?? []) {
      const words = await this.transcribe(arrival, recording, signal).catch((error: unknown) => {
        if (recording.isOwn || !(error instanceof Refusal)) throw error;
        toPost.push(`⚠️ ${error.message}`);
      });
      if (words && recording.isOwn) {
        toPost.push(`🎙️ **${literal(person.name)}** said:\n> ${literal(oneLine(words, QUOTED_CHARS))}`);
        message.text = [words, message.text].filter(Boolean).join('\n');
        content.text = `[voice note] ${words}\n${content.text}`.trim();
      } else {
        const heard = words
          ? `[the voice note in it says]\n${quote(words)}`
          : "[it has a voice note, which you can't hear]";
        content.text = `${content.text}\n${heard}`.trim();
      }
    }
    return { ...arrival, message, content };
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
