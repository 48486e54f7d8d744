import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { messageOf, Refusal } from '../../base/errors.js';
import { type Finder, type Hit, LINE_BYTES, type SearchQuery } from './query.js';

interface ScanJob extends SearchQuery {
  root: string;
}

const KEPT_MS = 30_000;

/** Starting a thread takes longer than most searches, so the last one is kept for a while. */
let spare: { worker: Worker; timer: NodeJS.Timeout } | undefined;

function takeWorker(): Worker {
  const kept = spare;
  spare = undefined;
  clearTimeout(kept?.timer);
  kept?.worker.ref();
  if (kept) return kept.worker;
  const workerData = { picomatchPath: createRequire(import.meta.url).resolve('picomatch'), lineBytes: LINE_BYTES };
  return new Worker(`(${scan.toString()})(require)`, { eval: true, workerData, execArgv: [] });
}

function keepWorker(worker: Worker): void {
  const endSpare = (): void => void (spare && takeWorker().terminate());
  endSpare();
  for (const event of ['message', 'error', 'exit']) worker.removeAllListeners(event);
  worker.unref();
  spare = { worker, timer: setTimeout(endSpare, KEPT_MS).unref() };
}

/** Searches in a thread, which can be ended in the middle of a pattern that backtracks. */
export const scanInThread: Finder = (root, query, signal, found) => {
  const worker = takeWorker();
  const end = (): void => void worker.terminate();
  signal.addEventListener('abort', end);
  return new Promise((resolve, reject) => {
    worker.on('message', (hit: Hit | 'done') => {
      if (hit !== 'done') found(hit);
      if (signal.aborted) return;
      if (hit !== 'done') return worker.postMessage('next');
      signal.removeEventListener('abort', end);
      keepWorker(worker);
      resolve();
    });
    worker.on('error', (error) => reject(new Refusal(`The search failed. Mend the pattern. ${messageOf(error)}`)));
    worker.on('exit', () => resolve());
    worker.postMessage({ ...query, root } satisfies ScanJob);
  });
};

/** The thread's whole program. It is passed as text, so it can use nothing else from this module. */
async function scan(load: NodeJS.Require): Promise<void> {
  const fs = load('node:fs') as typeof import('node:fs');
  const events = load('node:events') as typeof import('node:events');
  const paths = load('node:path') as typeof import('node:path');
  const { parentPort, workerData } = load('node:worker_threads') as typeof import('node:worker_threads');
  const port = parentPort as import('node:worker_threads').MessagePort;
  const { picomatchPath, lineBytes } = workerData as { picomatchPath: string; lineBytes: number };
  const picomatch = load(picomatchPath) as typeof import('picomatch');
  const chunk = Buffer.alloc(1024 * 1024);

  function* filesIn(root: string, folder: string, skipped: string[]): Generator<string> {
    let entries: import('node:fs').Dirent[] = [];
    try {
      entries = fs.readdirSync(paths.join(root, folder), { withFileTypes: true });
    } catch {
      // It is gone, or closed to us.
    }
    for (const entry of entries) if (entry.isFile()) yield paths.join(folder, entry.name);
    for (const entry of entries) {
      if (entry.isDirectory() && !skipped.includes(entry.name))
        yield* filesIn(root, paths.join(folder, entry.name), skipped);
    }
  }

  /** A file's lines with their line ends, a megabyte at a time. It stops at a sign of a binary file. */
  function* linesIn(path: string): Generator<Buffer> {
    let file: number | undefined;
    try {
      file = fs.openSync(path, fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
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

  function* hitsOf({ root, path: start, glob, pattern: source, ignoreCase }: ScanJob): Generator<Hit> {
    const wanted = picomatch(glob ?? '*', { dot: true, basename: !glob?.includes('/') });
    const pattern = source === undefined ? undefined : new RegExp(source, ignoreCase ? 'i' : '');
    const skipped = ['.git', 'node_modules'].filter((name) => !glob?.split('/').includes(name));
    for (const path of fs.statSync(paths.join(root, start)).isDirectory() ? filesIn(root, start, skipped) : [start]) {
      if (!wanted(path)) continue;
      if (!pattern) {
        yield { path };
        continue;
      }
      let number = 1;
      let position = 0;
      for (const line of linesIn(paths.join(root, path))) {
        if (pattern.test(line.toString().replace(/\r?\n$/, ''))) {
          yield { path, line: { number, position, start: Uint8Array.from(line.subarray(0, lineBytes)) } };
        }
        if (line.at(-1) === 10) number++;
        position += line.length;
      }
    }
  }

  for (;;) {
    const [job] = (await events.once(port, 'message')) as [ScanJob];
    for (const hit of hitsOf(job)) {
      port.postMessage(hit);
      // It waits to be asked for more, so that hits never pile up in the main thread.
      await events.once(port, 'message');
    }
    port.postMessage('done');
  }
}
