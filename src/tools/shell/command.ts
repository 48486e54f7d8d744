import { finished } from 'node:stream/promises';
import { setTimeout as pause } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { unlessAborted } from '../../base/clock.js';
import type { Launched } from './launch.js';
import { DISK_FULL } from './limits.js';

/** Past this, a command that nobody reads is taken to be endless. */
const MAX_UNREAD_BYTES = 32 * 1024 * 1024;
/** How a shell reports SIGXFSZ. */
const FILE_TOO_LARGE = 128 + 25;

/** A running or finished command, with the start and the end of its unread output. */
export class ShellCommand {
  readonly done: Promise<void>;
  private outcome?: { text: string; isError: boolean };
  private stoppedBecause?: string;
  private head = Buffer.alloc(0);
  private tail = Buffer.alloc(0);
  private unreadBytes = 0;

  constructor(
    private readonly launched: Launched,
    timeoutSeconds: number,
    private readonly keptBytes: number,
  ) {
    for (const stream of [launched.group.stdout, launched.group.stderr]) {
      stream.on('data', (chunk: Buffer) => this.keep(chunk));
    }
    const late = `it ran for more than ${timeoutSeconds} s. Raise timeoutSeconds, or run it in the background`;
    const timer = setTimeout(() => void this.stop(late), timeoutSeconds * 1000);
    this.done = this.finish().finally(() => clearTimeout(timer));
  }

  get running(): boolean {
    return this.outcome === undefined;
  }

  /** `reason` finishes "Stopped because …". */
  async stop(reason: string): Promise<void> {
    this.stoppedBecause ??= reason;
    await this.launched.group.end();
    await this.done;
  }

  /** Waits for the end, or for `seconds` if that is sooner. An abort rejects, and leaves the command running. */
  wait(signal: AbortSignal, seconds?: number): Promise<void> {
    return unlessAborted<void>(signal, (resolve, reject) => {
      this.done.then(resolve, reject);
      const timer = seconds === undefined ? undefined : setTimeout(resolve, seconds * 1000);
      return () => clearTimeout(timer);
    });
  }

  /** The output since the last report, then how the command stands. */
  report(): { text: string; isError: boolean } {
    const cutBytes = this.unreadBytes - this.head.length - this.tail.length;
    const gap = Buffer.from(
      cutBytes > 0 ? `\n[… ${cutBytes} bytes cut. To see all, send the output to a file. …]\n` : '',
    );
    const output = stripVTControlCharacters(Buffer.concat([this.head, gap, this.tail]).toString()).trimEnd();
    this.head = this.tail = Buffer.alloc(0);
    this.unreadBytes = 0;
    const { text, isError } = this.outcome ?? { text: 'Still running', isError: false };
    const faults = [...(this.launched.networkFaults ?? [])].map((fault) => `[Network: ${fault}]\n`).join('');
    this.launched.networkFaults?.clear();
    return { text: `${output.replaceAll('\0', '␀')}${output && '\n'}${faults}[${text}.]`, isError };
  }

  private keep(chunk: Buffer): void {
    const half = Math.floor(this.keptBytes / 2);
    const forHead = half - this.head.length;
    if (forHead > 0) this.head = Buffer.concat([this.head, chunk.subarray(0, forHead)]);
    this.tail = Buffer.concat([this.tail, chunk.subarray(forHead)]).subarray(-half);
    this.unreadBytes += chunk.length;
    if (this.unreadBytes > MAX_UNREAD_BYTES && this.stoppedBecause === undefined) {
      void this.stop(`it printed more than ${MAX_UNREAD_BYTES} bytes. Print less`);
    }
  }

  private async finish(): Promise<void> {
    const { stdout, stderr, exited } = this.launched.group;
    const [{ code, signal }, limit] = await Promise.all([exited, this.launched.finished]);
    // On the host, a process that got away could hold the output open for ever.
    await Promise.race([finished(stdout).catch(() => {}), pause(1000, undefined, { ref: false })]);
    stdout.destroy();
    stderr.destroy();
    const reason = code === FILE_TOO_LARGE ? DISK_FULL : signal && (limit ?? this.stoppedBecause);
    const ending = signal ? `Ended by ${signal}` : `Exit code ${code}`;
    this.outcome = { text: reason ? `Stopped because ${reason}` : ending, isError: code !== 0 };
  }
}
