import { expect, test, vi } from 'vitest';
import { inspectBot } from '../../src/channels/discord/inspect.js';
import { HOUR, hurry, MINUTE } from '../support/crash.js';
import { gate, Scene } from '../support/scene.js';

const isHealthy = (scene: Scene) => scene.app?.channel.isHealthy();
const warnings = (scene: Scene, text: string) => scene.logs.filter(({ msg }) => msg?.includes(text));

test('a gateway that refuses every resume turns health bad, gets ever longer pauses, and harms no run', async () => {
  const work = gate();
  const scene = await Scene.open({ script: () => work.opened });
  const { gateway } = scene.discord;
  await scene.command(scene.alice, 'subagents spawn', { task: 'work' });
  await scene.model.waitFor();
  gateway.refuseResume = true;
  for (const identifies of [2, 3]) {
    gateway.drop();
    await expect.poll(() => isHealthy(scene)).toBe(false);
    await hurry(scene, 100, () => gateway.identifies === identifies && isHealthy(scene));
  }
  work.open('Unharmed.');

  await scene.sees('Unharmed.');
  expect(warnings(scene, 'keeps failing').map(({ waitMs }) => waitMs)).toEqual([1000, 2000]);
  expect(scene.model.requests).toHaveLength(1);
});

test('unanswered heartbeats keep health bad through reconnects, until one is answered', async () => {
  const scene = await Scene.open({ start: false });
  const { gateway } = scene.discord;
  gateway.heartbeatMs = 150;
  await scene.start();
  gateway.ackHeartbeats = false;

  await scene.discord.waitFor(() => gateway.resumes > 0);
  await scene.command(scene.alice, 'agents');
  expect(isHealthy(scene)).toBe(false);

  gateway.ackHeartbeats = true;
  await hurry(scene, 100, () => isHealthy(scene));
  expect(gateway.identifies).toBe(1);
});

test('an hour with no events is no reason to reconnect', async () => {
  const scene = await Scene.open();
  scene.clock.advance(HOUR);
  scene.mention(scene.alice, 'still there?');

  await scene.sees('Hello.');
  expect(isHealthy(scene)).toBe(true);
  expect(scene.discord.gateway).toMatchObject({ identifies: 1, resumes: 0 });
});

test('once logins run low a crash loop is slowed to what the day allows, and a later restart is not', async () => {
  const scene = await Scene.open();
  const { gateway } = scene.discord;
  await scene.restart();
  expect(warnings(scene, 'logins run low')).toEqual([]);

  gateway.identifies = 894;
  const restarted = scene.restart();
  await expect.poll(() => warnings(scene, 'logins run low')).toMatchObject([{ left: 106 }]);
  scene.clock.advance(14 * MINUTE);
  expect(gateway.identifies).toBe(894);
  scene.clock.advance(MINUTE);
  await restarted;

  await scene.restart(() => scene.clock.advance(HOUR));
  expect(warnings(scene, 'logins run low')).toHaveLength(1);
  expect(gateway.identifies).toBe(896);
});

test('the last logins of the day are never used', async () => {
  const scene = await Scene.open({ start: false });
  scene.discord.gateway.identifies = 990;
  const started = scene.start();

  await expect.poll(() => warnings(scene, 'logins run low')[0]?.msg).toContain('1d');
  expect(scene.discord.gateway.identifies).toBe(990);
  scene.clock.advance(24 * HOUR);
  await started;
});

test.each([
  { name: 'answers 503', route: '*', fault: { status: 503 } },
  { name: 'cuts connections', route: 'GET /gateway/bot', fault: { cut: 'before' as const } },
])('when Discord $name, a first start says so and a later one waits', async ({ route, fault }) => {
  const scene = await Scene.open({ start: false });
  let outage = scene.discord.inject(route, fault);
  let refusal: unknown;
  scene.start().catch((error: Error) => (refusal = error.message));
  await hurry(scene, 500, () => refusal);
  expect(refusal).toMatch(/Discord/);
  outage.clear();
  await scene.start();
  await scene.crash();

  outage = scene.discord.inject(route, fault);
  const started = scene.start();
  await hurry(scene, 5000, () => outage.hits.length > 6);
  outage.clear();
  await hurry(scene, 5000, () => scene.discord.online);
  await started;

  scene.mention(scene.alice, 'back?');
  await scene.sees('Hello.');
});

test('a gateway that is down at start-up is waited for', async () => {
  const scene = await Scene.open({ start: false });
  scene.discord.gateway.refuseConnections = true;
  const started = scene.start();
  await expect.poll(() => warnings(scene, 'keeps failing').length).toBe(1);
  scene.discord.gateway.refuseConnections = false;
  scene.clock.advance(MINUTE);

  await started;
  expect(isHealthy(scene)).toBe(true);
});

test('a login that Discord turns down for coming too soon is made again, on one connection', async () => {
  const scene = await Scene.open({ start: false });
  const { gateway } = scene.discord;
  const logins = vi.spyOn(gateway as any, 'identify');
  logins.mockImplementationOnce((socket: any) => socket.send('{"op":9,"d":false}'));
  const started = scene.start();
  await hurry(scene, 200, () => scene.discord.online);
  await started;

  scene.mention(scene.alice, 'hello');
  await scene.sees('Hello.');
  expect(logins).toHaveBeenCalledTimes(2);
});

test('a token that is reset while the bot runs stops it with the reason', async () => {
  const scene = await Scene.open();
  Object.assign(scene.discord, { token: 'another' });
  scene.clock.advance(MINUTE);
  scene.discord.gateway.closeWith(4007);

  expect((await scene.app?.failed)?.message).toContain('rejected the bot token');
});

test('a token that was copied with its "Bot " serves the bot and its checks alike', async () => {
  const scene = await Scene.open({
    config: ({ discord }) => ({ channels: { discord: { token: `Bot ${discord.token}` } } }),
  });
  expect((await inspectBot(scene.app.core.config)).name).toBe('Heddle');
});
