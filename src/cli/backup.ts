import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  closeSync,
  createWriteStream,
  existsSync,
  mkdtempSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import { pino } from 'pino';
import { wireCore } from '../app/wiring.js';
import { systemClock as clock } from '../base/clock.js';
import { messageOf, Refusal } from '../base/errors.js';
import { oneLine, plural } from '../base/text/shorten.js';
import type { Config } from '../infra/config/config.js';
import { LocalScheduler } from '../infra/queue/local.js';
import { lockStateDir, SqliteDriver, storeFile } from '../infra/store/sqlite/driver.js';
import { openStore } from '../infra/store/store.js';
import { isInside } from '../infra/workspace/paths.js';
import { type HeldWork, settleRestored } from './maintenance/restore.js';
import { requireStoreFile } from './stored.js';

/** Not the store's own name, so that no bot starts on a restore that was cut off. */
const SNAPSHOT = 'heddle-backup.db';
/** Transcript files are written again from the store, and a sandbox's home does not outlast its commands for long. */
const FOLDERS = ['workspaces', 'copies', 'outgoing'];
/** What tar says of files that the bot changes meanwhile. */
const HARMLESS = /changed as we read|removed before we read|shrank by|socket ignored/;

/** Three times as quick as gzip's usual level, for a file that is a tenth larger. */
const COMPRESSION = { level: constants.Z_BEST_SPEED, chunkSize: 1024 * 1024 };

async function tar(args: string[], takeOutput: (output: Readable) => Promise<unknown> = text): Promise<void> {
  const child = spawn('tar', args, { stdio: ['ignore', 'pipe', 'pipe'], env: { PATH: process.env.PATH, LC_ALL: 'C' } });
  const ended = once(child, 'close').catch((error: unknown) => {
    throw new Error(`tar could not be run (${messageOf(error)}). Install it.`);
  });
  const [[status], stderr] = await Promise.all([ended, text(child.stderr), takeOutput(child.stdout)]);
  const [complaint] = stderr.split('\n').filter((line) => line && !HARMLESS.test(line));
  if (status !== 0 && (complaint ?? status !== 1)) throw new Error(oneLine(complaint ?? 'tar was cut off.', 300));
}

async function pack(driver: SqliteDriver, stateDir: string, file: string): Promise<void> {
  // A private folder on the same disk, so that the backup appears whole or not at all.
  const staging = mkdtempSync(`${file}.partial-`);
  const archive = join(staging, 'archive');

  try {
    await driver.query('vacuum into ?', [join(staging, SNAPSHOT)]);
    const folders = FOLDERS.filter((name) => existsSync(join(stateDir, name)));
    await tar(['-cf', '-', '-C', staging, SNAPSHOT, ...folders.flatMap((name) => ['-C', stateDir, name])], (output) =>
      pipeline(output, createGzip(COMPRESSION), createWriteStream(archive, { mode: 0o600, flush: true })),
    );
    closeSync(openSync(file, 'wx', 0o600));
    renameSync(archive, file);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

async function write(config: Config, file: string): Promise<void> {
  const { stateDir } = config;
  if (existsSync(file)) throw new Refusal(`${file} exists, and a backup replaces nothing. Give a new name.`);
  if (isInside(stateDir, file)) throw new Refusal(`A backup belongs outside ${stateDir}. Give another path.`);
  if (!existsSync(dirname(file))) throw new Refusal(`There is no folder ${dirname(file)}. Make it first.`);
  requireStoreFile(stateDir);
  // The driver alone, so that a store of any version is copied as it is.
  const driver = await SqliteDriver.open(storeFile(stateDir));
  try {
    await pack(driver, stateDir, file);
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error);
    const fix = `Check that ${dirname(file)} has space and can be written, and the store with \`heddle doctor\`.`;
    throw new Refusal(`No backup was made: ${cause}. ${fix}`);
  } finally {
    await driver.close();
  }
  console.log(`Wrote ${file} (${(statSync(file).size / 1e6).toFixed(1)} MB). The config and your keys are not in it.`);
}

async function unpack(config: Config, file: string): Promise<HeldWork> {
  const snapshot = join(config.stateDir, SNAPSHOT);
  await tar(['-xzf', file, '--no-same-owner', '-C', config.stateDir]);
  if (!existsSync(snapshot)) throw new Error('It was not made by `heddle backup`.');
  chmodSync(snapshot, 0o600);
  const store = await openStore(await SqliteDriver.open(snapshot));
  const infrastructure = { config, store, clock, log: pino({ level: 'silent' }) };
  let counts: HeldWork;
  try {
    counts = await settleRestored(wireCore({ ...infrastructure, scheduler: new LocalScheduler(infrastructure) }));
    // Folds the log into the one file that is about to be renamed.
    await store.query('pragma journal_mode = delete', []);
  } finally {
    await store.close();
  }
  renameSync(snapshot, storeFile(config.stateDir));
  return counts;
}

async function restore(config: Config, file: string): Promise<void> {
  const { stateDir } = config;
  if (!existsSync(file)) throw new Refusal(`There is no file ${file}. Name one that \`heddle backup\` wrote.`);
  const unlock = await lockStateDir(stateDir);
  const contents = (): string[] => readdirSync(stateDir).filter((name) => name !== 'lock' && name !== 'lost+found');
  try {
    if (contents().length > 0) {
      throw new Refusal(`${stateDir} is not empty, and a restore replaces nothing. Move it aside first.`);
    }
    const { runs, posts } = await unpack(config, file).catch((error: unknown) => {
      for (const name of contents()) rmSync(join(stateDir, name), { recursive: true, force: true });
      throw new Refusal(`Could not restore ${file}: ${messageOf(error)}`, { cause: error });
    });
    console.log(`Restored ${stateDir}. Messages sent before now will not be answered.`);
    if (runs + posts === 0) return;
    const held = `${plural(runs, 'run')} and ${plural(posts, 'post')}`;
    console.log(`${held} were under way, and may have been finished since. See \`heddle tasks list\` and \`retry\`.`);
  } finally {
    unlock();
  }
}

/** Writes the state to one file while the bot runs, or with `restore` unpacks such a file into an empty `stateDir`. */
export async function backup(
  config: Config,
  file: string | undefined,
  options: { restore?: boolean } = {},
): Promise<void> {
  if (config.database) {
    throw new Refusal(
      `The store is in Postgres. Use pg_dump and pg_restore for it, and copy ${FOLDERS.join('/ and ')}/ from ${config.stateDir}.`,
    );
  }
  if (options.restore && !file) throw new Refusal('Name the backup to restore.');
  const path = resolve(file || `heddle-${new Date().toISOString().slice(0, 19).replaceAll(':', '-')}.tar.gz`);
  return options.restore ? restore(config, path) : write(config, path);
}
