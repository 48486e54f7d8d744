import { randomUUID } from 'node:crypto';
import { copyFile, mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { literal } from '../../base/text/markdown.js';
import { type ChannelAdapter, DeliveryFault, type Part } from '../../core/delivery/adapter.js';
import type { Card, Outgoing } from '../../infra/store/posts.js';
import type { MessageId, Place } from '../../infra/store/records.js';
import { isQuestion, type Questions } from './questions.js';
import type { Screen } from './screen.js';
import { printable, readable, readableAnswer, settledPart } from './text.js';

export const TERMINAL: Place = { id: 'terminal', kind: 'terminal' };

interface Parts {
  screen: Screen;
  questions: Questions;
  /** Where files are saved. */
  folder: string;
  /** Answers are only collected, and stdout is left to the caller. */
  quiet: boolean;
}

const noThreads = (): Promise<never> => Promise.reject(new DeliveryFault('refused', 'The terminal has no threads.'));

/** Prints what the outbox holds. A terminal can't edit, so an edit prints what is new. */
export class TerminalAdapter implements ChannelAdapter {
  /** Every finished answer, oldest first. */
  readonly answers: string[] = [];
  /** The paths of the files that were saved. */
  readonly files: string[] = [];
  private readonly cardLines = new Map<MessageId, string[]>();
  /** The text of each finished message. */
  private readonly texts = new Map<MessageId, string>();

  constructor(private readonly parts: Parts) {}

  layOut(message: Outgoing, provisional: boolean): Part[] {
    const { screen, quiet } = this.parts;
    if (provisional && !message.card && (quiet || !screen.canStream)) return [];
    const show = async (id: MessageId): Promise<void> => {
      if (message.card) this.showCard(id, message.card);
      else if (provisional) screen.answer(id, settledPart(message.text), false);
      else await this.showMessage(id, message);
    };
    const newId = randomUUID();
    return [{ send: () => show(newId).then(() => newId), replace: (_, id) => show(id) }];
  }

  async remove(_: Place, id: MessageId): Promise<void> {
    this.parts.screen.abandon(id);
  }

  // The rest is for chat services: a terminal has no rate limit, roles, history or threads.
  readonly typing = async (): Promise<void> => {};
  readonly takeSpare = (): number => 0;
  readonly placeOf = async (): Promise<Place> => TERMINAL;
  readonly rolesOf = async (): Promise<string[]> => [];
  readonly isViewedBy = async (): Promise<boolean> => true;
  readonly mark = (): MessageId => '';
  readonly ownMessagesAfter = async (): Promise<MessageId[]> => [];
  readonly catchUp = async (): Promise<void> => {};
  readonly threadsSince = async (): Promise<Place[]> => [];
  readonly openThread = noThreads;
  readonly invite = noThreads;
  readonly removeThread = noThreads;

  private showCard(id: MessageId, { title, lines }: Card): void {
    const shown = this.cardLines.get(id) ?? [];
    for (const line of lines) if (!shown.includes(line)) this.parts.screen.note(`${title}: ${line}`);
    this.cardLines.set(id, lines);
  }

  /** Shows a command's answer, all of which is Heddle's own words. */
  showReply(reply: Outgoing): Promise<void> {
    return this.showMessage(randomUUID(), reply, readable);
  }

  private async showMessage(id: MessageId, message: Outgoing, render = readableAnswer): Promise<void> {
    const { screen, questions, quiet } = this.parts;
    const { text, footer, buttons = [] } = message;
    if (isQuestion(message)) return questions.add(id, message);
    if (questions.close(id, footer)) return;
    if (this.texts.get(id) === text) {
      if (footer) screen.note(footer);
      return;
    }
    const paths = await this.save(message);
    this.texts.set(id, text);
    if (text) this.answers.push(render(text));
    if (text && !quiet) screen.answer(id, text, true, render);
    const notes = [
      ...paths.map((path) => `Saved ${literal(path)}`),
      ...(footer ? [footer] : []),
      ...buttons.map(({ label, command }) => literal(`${label}: ${command}`)),
    ];
    for (const note of notes) screen.note(note);
  }

  private async save({ files = [], document }: Outgoing): Promise<string[]> {
    const paths: string[] = [];
    // A folder for each, since two may have the same name.
    const pathFor = async (name: string): Promise<string> => {
      await mkdir(this.parts.folder, { recursive: true });
      const path = join(await mkdtemp(`${this.parts.folder}/`), printable(basename(name)).replace(/[\t\n]/g, ' '));
      paths.push(path);
      return path;
    };
    for (const file of files) await copyFile(file.path, await pathFor(file.name));
    if (document) await writeFile(await pathFor(document.name), document.text);
    this.files.push(...paths);
    return paths;
  }
}
