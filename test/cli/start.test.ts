import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { ModelServer } from '../../src/stand-ins/model/server.js';
import { Scene } from '../support/scene.js';
import { heddle } from './support.js';

async function refusal(scene: Scene, args = ['--config', scene.writeConfig(), 'start']) {
  const { code, stderr } = await heddle(scene, args).ended;
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(code).toBe(1);
  return stderr;
}

const unstarted = (config: object = {}) => Scene.open({ start: false, config });

test('it tells its version, and refuses a command or a config key that there is not', async () => {
  const scene = await unstarted({ stateDri: 'state' });
  expect((await heddle(scene, ['--version']).ended).stdout).toBe(`${manifest.version}\n`);
  expect(await refusal(scene, ['strat'])).toContain('There is no command "strat"');
  expect(await refusal(scene)).toMatch(/config\.json5.*stateDri.*stateDir/s);
});

test('a missing or bad token, the intent or a bad key stops start-up with the cause and the fix', async () => {
  const model = await ModelServer.start({ script: () => 'Hello.', apiKey: 'the-right-key' });
  onTestFinished(() => model.close());
  const scenes = await Promise.all([
    unstarted({ channels: { discord: { token: undefined } } }),
    unstarted({ channels: { discord: { token: 'a-wrong-token' } } }),
    unstarted(),
    unstarted({ models: { providers: { mock: { ...model.provider(), apiKey: 'a-wrong-key' } } } }),
  ]);
  scenes[2].discord.messageContent = false;
  const [none, token, intent, key] = await Promise.all(scenes.map((scene) => refusal(scene)));
  expect(none).toMatch(/no bot token.*DISCORD_TOKEN/);
  expect(token).toMatch(/rejected the bot token.*https:/);
  expect(intent).toMatch(/Message Content intent is off.*https:/);
  expect(key).toContain('models.providers.mock.apiKey');
  expect(key).not.toContain('a-wrong-key');
});

test('SIGTERM ends a start-up that hangs', async () => {
  const scene = await unstarted();
  const held = scene.discord.inject('GET /applications/@me', { hold: true });
  const { child, ended } = heddle(scene, ['start', '--config', scene.writeConfig()]);
  await held.reached();
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
});

test('with a token it runs the bot, and logs what nobody caught without its secrets', async () => {
  const scene = await unstarted();
  const { token } = scene.discord;
  const faults = `process.on('SIGUSR2', () => {
    Promise.reject(new Error('rejected with ${token}'));
    setTimeout(() => { throw new Error('thrown with ${token}'); });
  });`;
  writeFileSync(join(scene.folder, 'faults.cjs'), faults);
  scene.writeConfig();
  const { child, shows, ended } = heddle(scene, [], { env: { NODE_OPTIONS: '--require ./faults.cjs' } });
  await shows('logged in');
  child.kill('SIGUSR2');
  const { code, stdout, stderr } = await ended;
  expect(stdout).toContain('rejected with [redacted]');
  expect(stdout).toContain('thrown with [redacted]');
  expect(stdout + stderr).not.toContain(token);
  expect(code).toBe(1);
});

test('without a token it says so and serves the playground', async () => {
  const { child, output, shows, ended } = heddle(await unstarted(), []);
  await shows('There is no DISCORD_TOKEN');
  await shows('Ctrl-C');
  const page = await fetch(/Open (\S+)/.exec(output.stdout)?.[1] ?? '');
  expect(await page.text()).toContain('Heddle');
  child.kill('SIGINT');
  expect((await ended).code).toBe(0);
});

test('tasks, backup and forget get their arguments', async () => {
  const scene = await Scene.open();
  scene.writeConfig();
  const run = async (...args: string[]) => (await heddle(scene, args).ended).stdout;
  const [tasks, backup, forget] = await Promise.all([
    run('tasks', '--json'),
    run('backup', 'copy.tar.gz'),
    run('forget', '--person', scene.alice.id, '--yes'),
  ]);
  expect(JSON.parse(tasks)).toMatchObject({ live: [] });
  expect(backup).toMatch(/Wrote .*copy\.tar\.gz/);
  expect(forget).toContain('Erased');
});
