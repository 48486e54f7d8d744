import { clearLine, createInterface, cursorTo, type Interface } from 'node:readline';
import { styleText } from 'node:util';
import { readable, readableAnswer } from './text.js';

export type Streams = Pick<NodeJS.Process, 'stdin' | 'stdout' | 'stderr'>;

/** Writes answers to stdout and all else to stderr, and keeps the prompt below both. */
export class Screen {
  /** The answer that is being streamed, while its line is open. */
  private open?: { id: string; shown: string };
  private input?: Interface;
  private prompting = false;

  constructor(private readonly streams: Streams) {}

  /** Whether somebody is there to answer. */
  get isAttended(): boolean {
    return Boolean(this.streams.stdin.isTTY && this.streams.stderr.isTTY);
  }

  get canStream(): boolean {
    return Boolean(this.streams.stdout.isTTY);
  }

  /** Starts reading lines. */
  listen(): Interface {
    this.input = createInterface({ input: this.streams.stdin, output: this.streams.stderr, prompt: '> ' });
    return this.input.once('close', () => {
      this.prompt(false);
      this.input = undefined;
    });
  }

  /** Shows or hides the prompt, from now on. */
  prompt(wanted: boolean): void {
    this.around(() => (this.prompting = wanted));
  }

  /** Shows an answer. Called again with the same id, it adds what is new. */
  answer(id: string, markdown: string, finished: boolean, render = readableAnswer): void {
    const { stdout } = this.streams;
    const text = render(markdown, stdout.isTTY ? (words) => styled(stdout, 'bold', words) : undefined);
    this.around(() => {
      const shown = this.open?.id === id && text.startsWith(this.open.shown) ? this.open.shown : undefined;
      if (shown === undefined) this.endLine();
      stdout.write(text.slice(shown?.length));
      this.open = { id, shown: text };
      if (finished) this.endLine();
    });
  }

  /** Shows something that is no answer: progress, a question or a warning. */
  note(markdown: string, style: 'dim' | 'yellow' = 'dim'): void {
    const { stderr } = this.streams;
    const text = readable(markdown, (words) => words);
    this.around(() => {
      this.endLine();
      stderr.write(`${styled(stderr, style, text)}\n`);
    });
  }

  /** Leaves a streamed answer as far as it got. */
  abandon(id: string): void {
    if (this.open?.id === id) this.around(() => this.endLine());
  }

  private endLine(): void {
    if (this.open) this.streams.stdout.write('\n');
    this.open = undefined;
  }

  private around(change: () => unknown): void {
    const isPromptShown = (): boolean => Boolean(this.input) && this.prompting && !this.open;
    if (isPromptShown()) {
      cursorTo(this.streams.stderr, 0);
      clearLine(this.streams.stderr, 0);
    }
    change();
    if (isPromptShown()) this.input?.prompt(true);
  }
}

function styled(stream: NodeJS.WriteStream, style: 'bold' | 'dim' | 'yellow', text: string): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text) : text;
}
