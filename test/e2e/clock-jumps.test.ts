import { expect, test } from 'vitest';
import type { Clock } from '../../src/base/clock.js';
import { HOUR, hurry, killAfter, MINUTE, SEND } from '../support/crash.js';
import { Scene } from '../support/scene.js';

/** A bot whose clock can be set apart from Discord's. As on a real machine, that moves no timer. */
async function open(aheadMs = 0, config = {}) {
  const scene = await Scene.open({
    start: false,
    sqlite: true,
    config,
    script: ({ latest }) => `re ${latest.match(/\bn\d+\b/g)?.join(' ')}`,
  });
  const machine = { aheadMs };
  const clock: Clock = { now: () => scene.clock.now() + machine.aheadMs, after: scene.clock.after.bind(scene.clock) };
  scene.options.app = { clock };
  await scene.start();
  return { scene, machine };
}

test.each([false, true])(
  'a failed post is tried again though the clock was set back (restart: %s)',
  async (restart) => {
    const { scene, machine } = await open();
    const outage = scene.discord.inject(SEND, { status: 503 });
    scene.mention(scene.alice, 'n1');
    await expect.poll(async () => (await scene.app?.core.store.outbox.pending())?.[0]?.failures).toBeGreaterThan(0);
    machine.aheadMs = -10 * MINUTE;
    if (restart) await scene.restart();
    outage.clear();

    await scene.sees('re n1');
  },
);

test.each([
  ['stays 2 hours ahead', 2 * HOUR, 2 * HOUR],
  ['is corrected meanwhile', 2 * HOUR, 0],
  ['jumps 40 days ahead', 0, 40 * 24 * HOUR],
])('a missed mention is answered when the clock %s', async (_, before, after) => {
  const { scene, machine } = await open(before);
  // Makes the conversation known without any message in it.
  const held = scene.discord.inject(SEND, { hold: true });
  await scene.command(scene.owner, 'subagents spawn', { task: 'n0' });
  await held.reached();
  await scene.restart(() => {
    scene.mention(scene.alice, 'n1');
    machine.aheadMs = after;
    held.release();
  });

  await scene.sees(/re.* n1/);
});

test('a send of unknown outcome is found with the clock ahead', async () => {
  const { scene } = await open(2 * HOUR);
  const dm = scene.discord.dm(scene.alice);
  const killed = killAfter(scene, SEND);
  scene.discord.say(scene.alice, dm, 'n1');
  await killed;
  // Until Discord has forgotten the nonce.
  scene.clock.advance(HOUR);
  await scene.start();
  await scene.settled();

  expect(scene.posts('re n1', dm)).toHaveLength(1);
});

test('a clock set back neither prolongs a flood limit nor swallows its notice', async () => {
  const { scene, machine } = await open(0, { limits: { messagesPerMinute: 1 } });
  for (const round of [1, 2]) {
    scene.mention(scene.alice, `n${round}`);
    await scene.sees(`re n${round}`);
    scene.mention(scene.alice, 'too many');
    await expect.poll(() => scene.posts('limits.messagesPerMinute')).toHaveLength(round);
    machine.aheadMs -= HOUR;
  }
});

test('a clock set back does not put off the next login', async () => {
  const { scene, machine } = await open();
  machine.aheadMs = -HOUR;
  scene.discord.gateway.closeWith(4007);

  await expect.poll(() => scene.discord.gateway.identifies).toBe(2);
});

test.each([false, true])(
  'a turn that waits out an outage wakes though the clock was set back (restart: %s)',
  async (restart) => {
    const { scene, machine } = await open();
    const { script } = scene.model;
    scene.model.script = () => ({ status: 529, retryAfter: 10 });
    scene.mention(scene.alice, 'n1');
    await scene.sees('when the model is back');
    machine.aheadMs = -10 * HOUR;
    scene.model.script = script;
    if (restart) await scene.restart();

    await hurry(scene, 1000, () => scene.posts('re n1').length);
  },
);
