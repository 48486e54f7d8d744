import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import type { Duplex, Readable, Writable } from 'node:stream';
import { Refusal } from '../../base/errors.js';

export type Environment = Record<string, string | undefined>;

export interface ProcessOptions {
  /** A path, or a name on `env.PATH`. No shell reads it or the arguments. */
  command: string;
  args?: readonly string[];
  cwd?: string;
  /** The whole environment: nothing is inherited. Start from `hostEnvironment(config.env)`. */
  env: Environment;
  /** Open files that the program gets as descriptors `FIRST_PASSED_FD` and up. */
  descriptors?: readonly number[];
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** A program with everything that it starts. When the program exits, the rest is killed. */
export interface ProcessGroup {
  pid: number;
  /** Writing to a program that has gone is ignored. */
  stdin: Writable;
  /** Read or `resume()` both, or the program blocks when a pipe fills. */
  stdout: Readable;
  stderr: Readable;
  /** Resolves when the program has exited and what it left running was killed. Never rejects. */
  exited: Promise<Exit>;
  /** Kills the group, after SIGTERM and up to `graceMs` if that is given. May be called at any time, and again. */
  end(graceMs?: number): Promise<Exit>;
}

export const FIRST_PASSED_FD = 4;

/** Prints the ids of the processes that carry the mark `$1`, which finds those that left the process group. */
const LIST_MARKED =
  process.platform === 'darwin'
    ? `ps -AEww -o pid=,command= | awk -v id="$1" 'index($0, "HEDDLE_GROUP=" id) { print $1 }'`
    : 'grep -lsF "HEDDLE_GROUP=$1" /proc/[0-9]*/environ | cut -d/ -f3';

/**
 * Leaves a guard behind and becomes the program. The guard waits on descriptor 3, whose other end only the bot
 * holds. The kernel closes that however the bot dies, and the guard then kills the marked processes and the group.
 */
const GUARDED = `
trap '' HUP INT TERM
{
  read -r _ <&3
  for _ in 1 2 3 4 5; do marked=$(${LIST_MARKED}); [ -n "$marked" ] || break; kill -9 $marked; done
  kill -9 0
} >/dev/null 2>&1 &
trap - HUP INT TERM
export HEDDLE_GROUP="$1"
shift
exec "$@" 3<&-`;

const HARMLESS_VARIABLE = /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LC_[A-Z]+|XDG_[A-Z]+_(HOME|DIRS?))$/;

/** The few variables that programs need and that hold no secret. */
export function hostEnvironment(env: Environment): Environment {
  const kept = Object.entries(env).filter(([name]) => HARMLESS_VARIABLE.test(name));
  return { PATH: '/usr/local/bin:/usr/bin:/bin', ...Object.fromEntries(kept) };
}

/** The executable file that `command` names, if there is one. */
export function findProgram(command: string, env: Environment, cwd = '.'): string | undefined {
  const folders = command.includes('/') ? [cwd] : (env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders
    .map((folder) => resolve(folder, command))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return statSync(path).isFile();
      } catch {
        return false;
      }
    });
}

/** Starts a program that cannot outlive the bot, even after `kill -9`. Throws a `Refusal` if it can't start. */
export function startProcess({ command, args = [], cwd, env, descriptors = [] }: ProcessOptions): ProcessGroup {
  const program = findProgram(command, env, cwd);
  if (!program) throw new Refusal(`The program "${command}" was not found. Install it, or give its full path.`);
  const child = spawn('/bin/sh', ['-c', GUARDED, 'heddle', randomUUID(), program, ...args], {
    cwd,
    env,
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe', ...descriptors],
  });
  // A failed start shows at once as a missing id; its event comes later.
  child.on('error', () => {});
  const { pid, stdin, stdout, stderr } = child;
  if (pid === undefined || !stdin || !stdout || !stderr) {
    throw new Refusal(
      `"${command}" could not start in ${resolve(cwd ?? '.')}. Check that the folder exists, ` +
        'and that the machine has memory and processes to spare.',
    );
  }
  const lifeline = child.stdio[3] as Duplex;
  stdin.on('error', () => {});
  lifeline.on('error', () => {}).resume();

  let over = false;
  const signalGroup = (signal: NodeJS.Signals): void => {
    try {
      if (!over) process.kill(-pid, signal);
    } catch {
      // The group is empty already.
    }
  };
  const kill = (): void => {
    child.kill('SIGKILL');
    lifeline.end();
    signalGroup('SIGCONT');
  };
  const guardGone = new Promise((done) => lifeline.once('close', done));
  const exited = new Promise<Exit>((done) => child.once('exit', (code, signal) => done({ code, signal }))).then(
    async (exit) => {
      kill();
      await guardGone;
      // In case the program killed its guard.
      signalGroup('SIGKILL');
      over = true;
      return exit;
    },
  );

  function end(graceMs = 0): Promise<Exit> {
    if (graceMs > 0) signalGroup('SIGTERM');
    const timer = setTimeout(kill, graceMs);
    return exited.finally(() => clearTimeout(timer));
  }

  return { pid, stdin, stdout, stderr, exited, end };
}
