import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { startApp } from '../../src/app/app.js';
import { resolveConfig } from '../../src/infra/config/load.js';
import { SEND } from '../support/crash.js';
import { gate, never, Scene } from '../support/scene.js';

/** As a service manager does: SIGTERM, and SIGKILL if that has not ended it in ten seconds. Gives the exit code. */
async function terminate(child: ChildProcess) {
  child.kill('SIGTERM');
  const late = setTimeout(() => child.kill('SIGKILL'), 10_000);
  const [code] = await once(child, 'exit');
  clearTimeout(late);
  return code;
}

test('SIGTERM lets a turn finish and be posted, and until then a second bot is refused', async () => {
  const work = gate();
  const scene = await Scene.open({ sqlite: true, process: true, script: () => work.opened });
  scene.mention(scene.alice, 'hello');
  await scene.model.waitFor();
  const config = resolveConfig(scene.config, scene.writeConfig(), {});
  await expect(startApp({ config })).rejects.toThrow(/Another Heddle is running on/);

  const ended = terminate(scene.child as ChildProcess);
  work.open('Just in time.');

  expect(await ended).toBe(0);
  expect(scene.posts('Just in time.')).toHaveLength(1);
  expect(scene.discord.gateway.identifies).toBe(1);
});

test('SIGTERM ends a start-up that is waiting for Discord, and leaves no lock', async () => {
  const scene = await Scene.open({ process: true, start: false });
  const silence = scene.discord.inject('GET /gateway/bot', { hold: true });
  const started = scene.start().catch(() => 'ended');
  await silence.reached();

  expect(await terminate(scene.child as ChildProcess)).toBe(0);

  expect(await started).toBe('ended');
  silence.release();
  scene.options.process = false;
  await scene.start();
});

test('a shutdown parks what does not finish, and that counts against no run', async () => {
  const scene = await Scene.open({ script: never });
  await scene.command(scene.alice, 'subagents spawn', { task: 'slow' });
  await scene.sees('#1 slow');
  for (const count of [1, 2, 3, 4]) {
    await expect.poll(() => scene.model.requests.length).toBe(count);
    await scene.app?.stop(10);
    if (count === 4) scene.model.script = () => 'At last.';
    await scene.start();
  }
  await scene.sees('At last.');
});

test('a shutdown does not wait for a send that Discord never answers, and the next start does not repeat it', async () => {
  const scene = await Scene.open();
  const silence = scene.discord.inject(SEND, { hold: 'after', times: 1 });
  scene.mention(scene.alice, 'hello');
  await scene.sees('Hello.');

  await scene.restart(() => scene.clock.advance(600_000));

  await scene.settled();
  expect(silence.hits[0]?.status).toBeUndefined();
  expect(scene.posts()).toHaveLength(1);
});

test('a store that does not answer can not keep the bot from stopping', async () => {
  const scene = await Scene.open();
  const silence = gate<void>();
  const stalled = scene.app!.core.store.transaction('everything', () => silence.opened);

  const stopped = scene.app!.stop(0);
  scene.clock.advance(10_000);

  await expect(stopped).resolves.toBeUndefined();
  silence.open();
  await stalled;
});
