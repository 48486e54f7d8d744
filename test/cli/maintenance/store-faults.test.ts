import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkStore } from '../../../src/cli/maintenance/check.js';
import { withStore } from '../../../src/cli/stored.js';
import { gate, isChild, Scene } from '../../support/scene.js';
import { lacking } from '../../tools/files/support.js';
import { coreOf, heddle, obedient, takePort } from './support.js';

const lacks = (program: string, ...args: string[]) =>
  lacking(spawnSync(program, args).status !== 0 && `${program} does not work here`);
const readOnly = (path: string) => ['bwrap', '--dev-bind', '/', '/', '--ro-bind', path, path];

async function stoppedBot() {
  const scene = await Scene.open({ sqlite: true });
  scene.mention(scene.alice, 'hello');
  await scene.sees('Hello.');
  const { config } = coreOf(scene);
  const file = join(scene.stateDir, 'heddle.db');
  const modes = ['', '-wal', '-shm'].map((suffix) => statSync(file + suffix).mode & 0o777);
  await scene.crash();
  return { scene, config, file, modes };
}

test("the store is its owner's alone", async () => {
  const { scene, modes } = await stoppedBot();
  expect([statSync(scene.stateDir).mode & 0o777, ...modes]).toEqual([0o700, 0o600, 0o600, 0o600]);
});

test('a store that is no database, is cut short or is from a newer version is refused and left as it is', async () => {
  const { scene, config, file } = await stoppedBot();
  const whole = readFileSync(file);
  const version = { key: 'version', value: '999' };
  await withStore(config, ({ store }) => store.transaction('everything', (tx) => tx.settings.put(version)));
  const cases = {
    'from a newer Heddle': readFileSync(file),
    'is not a SQLite database': Buffer.from('text '.repeat(1000)),
    'is damaged': whole.subarray(0, 20_000),
  };
  for (const [words, bytes] of Object.entries(cases)) {
    writeFileSync(file, bytes);
    await expect(scene.start()).rejects.toMatchObject({ name: 'Refusal', message: expect.stringContaining(words) });
    expect(readFileSync(file).equals(bytes)).toBe(true);
  }
});

test('damage deep in the store is found, and nothing is mended on top of it', async () => {
  const { config, file } = await stoppedBot();
  const root = "select rootpage from sqlite_schema where name = 'transcript'";
  const [{ rootpage }] = await withStore(config, ({ store }) => store.query(root, []));
  const bytes = readFileSync(file).fill(7, (Number(rootpage) - 1) * 4096, Number(rootpage) * 4096);
  writeFileSync(file, bytes);

  const findings = await withStore(config, (core) => checkStore(core, { fix: true }));
  expect(findings).toEqual([{ ok: false, text: expect.stringMatching(/is damaged.*restore a backup/) }]);
  expect(readFileSync(file).equals(bytes)).toBe(true);
});

test.skipIf(lacks('bwrap', '--dev-bind', '/', '/', 'true'))('a read-only store is refused at start-up', async () => {
  const { scene, file } = await stoppedBot();
  const { code, err } = await heddle(scene, ['start'], readOnly(file));
  expect({ code, err }).toEqual({ code: 1, err: expect.stringMatching(/^The store .* write access.*\n$/) });
});

test.skipIf(lacks('prlimit', '--version'))('a disk that fills and is freed again loses nothing', async () => {
  const work = gate();
  const script = obedient();
  const { port, free } = await takePort();
  await free();
  const health = async () => (await fetch(`http://127.0.0.1:${port}/healthz`)).json();
  const scene = await Scene.open({
    process: true,
    config: { http: { port } },
    sqlite: true,
    script: (request) => (isChild(request) ? work.opened : script(request)),
  });
  const limitFiles = (bytes: string) => execFileSync('prlimit', [`--pid=${scene.child?.pid}`, `--fsize=${bytes}:`]);
  const complaints = () => scene.logs.filter(({ err }) => /The store .* Check the disk for space/.test(err?.message));
  scene.expectErrors = true;
  await scene.command(scene.alice, 'subagents spawn', { task: 'work' });
  await scene.sees('Running');

  await expect.poll(health).toMatchObject({ ok: true });
  limitFiles('0');
  work.open('the result');
  scene.mention(scene.alice, 'while it was full');
  await expect.poll(() => new Set(complaints().map(({ msg }) => msg)).size).toBeGreaterThan(1);
  expect(await health()).toEqual({ ok: false, channel: true, store: false });
  limitFiles('unlimited');
  expect(await health()).toMatchObject({ ok: true });

  await Promise.all([scene.sees('the result'), scene.sees('while it was full'), scene.sees('Done')]);
  expect([scene.posts('the result').length, scene.posts('while it was full').length]).toEqual([1, 1]);
});
