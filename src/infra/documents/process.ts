// Runs the parsers in a process of their own. A thread would not do: its limits leave out buffers, which is where a
// small file that unpacks to gigabytes goes, and what it has used is not given back to the system.
import { fork } from 'node:child_process';
import pLimit from 'p-limit';
import { abortable, type Clock, unlessAborted } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { type Document, MAX_TEXT_CHARS, type ParseJob, type ParseResult } from './types.js';

/** Built by scripts/bundle.js. This folder and the bundle's are equally deep. */
const PROGRAM = new URL('../../../dist/bundle/cli/parse-document.js', import.meta.url);
const MAX_MEMORY_MB = 768;
const MAX_SECONDS = { html: 15, pdf: 60, word: 30, excel: 30 };

/** For the whole process, since it is the machine's memory that they share. */
const inSlot = pLimit(3);

export interface ParseOptions {
  clock: Clock;
  signal?: AbortSignal;
  /** The caller needs no more than this, so a long PDF need not be read to its end. */
  maxChars?: number;
}

export function parseInProcess(job: Omit<ParseJob, 'maxChars'>, options: ParseOptions): Promise<Document> {
  const { clock, signal, maxChars = MAX_TEXT_CHARS } = options;
  // A stop also ends the wait for a slot.
  return abortable(signal, () => inSlot(() => run({ ...job, maxChars }, clock, signal)));
}

function run(job: ParseJob, clock: Clock, signal: AbortSignal | undefined): Promise<Document> {
  const seconds = MAX_SECONDS[job.format];
  const tooComplex = (limit: string): Refusal =>
    new Refusal(`it is too large or too complex to read in ${limit}. Use a smaller part of it, or another source`);
  return unlessAborted(signal, (resolve, reject) => {
    const child = fork(PROGRAM, [String(MAX_MEMORY_MB)], {
      // It handles strangers' files, so it gets none of the keys.
      env: {},
      execArgv: [`--max-old-space-size=${MAX_MEMORY_MB - 128}`],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    child.on('message', (result: ParseResult) =>
      'document' in result ? resolve(result.document) : reject(new Refusal(result.problem)),
    );
    child.on('error', reject);
    child.on('close', (code) =>
      reject(
        code === null
          ? tooComplex(`${MAX_MEMORY_MB} MB of memory`)
          : new Error(`The document parser exited with code ${code}. Build or install Heddle again.`),
      ),
    );
    // A failure to send means that it has ended, which is reported above.
    child.send(job, () => {});
    const cancel = clock.after(seconds * 1000, () => reject(tooComplex(`${seconds} s`)));
    return () => {
      cancel();
      child.kill('SIGKILL');
    };
  });
}
