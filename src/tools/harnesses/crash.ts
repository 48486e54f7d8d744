// What to tell people of a harness whose process has ended by itself.
import type { Launch } from './presets.js';

const LAST_LINES = 6;
const ERROR_LINE = /^\s*(?:uncaught )?(?:\w*error|fatal|panic)\b[^:]{0,40}:/i;
const STACK_LINE = /^\s+at /;
/** Node ends its report of a crash with its version. */
const NODE_VERSION = /^Node\.js v(\d+)/m;

/** Its last words without stack frames: from the first line that names an error, if one does. */
export function lastWords(stderr: string): string {
  const lines = stderr.split('\n').filter((line) => line.trim() && !STACK_LINE.test(line));
  // Errors that it logged and lived through lie further back.
  const recent = lines.slice(-LAST_LINES * 4);
  const first = recent.findIndex((line) => ERROR_LINE.test(line));
  const last = Math.max(recent.length - LAST_LINES, 0);
  const errors = recent.slice(0, last).filter((line) => ERROR_LINE.test(line));
  return [...errors, ...recent.slice(Math.max(first, last))].join('\n');
}

export function fixForCrash({ node: needed }: Launch, stderr: string): string {
  const ranOn = Number.parseInt(NODE_VERSION.exec(stderr)?.[1] ?? process.versions.node, 10);
  return needed && ranOn < needed
    ? `It needs Node ${needed} or later, and Node ${ranOn} is in use. Install a newer one, and put it first in the PATH of its runtime.env.`
    : 'Send the message again. If this goes on, run its command by hand to see why.';
}
