import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer, text } from 'node:stream/consumers';
import { Refusal } from '../../base/errors.js';
import { codeBlock } from '../../base/text/markdown.js';
import { cutMiddle } from '../../base/text/shorten.js';
import { type Environment, findProgram } from '../workspace/processes.js';

/** The id of a commit or a tree. */
export type ObjectId = string;

/** The mode of a tree's entry that names a commit of another repository. */
export const SUBMODULE_MODE = '160000';

const TIMEOUT_MS = 5 * 60_000;

/** These hold for the operator's checkout too, where a hook may call a script that has just landed. */
const RUN_NOTHING = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'submodule.recurse=false',
  'maintenance.auto=false',
  'gc.auto=0',
].flatMap((setting) => ['-c', setting]);

const VARIABLES = { LC_ALL: 'C', GIT_TERMINAL_PROMPT: '0', GIT_NO_LAZY_FETCH: '1', GIT_OPTIONAL_LOCKS: '0' };

/** Git failed. The message quotes it. */
export class GitFault extends Refusal {
  constructor(
    readonly code: number | null,
    readonly stdout: string,
    readonly stderr: string,
  ) {
    super(`Git said:\n${codeBlock(cutMiddle(stderr.replace(/\/\/[^/\s]+@/g, '//').trim() || 'nothing', 800))}`);
  }
}

/** Runs git in one folder, with no hooks. */
export class Git {
  constructor(
    private readonly cwd: string,
    private readonly env: Environment,
    /** A program and its arguments, which run git in their turn. */
    private readonly wrapper: string[] = [],
  ) {}

  with(env: Environment): Git {
    return new Git(this.cwd, { ...this.env, ...env }, this.wrapper);
  }

  /** What the command prints, without the last line end. */
  async run(...args: string[]): Promise<string> {
    return (await this.pipe(args)).toString().replace(/\n$/, '');
  }

  /** The fields that a command prints with `-z`. */
  async fields(...args: string[]): Promise<string[]> {
    return (await this.run(...args)).split('\0').slice(0, -1);
  }

  /** For a command that says "no" with exit code 1, which gives nothing here. */
  async ask(...args: string[]): Promise<string | undefined> {
    return this.run(...args).catch((error: unknown) => {
      if (error instanceof GitFault && error.code === 1) return undefined;
      throw error;
    });
  }

  resolve(name: string): Promise<ObjectId | undefined> {
    return this.ask('rev-parse', '--quiet', '--verify', name);
  }

  treeOf(commit: ObjectId): Promise<ObjectId> {
    return this.run('rev-parse', `${commit}^{tree}`);
  }

  async contains(commit: ObjectId, ancestor: ObjectId): Promise<boolean> {
    return (await this.ask('merge-base', '--is-ancestor', ancestor, commit)) !== undefined;
  }

  /** The refs of another repository, by their full names. */
  async refsOf(repository: string, ...patterns: string[]): Promise<Map<string, ObjectId>> {
    const printed = await this.run('ls-remote', repository, ...patterns);
    return new Map([...printed.matchAll(/^(\w+)\t(.+)$/gm)].map(([, id = '', name = '']) => [name, id]));
  }

  /** Takes objects from another repository on this machine, and checks each of them. */
  async fetch(folder: string, refspec: string): Promise<void> {
    const settings = ['-c', 'fetch.fsckObjects=true', '-c', 'protocol.version=2', '-c', 'protocol.file.allow=always'];
    await this.run(...settings, 'fetch', '--quiet', '--no-tags', '--no-write-fetch-head', folder, refspec);
  }

  /** Git is stopped once it has printed more than `maxBytes`, and what it printed is returned. */
  async pipe(args: string[], input: string | Buffer = '', maxBytes = Number.POSITIVE_INFINITY): Promise<Buffer> {
    if (!findProgram('git', this.env)) {
      throw new Refusal('Git is not installed. An operator must install it, or set `repo.isolate: false`.');
    }
    const [program = 'git', ...rest] = [...this.wrapper, 'git', ...RUN_NOTHING, ...args];
    // Detached, so that a signal for the bot does not stop git halfway through changing a checkout.
    const child = spawn(program, rest, { cwd: this.cwd, env: { ...this.env, ...VARIABLES }, detached: true });
    const timer = setTimeout(() => child.kill(), TIMEOUT_MS);
    child.stdin.on('error', () => {}).end(input);
    let bytes = 0;
    const printed = buffer(child.stdout);
    child.stdout.on('data', (chunk: Buffer) => (bytes += chunk.length) > maxBytes && child.kill());
    const ended = Promise.all([printed, text(child.stderr), once(child, 'close')]);
    const [stdout, stderr] = await ended.finally(() => clearTimeout(timer));
    if (child.exitCode === 0 || bytes > maxBytes) return stdout;
    throw new GitFault(child.exitCode, stdout.toString(), child.killed ? 'No answer in five minutes.' : stderr);
  }
}
