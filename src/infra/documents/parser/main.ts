// The parser process: takes one job and answers it. Its argument is the memory that it may use, in MB.
import { Worker } from 'node:worker_threads';
import { messageOf, Refusal } from '../../../base/errors.js';
import { oneLine, wholeCharacterIndex } from '../../../base/text/shorten.js';
import type { Document, ParseJob, ParseResult } from '../types.js';

/** Runs on a thread, since a parser may never yield. It also ends a process whose bot has died. */
const WATCHDOG = `
  const { maxBytes, parent } = require('node:worker_threads').workerData;
  setInterval(() => {
    if (process.memoryUsage.rss() > maxBytes || process.ppid !== parent) process.kill(process.pid, 'SIGKILL');
  }, 25);`;

async function parse({ format, bytes, maxChars, url }: ParseJob): Promise<Document> {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  switch (format) {
    case 'pdf':
      return (await import('./pdf.js')).parsePdf(buffer, maxChars);
    case 'word':
      return (await import('./word.js')).parseWord(buffer);
    case 'excel':
      return (await import('./excel.js')).parseExcel(buffer);
    case 'html':
      return (await import('./web-page.js')).parseWebPage(buffer.toString(), url ?? 'about:blank');
  }
}

function cutTo(maxChars: number, document: Document): Document {
  if (document.text.length <= maxChars) return document;
  const text = document.text.slice(0, wholeCharacterIndex(document.text, maxChars));
  return { ...document, text, cut: `It has more than ${maxChars} characters.` };
}

function problemOf(error: unknown): string {
  if (error instanceof Refusal) return error.message;
  return `it is damaged (${oneLine(messageOf(error), 100).replace(/\.$/, '')}). Save or download it again`;
}

const answer = (result: ParseResult): void => void process.send?.(result);

new Worker(WATCHDOG, { eval: true, workerData: { maxBytes: Number(process.argv[2]) * 2 ** 20, parent: process.ppid } });
// Some parsers throw from a callback, where no caller can catch it.
process.on('uncaughtException', (error) => answer({ problem: problemOf(error) }));
process.once('message', (job: ParseJob) => {
  parse(job).then(
    (document) => answer({ document: cutTo(job.maxChars, document) }),
    (error: unknown) => answer({ problem: problemOf(error) }),
  );
});
