import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { gate, Scene } from '../support/scene.js';

/** More than Discord takes in a second. Set THREADS for a larger crowd. */
const THREADS = Number(process.env.THREADS ?? 55);

test('with many threads streaming, final answers go before edits, and Discord never says 429', {
  timeout: 120_000,
}, async () => {
  const end = gate<void>();
  let streaming = true;
  async function* chunks() {
    while (streaming) yield await Promise.race([delay(400, 'word '), end.opened.then(() => '')]);
    yield 'FINAL';
  }
  const config = { agents: { defaults: { maxConcurrent: THREADS } } };
  const scene = await Scene.open({ rateLimits: true, config, script: () => ({ chunks: chunks() }) });
  const { discord, general, owner } = scene;
  const threads = Array.from({ length: THREADS }, (_, i) => discord.addThread(general, `t${i}`));
  for (const thread of threads) scene.mention(owner, 'write', thread);
  await discord.waitFor(() => threads.filter((thread) => scene.posts('word', thread)[0]).length > THREADS / 3, 60_000);

  streaming = false;
  end.open();
  await expect.poll(() => scene.app?.core.store.sessions.awake()).toEqual([]);
  const allWritten = discord.requests.length;
  await discord.waitFor(() => threads.every((thread) => scene.posts('FINAL', thread)[0]), 60_000);

  const finals = discord.requests.flatMap(({ body }, i) => (JSON.stringify(body ?? '').includes('FINAL') ? i : []));
  // Previews that were on their way as the streams ended may mix with the first answers, but not with those that queue.
  const queued = finals.slice(THREADS / 2).filter((i) => i >= allWritten);
  expect(queued).toEqual(queued.map((_, n) => (queued[0] ?? 0) + n));
  expect(discord.requests.filter(({ status }) => status === 429)).toEqual([]);
  expect(threads.map((thread) => scene.posts('', thread).length)).toEqual(threads.map(() => 1));
});
