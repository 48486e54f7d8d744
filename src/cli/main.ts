#!/usr/bin/env node
import { Command } from 'commander';
import type { Config } from '../config/config.js';
import { Refusal } from '../config/errors.js';
import { loadConfig } from '../config/load.js';

const program = new Command('heddle').option(
  '--config <file>',
  'the config file (default: config.json5, if it is there)',
);
const config = (): Config =>
  loadConfig({ file: program.opts<{ config?: string }>().config, env: process.env, cwd: process.cwd() });

program
  .command('start', { isDefault: true })
  .description('run the bot')
  .action(async () => (await import('./start.js')).start(config()));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
process.exit();
