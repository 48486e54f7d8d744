import { literal } from '../../base/text/markdown.js';
import type { Button, Outgoing } from '../../infra/store/posts.js';
import type { MessageId } from '../../infra/store/records.js';
import type { Screen } from './screen.js';

const ANSWERING = /^\/(?:approve|choose|answer) /;

export const isQuestion = ({ buttons = [] }: Outgoing): boolean =>
  buttons.some(({ command }) => ANSWERING.test(command));

/** Puts approvals and questions one at a time, so that an answer can only mean the one on the screen. */
export class Questions {
  private readonly waiting = new Map<MessageId, { text: string; choices: Button[] }>();

  constructor(private readonly screen: Screen) {}

  /** The message that asks the question on the screen. */
  get current(): MessageId | undefined {
    return this.waiting.keys().next().value;
  }

  add(id: MessageId, { text, buttons = [] }: Outgoing): void {
    // That button opens a form to type in, which the prompt is already.
    this.waiting.set(id, { text, choices: buttons.filter(({ command }) => !command.startsWith('/answer ')) });
    if (this.current === id) this.show();
  }

  /** False if that message asked nothing. */
  close(id: MessageId, outcome = ''): boolean {
    const wasShown = this.current === id;
    if (!this.waiting.delete(id)) return false;
    if (wasShown) {
      this.screen.note(outcome);
      this.show();
    }
    return true;
  }

  /** The command of the button that a typed line picks: by its number, or yes or no. */
  pick(line: string): string | undefined {
    const { choices = [] } = this.waiting.get(this.current ?? '') ?? {};
    if (/^\d+$/.test(line)) return choices[Number(line) - 1]?.command;
    const verdict = ['yes', 'no'].find((word) => [word, word[0]].includes(line.toLowerCase()));
    return verdict && choices.find(({ command }) => command.endsWith(` ${verdict}`))?.command;
  }

  private show(): void {
    const question = this.waiting.get(this.current ?? '');
    if (!question) return;
    const choices = question.choices.map(({ label }, at) => `  ${at + 1}) ${literal(label)}`);
    const isApproval = question.choices[0]?.command.startsWith('/approve ');
    const how = isApproval
      ? 'Type a number, y or n. Anything else denies it, with that as the reason.'
      : `Type ${choices.length > 0 ? 'a number, or ' : ''}your answer.`;
    this.screen.note([question.text, ...choices, how].join('\n'), 'yellow');
    this.screen.prompt(true);
  }
}
