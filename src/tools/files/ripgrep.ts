import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { Refusal } from '../../base/errors.js';
import type { Environment } from '../../infra/workspace/processes.js';
import { type Finder, LINE_BYTES } from './query.js';

const OPTIONS = [
  // Settings and ignore files from outside the workspace have no say.
  ['--no-config', '--no-ignore-parent', '--no-ignore-global', '--no-require-git', '--no-messages', '--hidden'],
  // Look-around and back-references work where ripgrep has PCRE2. Raw bytes keep the positions true.
  ['--engine=auto', '--encoding=none', '--crlf', `--max-columns=${LINE_BYTES}`, '--max-columns-preview'],
  ['--null', '--with-filename', '--line-number', '--byte-offset'],
].flat();

export function ripgrep(env: Environment): Finder {
  return async (root, { path, glob, pattern = '', ignoreCase }, signal, found) => {
    const filters = [...(ignoreCase ? ['--ignore-case'] : []), ...(glob ? [`--glob=${glob}`] : []), '--glob=!.git'];
    const args = [...OPTIONS, ...filters, '--regexp', pattern, '--', `./${path}`];
    // It starts nothing and ends by itself, so it needs none of `startProcess`, which costs more than most searches.
    const child = spawn('rg', args, { cwd: root, env, stdio: ['ignore', 'pipe', 'pipe'] });
    signal.addEventListener('abort', () => child.kill('SIGKILL'));
    await once(child, 'spawn');
    const closed = once(child, 'close');
    // Latin-1 gives one character for each byte.
    const rows = createInterface({ input: child.stdout.setEncoding('latin1'), crlfDelay: Number.POSITIVE_INFINITY });
    const complaint = text(child.stderr);
    let any = false;
    for await (const row of rows) {
      if (signal.aborted) break;
      const [name = '', rest = ''] = row.split('\0');
      const [, number, position, line] = /^(\d+):(\d+):(.*)$/s.exec(rest) ?? [];
      if (line === undefined) continue;
      any = true;
      const start = Buffer.from(line.slice(0, LINE_BYTES), 'latin1');
      const file = Buffer.from(name.replace(/^(\.\/)+/, ''), 'latin1').toString();
      found({ path: file, line: { number: Number(number), position: Number(position), start } });
    }
    child.stdout.resume();
    const [[code], reason] = await Promise.all([closed, complaint]);
    // Newer versions also count a filter that leaves no file as an error.
    if (code === 2 && !any && reason !== '' && !reason.includes('No files were searched')) {
      throw new Refusal(
        `Mend the pattern, and put \\ before a character that is meant as it is. ${reason.slice(0, 1000)}`,
      );
    }
  };
}
