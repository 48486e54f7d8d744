import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const SIGTERM_MS = 10_000;

/** The bot's processes: one `heddle start`, or a gateway and its workers. The first is the one that talks to Discord. */
export class Fleet {
  #children = [];
  #spare;

  constructor({ dist, configFile, commands, journal }) {
    Object.assign(this, { dist, configFile, commands, journal });
  }

  start(index) {
    const name = `${this.commands[index]}:${index}`;
    const child = this.#launch(this.commands[index], name);
    this.#children[index] = child;
    child.once('close', (code, signal) => {
      if (child.killed) return;
      this.journal.fault('exit', `${name} ended by itself with ${code ?? signal}`);
      this.hasFailed = true;
    });
  }

  /** The signal is sent before this returns, and the promise resolves when the process is gone. */
  async kill(index, signal = 'SIGKILL') {
    const child = this.#children[index];
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    const late = setTimeout(() => {
      this.journal.fault('exit', `${signal} did not end ${this.commands[index]} within 10 s`);
      child.kill('SIGKILL');
    }, SIGTERM_MS);
    const [code] = await once(child, 'exit');
    clearTimeout(late);
    if (code) this.journal.fault('exit', `${this.commands[index]} ended with ${code} after ${signal}`);
  }

  async close() {
    this.#spare?.kill('SIGKILL');
    await Promise.all(this.commands.map((_, index) => this.kill(index)));
  }

  #launch(command, name) {
    const prepare = () =>
      spawn(process.execPath, [join(import.meta.dirname, 'launch.js'), this.dist], { env: { PATH: process.env.PATH } });
    const child = this.#spare ?? prepare();
    this.#spare = prepare();
    child.stdin.on('error', () => {}).write(`${JSON.stringify([command, '--config', this.configFile])}\n`);
    createInterface(child.stderr).on('line', (line) => this.journal.note(`${name} stderr ${line}`));
    createInterface(child.stdout).on('line', (line) => {
      this.journal.note(`${name} ${line}`);
      if (/"level":[56]0/.test(line)) this.journal.fault('error', `${name} logged ${line.slice(0, 600)}`);
    });
    return child;
  }
}
