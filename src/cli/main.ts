#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import nodeModule from 'node:module';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { Refusal } from '../base/errors.js';
import type { Config } from '../infra/config/config.js';
import { StoreFault } from '../infra/store/driver.js';
import { commandLine } from './command-line.js';
import type { TaskAction } from './tasks.js';

// Node 22.1 and later have it. Everything heavy is imported after this line, and only by the command that needs it.
(nodeModule as { enableCompileCache?(): void }).enableCompileCache?.();

const manifest = readFileSync(new URL('../../../package.json', import.meta.url), 'utf8');
const { version, description } = JSON.parse(manifest) as { version: string; description: string };

const program = new Command('heddle')
  .description(`${description}.\nWith no command: the bot if it has a token, else the playground.`)
  .version(version)
  .option('--config <file>', 'the config file (default: config.json5, if it is there)')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('Add --help to see what it takes.');

const configFile = (): string | undefined => program.opts<{ config?: string }>().config;

async function config(): Promise<Config> {
  const { loadConfig } = await import('../infra/config/load.js');
  return loadConfig({ file: configFile(), env: process.env, cwd: process.cwd() });
}

function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

program
  .command('auto', { isDefault: true, hidden: true })
  .allowExcessArguments()
  .action(async (_: unknown, { args: [word] }: Command) => {
    if (word) throw new Refusal(`There is no command "${word}". "heddle --help" lists them.`);
    const loaded = await config();
    if (loaded.channels.discord.token) return (await import('./start.js')).start(loaded);
    console.log(`There is no DISCORD_TOKEN, so this is the playground. "${commandLine('init')}" connects a real bot.`);
    return (await import('./playground.js')).playground(loaded);
  });

program
  .command('start')
  .description('run the bot')
  .action(async () => (await import('./start.js')).start(await config()));

program
  .command('playground')
  .description('try the bot in a browser, with no Discord account')
  .option('--port <port>', 'the port on 127.0.0.1 (default: any free one)', wholeNumber(0, 65_535))
  .action(async ({ port }: { port?: number }) => (await import('./playground.js')).playground(await config(), port));

program
  .command('init')
  .description('connect a Discord bot and a model, step by step')
  .action(async () => (await import('./init.js')).init(configFile()));

program
  .command('doctor')
  .description('check the token, permissions, models, sandbox and store')
  .option('--fix', 'repair what is wrong in the store')
  .action(async (options: { fix?: boolean }) => {
    process.exitCode = await (await import('./doctor.js')).doctor(await config(), options);
  });

program
  .command('run')
  .description('talk to the agent in this terminal, or give it one task')
  .argument('[task...]', 'the task; stdin takes the place of a lone -')
  .option('--json', 'print the outcome as one JSON object')
  .action(async (words: string[], options: { json?: boolean }) => {
    process.exitCode = await (await import('./run.js')).run(await config(), words, options);
  });

program
  .command('tasks')
  .description('look at and control runs, and posts that could not be sent')
  .addArgument(
    new Argument('[action]', 'what to do').choices(['list', 'show', 'cancel', 'retry', 'maintenance']).default('list'),
  )
  .argument('[id]', 'a run or a post, or the start of its id')
  .option('--apply', 'with maintenance: make the repairs')
  .option('--json', 'print JSON')
  .action(async (action: TaskAction, id: string | undefined, options: { apply?: boolean; json?: boolean }) =>
    (await import('./tasks.js')).tasks(await config(), action, id, options),
  );

program
  .command('backup')
  .description('write the state to one file, also while the bot runs')
  .argument('[file]', 'the file (default: a new one, named by the time)')
  .option('--restore', 'unpack the file into an empty stateDir')
  .action(async (file: string | undefined, options: { restore?: boolean }) =>
    (await import('./backup.js')).backup(await config(), file, options),
  );

program
  .command('forget')
  .description('erase what is stored of a person, a conversation or a server')
  .option('--person <id>', 'every conversation that this person took part in')
  .option('--conversation <id>', 'a channel, thread or DM')
  .option('--server <id>', 'every conversation of a server')
  .option('--yes', 'do not ask first')
  .action(async (options: { person?: string; conversation?: string; server?: string; yes?: boolean }) =>
    (await import('./forget.js')).forget(await config(), options),
  );

program
  .command('gateway')
  .description('run the Discord side of a cluster')
  .option('--shards <range>', 'the shards that this gateway takes, such as 0-3/8 (default: all)')
  .action(async (options: { shards?: string }) => {
    const { parseShards } = await import('../channels/discord/shards.js');
    const shards = options.shards === undefined ? undefined : parseShards(options.shards);
    return (await import('./start.js')).start(await config(), { roles: ['gateway'], shards });
  });

program
  .command('worker')
  .description('run turns for a cluster')
  .option('--slots <number>', "turns at once in each lane (default: the lane's limit)", wholeNumber(1, 10_000))
  .action(async ({ slots }: { slots?: number }) =>
    (await import('./start.js')).start(await config(), { roles: ['worker'], slots }),
  );

program
  .command('migrate')
  .description('copy the SQLite store to Postgres')
  .requiredOption('--to <url>', 'a postgres:// address')
  .action(async ({ to }: { to: string }) =>
    console.log(await (await import('./migrate.js')).migrate(await config(), to)),
  );

// A reader that has seen enough, such as `head`, is no fault.
const outputs = [process.stdout, process.stderr];
for (const stream of outputs) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof Refusal || error instanceof StoreFault)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
// Libraries leave sockets and timers behind, so the exit is ours to make, once a slow pipe has taken everything.
await Promise.all(outputs.map((stream) => new Promise((done) => stream.write('', done))));
process.exit();
