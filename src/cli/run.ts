import { randomBytes } from 'node:crypto';
import { constants } from 'node:os';
import { join } from 'node:path';
import { type App, startApp } from '../app/app.js';
import { messageOf, Refusal } from '../base/errors.js';
import { literal } from '../base/text/markdown.js';
import { TerminalChannel } from '../channels/terminal/channel.js';
import { outcomeOf, type Status } from '../channels/terminal/outcome.js';
import { Screen } from '../channels/terminal/screen.js';
import { copyOwner, freeCopy, keptBranches } from '../core/copies/record.js';
import { keptNotice } from '../core/copies/wording.js';
import { titleOf } from '../core/delivery/markup.js';
import type { Config } from '../infra/config/config.js';
import type { Session } from '../infra/store/records.js';
import { plainLog } from './log.js';
import { crashed, signalled } from './serve.js';

interface TerminalRun {
  app: App;
  terminal: TerminalChannel;
  screen: Screen;
  /** Resolves with an exit code when the process must end. */
  ended: Promise<number>;
}

const EXIT_CODES: Record<Status, number> = { success: 0, error: 1, partial: 2, stopped: 130 };

/** The task's words, with stdin in place of a lone `-`, or of no words at all. */
async function readTask(words: string[], mostChars: number): Promise<string> {
  let piped = '';
  if (words.length === 0 || words.includes('-')) {
    for await (const chunk of process.stdin.setEncoding('utf8')) if ((piped += chunk).length > mostChars) break;
  }
  const task = words.length === 0 ? piped : words.map((word) => (word === '-' ? `\n${piped}\n` : word)).join(' ');
  if (task.length > mostChars) throw new Refusal(`The task has over ${mostChars} characters (limits.messageChars).`);
  if (!task.trim()) throw new Refusal('There is no task. Give it after "heddle run", or pipe it in.');
  return task.trim();
}

/** Talks to the agent in the terminal: for one task, or until the person leaves. Returns the exit code. */
export async function run(config: Config, words: string[], { json = false }: { json?: boolean }): Promise<number> {
  const screen = new Screen(process);
  const isChat = words.length === 0 && screen.isAttended;
  if (isChat && json) throw new Refusal('--json needs a task. Give it after "heddle run", or pipe it in.');
  const task = isChat ? undefined : await readTask(words, config.limits.messageChars);
  // A task starts from an empty store, so nothing earlier can pass for its answer, and tasks can run side by side.
  const folder = isChat ? 'chat' : `${new Date().toISOString().slice(0, 10)}-${randomBytes(4).toString('hex')}`;
  const stateDir = join(config.stateDir, 'terminal', folder);

  const log = plainLog(config, (text) => screen.note(literal(text)));
  const app = await startApp({
    config: { ...config, stateDir, database: undefined, hooks: undefined },
    log,
    channel: (parts) => new TerminalChannel(parts, screen, json),
  });
  const ended = Promise.race([signalled().then((name) => 128 + constants.signals[name]), crashed(log).then(() => 1)]);
  const terminalRun = { app, terminal: app.channel as TerminalChannel, screen, ended };
  try {
    return await (task === undefined ? chat(terminalRun) : perform(terminalRun, task, json));
  } finally {
    await app.stop();
  }
}

/** Hands in typed lines, in order, until input ends. `interrupt` is Ctrl-C, and returns whether to leave. */
async function readLines(
  { terminal, screen }: TerminalRun,
  { interrupt, wanted }: { interrupt: () => Promise<boolean>; wanted: () => boolean },
): Promise<void> {
  const complain = (error: unknown): void => screen.note(literal(messageOf(error)));
  const input = screen.listen();
  input.on('SIGINT', () => void interrupt().then((leave) => leave && input.close(), complain));
  screen.prompt(wanted());
  for await (const line of input) {
    if (line.trim()) await terminal.say(line.trim()).catch(complain);
    screen.prompt(wanted());
  }
}

async function stopWork({ terminal, screen }: TerminalRun): Promise<void> {
  if (await terminal.isBusy()) screen.note((await terminal.command('/stop'))?.text ?? '');
}

async function chat(terminalRun: TerminalRun): Promise<number> {
  const { terminal, screen, ended } = terminalRun;
  await terminal.settled();
  screen.note('Type a message or a command. /new starts afresh, Ctrl-C stops the work, and Ctrl-D leaves.');
  const interrupt = async (): Promise<boolean> => !(await terminal.isBusy()) || stopWork(terminalRun).then(() => false);
  const code = await Promise.race([ended, readLines(terminalRun, { interrupt, wanted: () => true }).then(() => 0)]);
  screen.prompt(false);
  await stopWork(terminalRun);
  return code;
}

/** Nobody can come back to a task, so its copies go. Returns the branches that keep their work. */
async function freeCopies({ core: { store, copies, clock } }: App, screen: Screen): Promise<string[]> {
  const owners: Session[] = [];
  for await (const session of store.sessions.all()) if (session.copy) owners.push(session);
  const branches: string[] = [];
  // Children go first, so that work which a parent has merged is kept only once.
  for (const { key, treeId } of owners.sort((a, b) => (b.child?.number ?? 0) - (a.child?.number ?? 0))) {
    await copies.settled(key);
    await store.transaction({ tree: treeId }, async (tx) => freeCopy(tx, await copyOwner(tx, key), clock.now(), true));
    const session = await copies.settled(key);
    const kept = keptBranches(session.copy);
    branches.push(...kept);
    if (kept.length > 0) screen.note(keptNotice(session));
    else if (session.copy.state !== 'absent')
      screen.note(`${titleOf(session.child)} keeps its copy. ${session.copy.fault}`);
  }
  return branches;
}

async function perform(terminalRun: TerminalRun, task: string, json: boolean): Promise<number> {
  const { app, terminal, screen, ended } = terminalRun;
  const { answers, files } = terminal.adapter;
  await terminal.say(task);

  const typing = { interrupt: async () => true, wanted: () => terminal.questions.current !== undefined };
  const left = screen.isAttended ? [readLines(terminalRun, typing).then(() => EXIT_CODES.stopped)] : [];
  const stoppedWith = await Promise.race([terminal.settled(), ended, ...left]);
  screen.prompt(false);
  await stopWork(terminalRun);
  await terminal.settled();

  const outcome = await outcomeOf(app.core.store, await terminal.session(app.core.store));
  const status = stoppedWith ? 'stopped' : outcome.status;
  const branches = await freeCopies(app, screen);
  const result = { ...outcome, status, answer: answers.at(-1) ?? '', messages: answers, files };
  if (json) console.log(JSON.stringify({ ...result, branches: branches.length > 0 ? branches : undefined }));
  return stoppedWith ?? EXIT_CODES[status];
}
