import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { messageOf, Refusal } from '../../base/errors.js';
import { type Finder, type Hit, LINE_BYTES, type SearchQuery } from './query.js';

interface ScanJob extends SearchQuery {
  root: string;
  picomatchPath: string;
  lineBytes: number;
}

/** Searches in a thread, which can be ended in the middle of a pattern that backtracks. */
export const scanInThread: Finder = (root, query, signal, found) => {
  const picomatchPath = createRequire(import.meta.url).resolve('picomatch');
  const job: ScanJob = { ...query, root, picomatchPath, lineBytes: LINE_BYTES };
  const worker = new Worker(`(${scan.toString()})(require)`, { eval: true, workerData: job, execArgv: [] });
  signal.addEventListener('abort', () => void worker.terminate());
  return new Promise((resolve, reject) => {
    worker.on('message', (hit: Hit) => {
      found(hit);
      if (!signal.aborted) worker.postMessage('next');
    });
    worker.on('error', (error) => reject(new Refusal(`The search failed. Mend the pattern. ${messageOf(error)}`)));
    worker.on('exit', () => resolve());
  });
};

/** The thread's whole program. It is passed as text, so it can use nothing else from this module. */
async function scan(load: NodeJS.Require): Promise<void> {
  const fs = load('node:fs') as typeof import('node:fs');
  const events = load('node:events') as typeof import('node:events');
  const paths = load('node:path') as typeof import('node:path');
  const { parentPort, workerData } = load('node:worker_threads') as typeof import('node:worker_threads');
  const job = workerData as ScanJob;
  const picomatch = load(job.picomatchPath) as typeof import('picomatch');
  const wanted = picomatch(job.glob ?? '*', { dot: true, basename: !job.glob?.includes('/') });
  const pattern = job.pattern === undefined ? undefined : new RegExp(job.pattern, job.ignoreCase ? 'i' : '');
  const skipped = ['.git', 'node_modules'].filter((name) => !job.glob?.split('/').includes(name));

  function* filesIn(folder: string): Generator<string> {
    let entries: import('node:fs').Dirent[] = [];
    try {
      entries = fs.readdirSync(paths.join(job.root, folder), { withFileTypes: true });
    } catch {
      // It is gone, or closed to us.
    }
    for (const entry of entries) if (entry.isFile()) yield paths.join(folder, entry.name);
    for (const entry of entries) {
      if (entry.isDirectory() && !skipped.includes(entry.name)) yield* filesIn(paths.join(folder, entry.name));
    }
  }

  /** A file's lines with their line ends, a megabyte at a time. It stops at a sign of a binary file. */
  function* linesIn(path: string, chunk: Buffer): Generator<Buffer> {
    let file: number | undefined;
    try {
      file = fs.openSync(paths.join(job.root, path), fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
      for (let position = 0; ; ) {
        const bytes = chunk.subarray(0, fs.readSync(file, chunk, 0, chunk.length, position));
        if (bytes.length === 0 || bytes.includes(0)) return;
        const whole = bytes.length < chunk.length ? bytes.length : bytes.lastIndexOf('\n') + 1 || bytes.length;
        for (let at = 0, end = 0; at < whole; at = end)
          yield bytes.subarray(at, (end = bytes.indexOf(10, at) + 1 || whole));
        position += whole;
      }
    } catch {
      // It is gone, or closed to us.
    } finally {
      if (file !== undefined) fs.closeSync(file);
    }
  }

  /** Waits to be asked for more, so that hits never pile up in the main thread. */
  async function report(hit: Hit): Promise<void> {
    parentPort?.postMessage(hit);
    if (parentPort) await events.once(parentPort, 'message');
  }

  const chunk = Buffer.alloc(1024 * 1024);
  for (const path of fs.statSync(paths.join(job.root, job.path)).isDirectory() ? filesIn(job.path) : [job.path]) {
    if (!wanted(path)) continue;
    if (!pattern) {
      await report({ path });
      continue;
    }
    let [number, position] = [1, 0];
    for (const line of linesIn(path, chunk)) {
      if (pattern.test(line.toString().replace(/\r?\n$/, ''))) {
        await report({ path, line: { number, position, start: Uint8Array.from(line.subarray(0, job.lineBytes)) } });
      }
      if (line.at(-1) === 10) number++;
      position += line.length;
    }
  }
}
