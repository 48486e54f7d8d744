import { spawn } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { BIN, type Scene } from '../support/scene.js';

interface Options {
  env?: Record<string, string>;
  /** What stdin holds. */
  input?: string;
  /** Run it in a pseudo-terminal. All its output is then in `stdout`. */
  tty?: boolean;
}

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

/** The built program as a real process, in the scene's folder. */
export function heddle({ folder }: Pick<Scene, 'folder'>, args: string[], { env, input, tty }: Options = {}) {
  const options = { cwd: folder, env: { PATH: process.env.PATH, HOME: folder, TERM: 'xterm', NO_COLOR: '1', ...env } };
  const line = `stty cols 300 rows 50; exec ${[process.execPath, BIN, ...args].map(quoted).join(' ')}`;
  const child = tty
    ? spawn('script', ['-qefc', line, '/dev/null'], options)
    : spawn(process.execPath, [BIN, ...args], options);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const)
    child[name].setEncoding('utf8').on('data', (chunk) => (output[name] += chunk));
  child.stdin.on('error', () => {});
  if (!tty) child.stdin.end(input);
  const ended = new Promise<typeof output & { code: number | null }>((resolve) =>
    child.once('close', (code) => resolve({ ...output, code })),
  );
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });

  let read = 0;
  const unread = () => stripVTControlCharacters(output.stdout).slice(read);
  /** Waits for text that comes after whatever was waited for last. */
  async function shows(text: string) {
    await expect.poll(unread, { timeout: 25_000 }).toContain(text);
    read += unread().indexOf(text) + text.length;
  }
  async function answer(question: string, keys: string) {
    await shows(question);
    child.stdin.write(keys);
  }
  return { child, output, ended, shows, answer };
}
