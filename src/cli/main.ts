#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import nodeModule from 'node:module';
import { Command, InvalidArgumentError } from 'commander';
import type { Config } from '../config/config.js';
import { Refusal } from '../config/errors.js';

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
  const { loadConfig } = await import('../config/load.js');
  return loadConfig({ file: configFile(), env: process.env, cwd: process.cwd() });
}

function portNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Give a number up to 65535, or 0 for any free port.');
}

program
  .command('auto', { isDefault: true, hidden: true })
  .allowExcessArguments()
  .action(async (_: unknown, { args: [word] }: Command) => {
    if (word) throw new Refusal(`There is no command "${word}". "heddle --help" lists them.`);
    const loaded = await config();
    if (loaded.channels.discord.token) return (await import('./start.js')).start(loaded);
    console.log('There is no DISCORD_TOKEN, so this is the playground. "heddle init" connects a real bot.');
    return (await import('./playground.js')).playground(loaded);
  });

program
  .command('start')
  .description('run the bot')
  .action(async () => (await import('./start.js')).start(await config()));

program
  .command('playground')
  .description('try the bot in a browser, with no Discord account')
  .option('--port <port>', 'the port on 127.0.0.1 (default: any free one)', portNumber)
  .action(async ({ port }: { port?: number }) => (await import('./playground.js')).playground(await config(), port));

program
  .command('init')
  .description('connect a Discord bot and a model, step by step')
  .action(async () => (await import('./init.js')).init(configFile()));

program
  .command('run')
  .description('talk to the agent in this terminal, or give it one task')
  .argument('[task...]', 'the task; stdin takes the place of a lone -')
  .option('--json', 'print the outcome as one JSON object')
  .action(async (words: string[], options: { json?: boolean }) => {
    process.exitCode = await (await import('./run.js')).run(await config(), words, options);
  });

// A reader that has seen enough, such as `head`, is no fault.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
// Libraries leave sockets and timers behind, so the exit is ours to make, once a slow pipe has taken everything.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
process.exit();
